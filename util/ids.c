// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "util/ids.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_SLOTS 16

struct uet_id_slot {
	void *object;
	uint64_t freed_ns;
	uint32_t next_free;
	uint32_t lives;
};

/* A Feistel network. With the keys taken backwards it is its own inverse. */
static uint32_t permute(const struct uet_ids *ids, uint32_t value, bool inverse)
{
	unsigned int half = ids->config.bits / 2;
	uint32_t left = value >> half, right = value & ((1U << half) - 1);

	for (int i = 0; i < UET_IDS_ROUNDS; i++) {
		uint32_t key = ids->keys[inverse ? UET_IDS_ROUNDS - 1 - i : i];
		uint32_t mixed = left ^ ((right + key) * key >> (32 - half));

		left = right;
		right = mixed;
	}
	return right << half | left;
}

static uint32_t index_of(const struct uet_ids *ids, uint32_t id)
{
	return permute(ids, id ^ ids->zero, true);
}

void uet_ids_init(struct uet_ids *ids, const struct uet_ids_config *config,
		  struct uet_rng *rng)
{
	*ids = (struct uet_ids){ .config = *config, .used = 1 };
	for (int i = 0; i < UET_IDS_ROUNDS; i++)
		ids->keys[i] = (uint32_t)uet_rng_next(rng) | 1;
	ids->zero = permute(ids, 0, false);
}

void uet_ids_destroy(struct uet_ids *ids)
{
	free(ids->slots);
}

static bool may_reuse(const struct uet_ids *ids, uint64_t now_ns)
{
	return ids->num_free &&
	       now_ns - ids->slots[ids->oldest_free].freed_ns >=
		       ids->config.quarantine_ns;
}

static int take_fresh(struct uet_ids *ids, uint32_t *index)
{
	if (ids->used >= ids->allocated) {
		uint32_t count = max_u32(2 * ids->allocated, FIRST_SLOTS);
		struct uet_id_slot *slots =
			reallocarray(ids->slots, count, sizeof(*slots));

		if (!slots)
			return ENOMEM;
		ids->slots = slots;
		ids->allocated = count;
	}
	*index = ids->used++;
	ids->slots[*index].lives = ids->config.first_life;
	return 0;
}

int uet_ids_alloc(struct uet_ids *ids, void *object, uint64_t now_ns,
		  uint32_t *id)
{
	bool fresh_left = !(ids->used >> ids->config.bits);
	uint32_t index;

	if (may_reuse(ids, now_ns) &&
	    (!fresh_left || ids->num_free > ids->config.spare)) {
		index = ids->oldest_free;
		ids->oldest_free = ids->slots[index].next_free;
		ids->num_free--;
	} else {
		int err = fresh_left ? take_fresh(ids, &index) : ENOSPC;

		if (err)
			return err;
	}
	ids->slots[index].object = object;
	*id = permute(ids, index, false) ^ ids->zero;
	return 0;
}

void uet_ids_free(struct uet_ids *ids, uint32_t id, uint64_t now_ns)
{
	uint32_t index = index_of(ids, id);

	ids->slots[index].object = NULL;
	ids->slots[index].freed_ns = now_ns;
	if (ids->num_free++)
		ids->slots[ids->newest_free].next_free = index;
	else
		ids->oldest_free = index;
	ids->newest_free = index;
}

void *uet_ids_find(struct uet_ids *ids, uint32_t id)
{
	if (!id || id >> ids->config.bits)
		return NULL;
	if (id != ids->last_id) {
		ids->last_id = id;
		ids->last_index = index_of(ids, id);
	}
	return ids->last_index < ids->used ?
		       ids->slots[ids->last_index].object :
		       NULL;
}

uint32_t uet_ids_new_life(struct uet_ids *ids, uint32_t id)
{
	struct uet_id_slot *slot = &ids->slots[index_of(ids, id)];
	uint32_t life = slot->lives;

	slot->lives = max_u32(life + 1, 1);
	return life;
}
