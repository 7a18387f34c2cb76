/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What this process has mapped. A range must not wrap. No data is changed. */
#ifndef UET_VERBS_ADDRESS_SPACE_H
#define UET_VERBS_ADDRESS_SPACE_H

#include "util/util.h"

/* Whether all of the range can be read, and also written if @write. */
bool uet_is_mapped(uintptr_t addr, size_t length, bool write);

/* As uet_is_mapped(), and faults the pages in where the kernel can. */
bool uet_prefault(uintptr_t addr, size_t length, bool write);

#endif
