/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_PRELOAD_ENTRIES_H
#define UET_PRELOAD_ENTRIES_H

/* Our entry point, or NULL. A @version of NULL asks for the default one. */
void *uet_find_entry(const char *symbol, const char *version);

#endif
