// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The clock: a binary heap of timers, whose first slot is 1. */
#include <stdlib.h>

#include "sim/internal.h"

struct sim_event {
	uint64_t when_ns;
	uint64_t order;
	struct sim_timer *timer;
};

static bool before(const struct sim_event *a, const struct sim_event *b)
{
	return a->when_ns != b->when_ns ? a->when_ns < b->when_ns :
					  a->order < b->order;
}

static void place(struct sim *sim, uint32_t slot, const struct sim_event *event)
{
	sim->heap[slot] = *event;
	event->timer->slot = slot;
}

/* Puts @event in the heap, which has a hole at @slot. */
static void sift(struct sim *sim, uint32_t slot, struct sim_event event)
{
	struct sim_event *heap = sim->heap;

	for (; slot > 1 && before(&event, &heap[slot / 2]); slot /= 2)
		place(sim, slot, &heap[slot / 2]);

	while (2 * slot <= sim->heap_len) {
		uint32_t child = 2 * slot;

		if (child < sim->heap_len)
			child += before(&heap[child + 1], &heap[child]);
		if (!before(&heap[child], &event))
			break;
		place(sim, slot, &heap[child]);
		slot = child;
	}
	place(sim, slot, &event);
}

void sim_timer_set(struct sim *sim, struct sim_timer *timer, uint64_t when_ns)
{
	struct sim_event event = {
		.when_ns = max_u64(when_ns, sim->now_ns),
		.order = sim->next_order++,
		.timer = timer,
	};

	if (!timer->slot) {
		timer->slot = ++sim->heap_len;
		if (sim->heap_len >= sim->heap_room) {
			sim->heap_room = 2 * sim->heap_len;
			sim->heap = sim_need(reallocarray(
				sim->heap, sim->heap_room, sizeof(event)));
		}
	}
	sift(sim, timer->slot, event);
}

void sim_timer_cancel(struct sim *sim, struct sim_timer *timer)
{
	uint32_t slot = timer->slot;
	struct sim_event last;

	if (!slot)
		return;
	timer->slot = 0;
	last = sim->heap[sim->heap_len--];
	if (last.timer != timer)
		sift(sim, slot, last);
}

bool sim_step(struct sim *sim, uint64_t limit_ns)
{
	struct sim_timer *timer;

	if (!sim->heap_len || sim->heap[1].when_ns > limit_ns)
		return false;
	sim->now_ns = sim->heap[1].when_ns;
	timer = sim->heap[1].timer;
	sim_timer_cancel(sim, timer);
	timer->fire(sim, timer);
	return true;
}

void sim_run_for(struct sim *sim, uint64_t duration_ns)
{
	uint64_t end_ns = sim->now_ns + duration_ns;

	while (sim_step(sim, end_ns))
		;
	sim->now_ns = end_ns;
}

bool sim_settle(struct sim *sim, uint64_t timeout_ns)
{
	uint64_t end_ns = sim->now_ns + timeout_ns;

	while (sim_step(sim, end_ns))
		;
	return !sim->heap_len;
}

void sim_events_destroy(struct sim *sim)
{
	for (uint32_t slot = 1; slot <= sim->heap_len; slot++) {
		struct sim_timer *timer = sim->heap[slot].timer;

		if (timer->fire == sim_packet_arrive)
			sim_packet_free(container_of(timer, struct sim_packet,
						     arrival));
	}
	free(sim->heap);
}
