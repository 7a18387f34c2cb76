// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Exported verbs that need a kernel device. */
#include "verbs/context.h"

int uet_resolve_eth_l2_from_gid(struct ibv_context *context,
				struct ibv_ah_attr *attr,
				uint8_t eth_mac[ETHERNET_LL_SIZE],
				uint16_t *vid)
{
	return -set_errno(EOPNOTSUPP);
}

struct ibv_mr *uet_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
				 size_t length, uint64_t iova, int fd,
				 int access)
{
	return fail_with(EOPNOTSUPP);
}

struct ibv_context *uet_import_device(int cmd_fd)
{
	return fail_with(EOPNOTSUPP);
}

struct ibv_pd *uet_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
	return fail_with(EOPNOTSUPP);
}

struct ibv_mr *uet_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
	return fail_with(EOPNOTSUPP);
}

struct ibv_dm *uet_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
	return fail_with(EOPNOTSUPP);
}

/* Nothing was imported, so there is nothing to release. */
void uet_unimport_pd(struct ibv_pd *pd)
{
}

void uet_unimport_mr(struct ibv_mr *mr)
{
}

void uet_unimport_dm(struct ibv_dm *dm)
{
}
