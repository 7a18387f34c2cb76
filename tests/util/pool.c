// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A pool, against an array of the objects that are out. */
#include "property.h"

#include <string.h>

#include "util/pool.h"

#define MAX_LIMIT 64
#define MAX_SIZE 300
#define STEPS 1000

struct model {
	uint8_t *known[MAX_LIMIT]; /* each is filled with its index while out */
	bool out[MAX_LIMIT];
	uint32_t num_known;
	uint32_t num_out;
};

static void get(struct uet_pool *pool, struct model *model)
{
	uint8_t *object = uet_pool_get(pool);
	uint32_t i = 0;

	assert_int_equal(!object, model->num_out == pool->limit);
	if (!object)
		return;
	assert_int_equal((uintptr_t)object % _Alignof(max_align_t), 0);

	while (i < model->num_known && model->known[i] != object)
		i++;
	if (i == model->num_known) {
		/* It allocates only when it has nothing to use again. */
		assert_int_equal(model->num_out, model->num_known);
		model->known[model->num_known++] = object;
	}
	assert_false(model->out[i]);
	model->out[i] = true;
	model->num_out++;
	memset(object, (int)i, pool->size);
}

static void put(struct uet_pool *pool, struct model *model, uint32_t i)
{
	uint8_t filled[MAX_SIZE];

	if (!model->out[i])
		return;
	memset(filled, (int)i, pool->size);
	assert_memory_equal(model->known[i], filled, pool->size);
	uet_pool_put(pool, model->known[i]);
	model->out[i] = false;
	model->num_out--;
}

static void check_pool(struct uet_rng *rng)
{
	uint32_t limit = uet_rng_below(rng, MAX_LIMIT + 1);
	uint32_t greed = 1 + uet_rng_below(rng, 5);
	struct model model = { 0 };
	struct uet_pool pool;

	uet_pool_init(&pool, 1 + uet_rng_below(rng, MAX_SIZE), limit);
	for (int step = 0; step < STEPS; step++) {
		if (uet_rng_below(rng, 8) < greed)
			get(&pool, &model);
		else
			put(&pool, &model, uet_rng_below(rng, model.num_known));
		assert_int_equal(pool.in_use, model.num_out);
	}
	/* With objects still out: a sanitizer sees any that this misses. */
	uet_pool_destroy(&pool);
}

static void objects_are_distinct_reused_and_limited(void **state)
{
	for_seeds(100, check_pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(objects_are_distinct_reused_and_limited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
