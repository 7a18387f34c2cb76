// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A clean run under a sanitizer says nothing about a library built without it.
 */
#include <dlfcn.h>

#include "harness/test.h"

#if defined(__SANITIZE_THREAD__)
#define SANITIZER_SYMBOL "__tsan_init"
#elif defined(__SANITIZE_ADDRESS__)
#define SANITIZER_SYMBOL "__asan_init"
#endif

#ifdef SANITIZER_SYMBOL
/* Looks in the device's library, and in those that it was linked with. */
TEST(library_is_instrumented, 1, .ours = true)
{
	Dl_info info;
	void *library;

	CHECK(dladdr(s->context->ops.poll_cq, &info));
	library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	CHECK(library && dlsym(library, SANITIZER_SYMBOL));
	CHECK_OK(dlclose(library));
}
#endif
