/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory regions, windows onto them, and device memory. */
#ifndef UET_VERBS_MR_H
#define UET_VERBS_MR_H

#include "verbs/pd.h"

struct uet_dm {
	struct ibv_dm ibv;
	struct uet_object object;
	uint8_t *memory;
	size_t length;
};

struct uet_mr {
	struct ibv_mr ibv;
	struct uet_object object;
	struct uet_ses_region region;
	bool on_dm;
};

struct uet_mw {
	struct ibv_mw ibv;
	struct uet_object object;
	struct uet_ses_region region;
};

static inline struct uet_dm *to_uet_dm(struct ibv_dm *dm)
{
	return container_of(dm, struct uet_dm, ibv);
}

static inline bool range_fits(uint64_t offset, uint64_t length, uint64_t size)
{
	return offset <= size && length <= size - offset;
}

/* Makes a region or a window known to its context and to SES, or unknown. */
int uet_add_region(struct ibv_pd *pd, struct uet_object *object,
		   struct uet_ses_region *region);
int uet_remove_region(struct ibv_context *context, struct uet_object *object,
		      struct uet_ses_region *region);

struct ibv_dm *uet_alloc_dm(struct ibv_context *context,
			    struct ibv_alloc_dm_attr *attr);
int uet_free_dm(struct ibv_dm *dm);

struct ibv_mr *uet_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm,
			     uint64_t dm_offset, size_t length,
			     unsigned int access);
int uet_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice,
		  uint32_t flags, struct ibv_sge *sg_list, uint32_t num_sge);

struct ibv_mw *uet_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int uet_dealloc_mw(struct ibv_mw *mw);

#endif
