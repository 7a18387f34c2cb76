/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The system's libibverbs, which serves every device but ours. */
#ifndef UET_LIBIBVERBS_SYSTEM_H
#define UET_LIBIBVERBS_SYSTEM_H

#include "libibverbs/abi.h"

/* Each returns the library's function, or NULL with errno set to EOPNOTSUPP. */
#define VERB(type, symbol, ...) __typeof__(&(symbol)) uet_system_##symbol(void);
#include "libibverbs/table.h"
#undef VERB

#endif
