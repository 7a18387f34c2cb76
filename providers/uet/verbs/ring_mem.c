// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <sys/mman.h>

#include "verbs/pd.h"

/* From this size on a ring is mapped, so that it costs only what is used. */
#define MAP_THRESHOLD 8192
#define ALIGN_THRESHOLD 1024

static void *map_ring(size_t size)
{
	void *addr = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (addr == MAP_FAILED)
		return NULL;
	/* One huge page would fill in many idle neighbours as well. */
	madvise(addr, size, MADV_NOHUGEPAGE);
	return addr;
}

int uet_ring_mem_alloc(struct uet_ring_mem *mem, struct ibv_pd *ibv_pd,
		       size_t size, enum uet_ring_type type)
{
	struct uet_pd *pd = ibv_pd ? to_uet_pd(ibv_pd) : NULL;
	void *addr = IBV_ALLOCATOR_USE_DEFAULT;

	size = ALIGN_UP(size, UET_RING_ALIGN);
	*mem = (struct uet_ring_mem){ .size = size, .type = type };
	if (!size)
		return 0;

	if (pd && pd->parent.alloc)
		addr = pd->parent.alloc(ibv_pd, pd->parent.pd_context, size,
					UET_RING_ALIGN, type);
	if (addr != IBV_ALLOCATOR_USE_DEFAULT) {
		mem->allocator = pd;
	} else if (size < MAP_THRESHOLD) {
		/* Aligning a tiny ring would waste more heap than it takes. */
		addr = size < ALIGN_THRESHOLD ?
			       malloc(size) :
			       aligned_alloc(UET_RING_ALIGN, size);
	} else {
		mem->addr = map_ring(size);
		return mem->addr ? 0 : ENOMEM;
	}
	if (!addr)
		return ENOMEM;

	/* An allocator is meant to zero its memory, but not all do. */
	mem->addr = memset(addr, 0, size);
	return 0;
}

void uet_ring_mem_free(struct uet_ring_mem *mem)
{
	struct uet_pd *pd = mem->allocator;

	if (!mem->addr)
		return;
	if (pd)
		pd->parent.free(&pd->ibv, pd->parent.pd_context, mem->addr,
				mem->type);
	else if (mem->size < MAP_THRESHOLD)
		free(mem->addr);
	else
		munmap(mem->addr, mem->size);
}
