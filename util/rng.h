/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A seeded generator (SplitMix64): repeatable, fast, not cryptographic. */
#ifndef UET_UTIL_RNG_H
#define UET_UTIL_RNG_H

#include <stdint.h>

struct uet_rng {
	uint64_t state; /* any value is a good seed */
};

static inline uint64_t uet_rng_next(struct uet_rng *rng)
{
	uint64_t z = rng->state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return z ^ z >> 31;
}

/* A value from 0 to @bound - 1. */
static inline uint32_t uet_rng_below(struct uet_rng *rng, uint32_t bound)
{
	return (uint32_t)((uet_rng_next(rng) >> 32) * bound >> 32);
}

#endif
