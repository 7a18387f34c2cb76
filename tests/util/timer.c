// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The heap of timers, against an array of deadlines. */
#include "property.h"

#include "util/timer.h"

#define MAX_TIMERS 100
#define STEPS 2000

static struct {
	struct uet_timers heap;
	struct uet_timer timers[MAX_TIMERS];
	uint64_t deadlines[MAX_TIMERS];
	uint32_t count;
	uint32_t horizon_ns;
	uint64_t now_ns;
	struct uet_rng *rng;
} model;

static uint64_t earliest(void)
{
	uint64_t deadline_ns = UET_NEVER;

	for (uint32_t i = 0; i < model.count; i++)
		deadline_ns = min_u64(deadline_ns, model.deadlines[i]);
	return deadline_ns;
}

static void change(uint32_t i)
{
	uint32_t choice = uet_rng_below(model.rng, 8);

	model.deadlines[i] =
		choice < 2 ? UET_NEVER :
			     model.now_ns +
				     uet_rng_below(model.rng, model.horizon_ns);
	if (choice) {
		uet_timer_set(&model.heap, &model.timers[i],
			      model.deadlines[i]);
		return;
	}
	/* A cancelled timer's memory is free to be used for anything. */
	uet_timer_cancel(&model.heap, &model.timers[i]);
	uet_timer_init(&model.timers[i], model.timers[i].fire);
}

static void fire(struct uet_timer *timer)
{
	uint32_t i = (uint32_t)(timer - model.timers);

	assert_true(model.deadlines[i] <= model.now_ns);
	model.deadlines[i] = UET_NEVER;
	if (!uet_rng_below(model.rng, 3))
		change(i);
	if (!uet_rng_below(model.rng, 3))
		change(uet_rng_below(model.rng, model.count));
}

static void run_until(uint64_t now_ns)
{
	model.now_ns = now_ns;
	uet_timers_run(&model.heap, now_ns);
	assert_true(earliest() > now_ns);
	assert_true(uet_timers_next(&model.heap) > now_ns);
}

static void check_timers(struct uet_rng *rng)
{
	model.heap = (struct uet_timers){ 0 };
	model.rng = rng;
	model.now_ns = 0;
	model.count = 1 + uet_rng_below(rng, MAX_TIMERS);
	model.horizon_ns = 4U << uet_rng_below(rng, 12);
	for (uint32_t i = 0; i < model.count; i++) {
		uet_timer_init(&model.timers[i], fire);
		model.deadlines[i] = UET_NEVER;
	}

	for (int step = 0; step < STEPS; step++) {
		if (uet_rng_below(rng, 8))
			change(uet_rng_below(rng, model.count));
		else
			run_until(model.now_ns +
				  uet_rng_below(rng, model.horizon_ns / 2));
		assert_true(uet_timers_next(&model.heap) <= earliest());
	}

	/* A driver that sleeps until the next timer misses none. */
	for (int step = 0; step < STEPS && model.heap.root; step++)
		run_until(uet_timers_next(&model.heap));
	assert_int_equal(uet_timers_next(&model.heap), UET_NEVER);
	assert_int_equal(earliest(), UET_NEVER);
}

static void each_timer_fires_once_when_it_is_due(void **state)
{
	for_seeds(100, check_timers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_timer_fires_once_when_it_is_due),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
