// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The clock. Nearly every timer is due within one hop, and goes on a wheel with
 * a list for each nanosecond. The others go in a binary heap.
 */
#include <stdlib.h>

#include "sim/internal.h"

#define WHEEL_NS 2048
#define WORD_BITS 64
/* A timer's slot is its place in the heap, from 1, or else this. */
#define ON_WHEEL UINT32_MAX

struct event {
	uint64_t when_ns;
	uint64_t order;
	struct sim_timer *timer;
};

struct sim_calendar {
	struct list wheel[WHEEL_NS];
	/* A bit may outlast the last timer on its list. */
	uint64_t used[WHEEL_NS / WORD_BITS];
	uint32_t on_wheel;

	struct event *heap;
	uint32_t heap_len;
	uint32_t heap_room;
	uint64_t next_order;
};

static bool before(const struct event *a, const struct event *b)
{
	return a->when_ns != b->when_ns ? a->when_ns < b->when_ns :
					  a->order < b->order;
}

static void place(struct event *heap, uint32_t slot, const struct event *event)
{
	heap[slot] = *event;
	event->timer->slot = slot;
}

/* Puts @event in the heap, which has a hole at @slot. */
static void sift(struct sim_calendar *cal, uint32_t slot, struct event event)
{
	struct event *heap = cal->heap;

	for (; slot > 1 && before(&event, &heap[slot / 2]); slot /= 2)
		place(heap, slot, &heap[slot / 2]);

	while (2 * slot <= cal->heap_len) {
		uint32_t child = 2 * slot;

		if (child < cal->heap_len)
			child += before(&heap[child + 1], &heap[child]);
		if (!before(&heap[child], &event))
			break;
		place(heap, slot, &heap[child]);
		slot = child;
	}
	place(heap, slot, &event);
}

static void heap_add(struct sim_calendar *cal, struct sim_timer *timer,
		     uint64_t when_ns)
{
	if (++cal->heap_len >= cal->heap_room) {
		cal->heap_room = 2 * cal->heap_len;
		cal->heap = sim_need(reallocarray(cal->heap, cal->heap_room,
						  sizeof(*cal->heap)));
	}
	sift(cal, cal->heap_len,
	     (struct event){ when_ns, cal->next_order++, timer });
}

static void wheel_add(struct sim_calendar *cal, struct sim_timer *timer,
		      uint64_t when_ns)
{
	uint32_t tick = when_ns % WHEEL_NS;

	list_add_tail(&cal->wheel[tick], &timer->node);
	cal->used[tick / WORD_BITS] |= UINT64_C(1) << tick % WORD_BITS;
	cal->on_wheel++;
	timer->slot = ON_WHEEL;
}

/* When the first timer on the wheel is due, or UET_NEVER. */
static uint64_t wheel_next(struct sim_calendar *cal, uint64_t when_ns)
{
	while (cal->on_wheel) {
		uint32_t tick = when_ns % WHEEL_NS, bit = tick % WORD_BITS;
		uint64_t *word = &cal->used[tick / WORD_BITS];
		uint64_t ahead;

		if (!list_empty(&cal->wheel[tick]))
			return when_ns;
		*word &= ~(UINT64_C(1) << bit);
		ahead = *word >> bit;
		when_ns += ahead ? (uint32_t)__builtin_ctzll(ahead) :
				   WORD_BITS - bit;
	}
	return UET_NEVER;
}

void sim_timer_set(struct sim *sim, struct sim_timer *timer, uint64_t when_ns)
{
	sim_timer_cancel(sim, timer);
	when_ns = max_u64(when_ns, sim->now_ns);
	if (when_ns - sim->now_ns < WHEEL_NS)
		wheel_add(sim->calendar, timer, when_ns);
	else
		heap_add(sim->calendar, timer, when_ns);
}

void sim_timer_cancel(struct sim *sim, struct sim_timer *timer)
{
	struct sim_calendar *cal = sim->calendar;

	if (timer->slot == ON_WHEEL) {
		list_del(&timer->node);
		cal->on_wheel--;
	} else if (timer->slot) {
		struct event last = cal->heap[cal->heap_len--];

		if (last.timer != timer)
			sift(cal, timer->slot, last);
	}
	timer->slot = 0;
}

/* Takes the first timer that is due by @limit_ns, and moves the clock to it. */
static struct sim_timer *take_next(struct sim *sim, uint64_t limit_ns)
{
	struct sim_calendar *cal = sim->calendar;
	uint64_t when_ns = wheel_next(cal, sim->now_ns);
	struct sim_timer *timer = list_first(&cal->wheel[when_ns % WHEEL_NS],
					     struct sim_timer, node);

	/* Of two that are due together, the one in the heap was set first. */
	if (cal->heap_len && cal->heap[1].when_ns <= when_ns) {
		when_ns = cal->heap[1].when_ns;
		timer = cal->heap[1].timer;
	}
	if (!timer || when_ns > limit_ns)
		return NULL;
	sim->now_ns = when_ns;
	sim_timer_cancel(sim, timer);
	return timer;
}

bool sim_step(struct sim *sim, uint64_t limit_ns)
{
	struct sim_timer *timer = take_next(sim, limit_ns);

	if (timer)
		timer->fire(sim, timer);
	return timer;
}

bool sim_settle(struct sim *sim, uint64_t timeout_ns)
{
	uint64_t end_ns = sim->now_ns + timeout_ns;

	while (sim_step(sim, end_ns))
		;
	return !sim->calendar->heap_len && !sim->calendar->on_wheel;
}

void sim_run_for(struct sim *sim, uint64_t duration_ns)
{
	uint64_t end_ns = sim->now_ns + duration_ns;

	sim_settle(sim, duration_ns);
	sim->now_ns = end_ns;
}

void sim_events_init(struct sim *sim)
{
	sim->calendar = sim_alloc(sim, sizeof(*sim->calendar));
	for (uint32_t tick = 0; tick < WHEEL_NS; tick++)
		list_init(&sim->calendar->wheel[tick]);
}

void sim_events_destroy(struct sim *sim)
{
	struct sim_timer *timer;

	while ((timer = take_next(sim, UET_NEVER)))
		if (timer->fire == sim_packet_arrive)
			sim_packet_free(container_of(timer, struct sim_packet,
						     arrival));
	free(sim->calendar->heap);
}
