// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The device works, however the application's threads take the CPU. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "harness/transfer.h"

#define BUSY_THREADS 8

/* Nothing else runs on that CPU meanwhile, so this is less than patience. */
#define MAX_REALTIME_NS (2 * NSEC_PER_SEC)

static void set_priority(int priority)
{
	const struct sched_param param = { .sched_priority = priority };

	skip_unless(!sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER,
					&param),
		    "the right to real-time priorities");
}

/* As if the program had been started by `taskset` and `chrt`. */
static void reopen_on_one_cpu(struct side *s, int priority)
{
	cpu_set_t cpus;

	close_side(s);
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	CHECK_OK(sched_setaffinity(0, sizeof(cpus), &cpus));
	set_priority(priority + 1);
	set_priority(priority);
	open_side(s);
}

/* Too long for the call that posts it, so the device's thread has a part. */
static const uint8_t *start_long_write(const struct connection *c)
{
	size_t half = c->buffer->len / 2;

	post(c->qp, IBV_WR_RDMA_WRITE, .local = slice(c->buffer, 0, half),
	     .remote = beyond(c->remote, half));
	return &c->buffer->data[c->buffer->len - 1];
}

#define SPIN_UNTIL(condition)                                   \
	for (uint64_t start_ns = uet_clock_ns(); !(condition);) \
	CHECK(uet_clock_ns() - start_ns < MAX_REALTIME_NS)

TEST(realtime_program_spins_on_memory, 1, .ours = true)
{
	struct connection c;
	const uint8_t *last;

	reopen_on_one_cpu(s, 1);
	c = new_connection(s, 8 * MIB);
	fill(c.buffer->data, 4 * MIB, MESSAGE(1));
	last = start_long_write(&c);
	SPIN_UNTIL(__atomic_load_n(last, __ATOMIC_ACQUIRE) != BLANK);
	set_priority(0);
	expect_wc(s->cq, 0);
	check_pattern(c.buffer->data + 4 * MIB, 4 * MIB, MESSAGE(1));
}

/* It wakes while the device's thread is at work, and takes that one's CPU. */
TEST(realtime_poller_outranks_the_device, 1, .ours = true)
{
	struct connection c;
	struct ibv_wc wc;

	reopen_on_one_cpu(s, 1);
	c = new_connection(s, 8 * MIB);
	set_priority(10);
	for (int n = 0; n < 8; n++) {
		start_long_write(&c);
		usleep(200 + 250 * n);
		SPIN_UNTIL(ibv_poll_cq(s->cq, 1, &wc));
		CHECK_OK(wc.status);
	}
	set_priority(0);
}

static atomic_bool finished;

static void *register_regions(void *pd)
{
	char byte;

	while (!finished) {
		struct ibv_mr *mr = ibv_reg_mr(pd, &byte, 1, 0);

		CHECK(mr);
		CHECK_OK(ibv_dereg_mr(mr));
	}
	return NULL;
}

static void *query_port(void *pd)
{
	struct ibv_port_attr port;

	while (!finished)
		CHECK_OK(ibv_query_port(((struct ibv_pd *)pd)->context, PORT,
					&port));
	return NULL;
}

/* Some thread is always waiting for the device, and none of them receives. */
TEST(busy_threads_do_not_starve_traffic, 2, .apart = true)
{
	struct connection c = new_connection(s, 64 * KIB);
	unsigned int count = s->initiator ? 0 : BUSY_THREADS;
	pthread_t threads[BUSY_THREADS];

	for (unsigned int i = 0; i < count; i++)
		CHECK_OK(pthread_create(&threads[i], NULL,
					i ? query_port : register_regions,
					s->pd));
	settle();
	for (int n = 0; n < 5; n++) {
		transfer(s, &c, IBV_WR_RDMA_WRITE, 0, c.buffer->len);
		check_traffic(c.qp, c.buffer, n);
		memset(c.buffer->data, BLANK, c.buffer->len);
	}
	finished = true;
	for (unsigned int i = 0; i < count; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
}
