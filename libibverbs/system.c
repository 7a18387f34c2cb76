// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "libibverbs/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

/*
 * RTLD_NEXT would miss a library that was loaded with RTLD_LOCAL, as under
 * Python. The handle is never closed: its functions are cached.
 */
static void *look_up(const char *symbol, const char *version)
{
	void *library = dlopen(UET_LIBIBVERBS, RTLD_NOW);
	__typeof__(dlvsym) *real_dlvsym;
	__typeof__(dlsym) *real_dlsym;

	if (!library)
		return NULL;

	/*
	 * uet-run's hooks would lead back to us. The C library's own functions
	 * are the ones among the dependencies of libibverbs.
	 */
	real_dlvsym = dlsym(library, "dlvsym");
	real_dlsym = dlsym(library, "dlsym");
	if (!real_dlvsym || !real_dlsym)
		return NULL;
	return version ? real_dlvsym(library, symbol, version) :
			 real_dlsym(library, symbol);
}

static void *find(void *_Atomic *cache, const char *symbol, const char *version)
{
	void *function = *cache;

	if (!function) {
		function = look_up(symbol, version);
		*cache = function;
	}
	if (!function)
		errno = EOPNOTSUPP;
	return function;
}

#define VERB(type, symbol, version, ...)                \
	__typeof__(&(symbol)) uet_system_##symbol(void) \
	{                                               \
		static void *_Atomic cache;             \
                                                        \
		return find(&cache, #symbol, version);  \
	}
#include "libibverbs/table.h"
