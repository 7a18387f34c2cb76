/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_TESTS_UTIL_PROPERTY_H
#define UET_TESTS_UTIL_PROPERTY_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/rng.h"
#include "util/util.h"

/* The seeds are fixed, so a failure repeats. */
static inline void for_seeds(uint64_t seeds, void (*check)(struct uet_rng *rng))
{
	for (uint64_t seed = 0; seed < seeds; seed++)
		check(&(struct uet_rng){ seed });
}

#endif
