/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* uthash, set up so that running out of memory does not exit. */
#ifndef UET_UTIL_HASH_H
#define UET_UTIL_HASH_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Whether the HASH_ADD() of @item succeeded. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

#endif
