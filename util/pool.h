/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Objects of one size. A pool grows on demand up to its limit and keeps what is
 * put back, so steady traffic allocates nothing.
 */
#ifndef UET_UTIL_POOL_H
#define UET_UTIL_POOL_H

#include "util/util.h"

struct uet_pool_item;

struct uet_pool {
	size_t size;
	uint32_t limit;
	uint32_t in_use;
	struct uet_pool_item *free;
	struct uet_pool_item *all;
};

void uet_pool_init(struct uet_pool *pool, size_t size, uint32_t limit);

/* Frees every object, in use or not. */
void uet_pool_destroy(struct uet_pool *pool);

/* Returns an uninitialised object; NULL at the limit, or with no memory. */
void *uet_pool_get(struct uet_pool *pool);
void uet_pool_put(struct uet_pool *pool, void *object);

#endif
