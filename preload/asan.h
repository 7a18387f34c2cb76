/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_PRELOAD_ASAN_H
#define UET_PRELOAD_ASAN_H

/*
 * AddressSanitizer's shared runtime refuses to start behind a preload, which
 * might hide its allocator. Ours has none, and passes every call on to it.
 *
 * The option is given twice, as the runtime's default and in ASAN_OPTIONS,
 * because a program may replace either.
 */
#define UET_ASAN_OPTION "verify_asan_link_order=0"

const char *__asan_default_options(void);

#endif
