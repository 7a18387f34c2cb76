/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What it takes to define the rows of table.h, with any rdma-core's header. */
#ifndef UET_LIBIBVERBS_ABI_H
#define UET_LIBIBVERBS_ABI_H

#include "verbs/verbs.h"

/* The header hides these functions behind macros. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* Newer than rdma-core 44. */
struct ibv_buf;
struct ibv_comp_cntr;
struct ibv_comp_cntr_caps;
struct ibv_comp_cntr_init_attr;
struct ibv_dmah;
struct ibv_dmah_init_attr;
struct ibv_mr_init_attr;
struct ibv_qp_attach_comp_cntr_attr;

#define UET_LIBIBVERBS "libibverbs.so.1"

/* The failure of a function that returns void. */
#define NOTHING ((void)0)

#define VERB(type, symbol, version, failure, parameters, ...) \
	type symbol parameters;
#include "libibverbs/table.h"
#undef VERB

#endif
