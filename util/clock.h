/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_UTIL_CLOCK_H
#define UET_UTIL_CLOCK_H

#include <time.h>

#include "util/util.h"

/* The time base of every now_ns argument, deadline and CQE timestamp. */
static inline uint64_t uet_clock_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return (uint64_t)ts.tv_sec * NSEC_PER_SEC + (uint64_t)ts.tv_nsec;
}

#endif
