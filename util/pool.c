// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "util/pool.h"

#include <stdlib.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(addr, size)
#define ASAN_UNPOISON_MEMORY_REGION(addr, size)
#endif

struct uet_pool_item {
	struct uet_pool_item *next_free;
	struct uet_pool_item *next;
	max_align_t object[];
};

void uet_pool_init(struct uet_pool *pool, size_t size, uint32_t limit)
{
	*pool = (struct uet_pool){ .size = size, .limit = limit };
}

void uet_pool_destroy(struct uet_pool *pool)
{
	while (pool->all) {
		struct uet_pool_item *item = pool->all;

		pool->all = item->next;
		free(item);
	}
}

void *uet_pool_get(struct uet_pool *pool)
{
	struct uet_pool_item *item = pool->free;

	if (pool->in_use >= pool->limit)
		return NULL;

	if (likely(item)) {
		pool->free = item->next_free;
		ASAN_UNPOISON_MEMORY_REGION(item->object, pool->size);
	} else {
		item = malloc(sizeof(*item) + pool->size);
		if (!item)
			return NULL;
		item->next = pool->all;
		pool->all = item;
	}
	pool->in_use++;
	return item->object;
}

void uet_pool_put(struct uet_pool *pool, void *object)
{
	struct uet_pool_item *item =
		container_of(object, struct uet_pool_item, object);

	ASAN_POISON_MEMORY_REGION(object, pool->size);
	item->next_free = pool->free;
	pool->free = item;
	pool->in_use--;
}
