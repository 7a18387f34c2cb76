/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Gives objects ids that look random, are never 0, and are reused oldest first.
 * An id is a keyed permutation of an array index, so finding an object is one
 * look in an array that grows with use.
 */
#ifndef UET_UTIL_IDS_H
#define UET_UTIL_IDS_H

#include "util/rng.h"
#include "util/util.h"

#define UET_IDS_ROUNDS 4

struct uet_ids_config {
	unsigned int bits; /* even, and at most 24 */
	/* A fresh id is preferred until so many freed ones wait. */
	uint32_t spare;
	/* The least time from freeing an id to giving it out again. */
	uint64_t quarantine_ns;
	uint32_t first_life;
};

struct uet_ids {
	struct uet_ids_config config;
	uint32_t keys[UET_IDS_ROUNDS];
	uint32_t zero; /* what index 0, which is never used, permutes to */
	/* The latest lookup, since the next is mostly for the same id. */
	uint32_t last_id;
	uint32_t last_index;
	struct uet_id_slot *slots;
	uint32_t allocated;
	uint32_t used; /* slots that have ever been taken, and slot 0 */
	uint32_t num_free;
	uint32_t oldest_free;
	uint32_t newest_free;
};

void uet_ids_init(struct uet_ids *ids, const struct uet_ids_config *config,
		  struct uet_rng *rng);
void uet_ids_destroy(struct uet_ids *ids);

/* Returns 0, ENOSPC if every id is taken or in quarantine, or ENOMEM. */
int uet_ids_alloc(struct uet_ids *ids, void *object, uint64_t now_ns,
		  uint32_t *id);
void uet_ids_free(struct uet_ids *ids, uint32_t id, uint64_t now_ns);

/* Takes any value, and returns NULL unless it is an id in use. */
void *uet_ids_find(struct uet_ids *ids, uint32_t id);

static inline uint32_t uet_ids_in_use(const struct uet_ids *ids)
{
	return ids->used - 1 - ids->num_free;
}

/* Counts the lives of an id in use, from first_life. Only that can be 0. */
uint32_t uet_ids_new_life(struct uet_ids *ids, uint32_t id);

#endif
