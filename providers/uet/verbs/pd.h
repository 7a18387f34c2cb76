/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Protection, parent and thread domains, and the memory that rings lie in. */
#ifndef UET_VERBS_PD_H
#define UET_VERBS_PD_H

#include "verbs/context.h"

struct uet_td {
	struct ibv_td ibv;
	struct uet_object object;
};

/* A protection domain, or a parent domain that stands for one. */
struct uet_pd {
	struct ibv_pd ibv;
	struct uet_object object;
	const struct uet_pd *protection; /* itself, unless a parent domain */
	/* A parent domain's, with the fields that it was not given cleared. */
	struct ibv_parent_domain_init_attr parent;
};

static inline struct uet_pd *to_uet_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct uet_pd, ibv);
}

/* What SES compares to decide whether two objects share a PD. */
static inline const void *protection_of(struct ibv_pd *pd)
{
	return to_uet_pd(pd)->protection;
}

/* @pd may be NULL. */
static inline bool pd_is_single_threaded(struct ibv_pd *pd)
{
	return pd && to_uet_pd(pd)->parent.td;
}

struct ibv_td *uet_alloc_td(struct ibv_context *context,
			    struct ibv_td_init_attr *attr);
int uet_dealloc_td(struct ibv_td *td);
struct ibv_pd *
uet_alloc_parent_domain(struct ibv_context *context,
			struct ibv_parent_domain_init_attr *attr);

#define UET_RING_ALIGN 64

/* The resource_type that a parent domain's allocator is given. */
enum uet_ring_type {
	UET_RING_SQ = 1,
	UET_RING_RQ = 2,
	UET_RING_SRQ = 3,
	UET_RING_CQ = 4,
};

struct uet_ring_mem {
	void *addr;
	size_t size;
	enum uet_ring_type type;
	struct uet_pd *allocator; /* NULL if the memory is our own */
};

/* Gives zeroed memory, or none if @size is 0. @pd may be NULL. */
int uet_ring_mem_alloc(struct uet_ring_mem *mem, struct ibv_pd *pd, size_t size,
		       enum uet_ring_type type);
/* Harmless on a zeroed @mem, and after a failed allocation. */
void uet_ring_mem_free(struct uet_ring_mem *mem);

#endif
