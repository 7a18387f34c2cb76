/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The functions that ours stand in front of. */
#ifndef UET_PRELOAD_NEXT_H
#define UET_PRELOAD_NEXT_H

#include <stdatomic.h>

/*
 * As dlsym(RTLD_NEXT, @name), but takes no lock and calls nothing. So it works
 * inside the dlsym hook, a signal handler, and the start-up of an allocator or
 * a sanitizer, and it leaves dlerror() alone.
 */
void *uet_find_next(const char *name);

static inline void *next_cached(void *_Atomic *cache, const char *name)
{
	if (!*cache)
		*cache = uet_find_next(name);
	return *cache;
}

/* The C library's @function, or that of a later preload. */
#define NEXT(function)                                                  \
	({                                                              \
		static void *_Atomic cache;                             \
		(__typeof__(function) *)next_cached(&cache, #function); \
	})

#endif
