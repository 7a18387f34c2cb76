/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_BENCH_MEDIAN_H
#define UET_BENCH_MEDIAN_H

#include <stdint.h>
#include <stdlib.h>

static inline int compare_samples(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* Sorts @samples. */
static inline uint64_t median(uint64_t *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare_samples);
	return samples[count / 2];
}

#endif
