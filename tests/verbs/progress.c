// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The device works while the application makes no call, and rests otherwise. */
#include <sys/resource.h>

#include "harness/transfer.h"

static void spin_until_changed(const uint8_t *byte)
{
	WAIT_UNTIL(__atomic_load_n(byte, __ATOMIC_ACQUIRE) != BLANK);
}

/* The traffic comes first, so that the device has seen its owner poll. */
TEST(target_sleeps, 2)
{
	struct connection c = new_connection(s, MIB);

	for (int n = 0; n < 100; n++)
		check_traffic(
			c.qp,
			&(struct buffer){ c.buffer->data, 16, c.buffer->mr },
			n);
	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, MIB);
	transfer(s, &c, IBV_WR_RDMA_READ, 0, MIB);
}

TEST(initiator_sleeps_after_posting, 2)
{
	struct connection c = new_connection(s, 4 * MIB);

	if (s->initiator) {
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		post(c.qp, IBV_WR_RDMA_WRITE, .local = whole(c.buffer),
		     .remote = c.remote);
	} else {
		spin_until_changed(&c.buffer->data[c.buffer->len - 1]);
		check_pattern(c.buffer->data, c.buffer->len, MESSAGE(1));
	}
	meet(s);
}

/* As ib_write_lat does: poll for the send, then watch memory. */
TEST(both_spin_on_memory, 2)
{
	struct connection c = new_connection(s, 128);

	for (int n = 0; n < 400; n++) {
		if (n % 2 == s->initiator) {
			fill(c.buffer->data + 64, 64, MESSAGE(n));
			perform(c.qp, IBV_WR_RDMA_WRITE,
				.local = slice(c.buffer, 64, 64),
				.remote = c.remote);
		} else {
			spin_until_changed(&c.buffer->data[63]);
			check_pattern(c.buffer->data, 64, MESSAGE(n));
			memset(c.buffer->data, BLANK, 64);
		}
	}
}

TEST(last_byte_lands_last, 2, .options = "reorder=30")
{
	static const size_t lengths[] = { 1023, 1024, 1025, 2000, 20000 };
	struct connection c;

	s->attr.path_mtu = IBV_MTU_1024;
	c = new_connection(s, 20000);
	for (size_t n = 0; n < 200; n++) {
		size_t len = lengths[n % ARRAY_SIZE(lengths)];

		note("round %zu", n);
		if (s->initiator) {
			fill(c.buffer->data, len, MESSAGE(n));
			perform(c.qp, IBV_WR_RDMA_WRITE,
				.local = slice(c.buffer, 0, len),
				.remote = c.remote);
		} else {
			spin_until_changed(&c.buffer->data[len - 1]);
			check_only(c.buffer, 0, len, MESSAGE(n));
		}
		meet(s);
	}
}

TEST(read_of_changing_memory_completes, 2)
{
	struct connection c = new_connection(s, 64 * KIB);

	if (s->initiator) {
		for (int n = 0; n < 20; n++)
			perform(c.qp, IBV_WR_RDMA_READ,
				.local = whole(c.buffer), .remote = c.remote);
	} else {
		for (uint64_t n = 0; !readable(s->sockets[0], 0); n++)
			fill(c.buffer->data, c.buffer->len, MESSAGE(n));
	}
	meet(s);
}

static void exit_on_completion(struct side *s, size_t len)
{
	struct connection c = new_connection(s, len);

	if (s->initiator) {
		fill(c.buffer->data, len, MESSAGE(1));
		for (int id = 0; id < 3; id++)
			perform(c.qp, IBV_WR_SEND, .id = id,
				.local = whole(c.buffer));
		return;
	}
	for (int id = 0; id < 3; id++)
		post_recv(c.qp, id, whole(c.buffer));
	for (int id = 0; id < 3; id++)
		expect_wc(s->cq, id);
	_exit(EXIT_SUCCESS);
}

TEST(receiver_exits_after_a_short_message, 2, .apart = true)
{
	exit_on_completion(s, 8);
}

TEST(receiver_exits_after_a_long_message, 2, .apart = true)
{
	exit_on_completion(s, 100 * KIB);
}

/* The target, which has been replying, may then still owe the last ACK. */
static struct ibv_qp *converse(struct side *s)
{
	struct ibv_qp *qp;

	s->init.recv_cq = new_cq(s, 64);
	qp = connected_qp(s);
	for (int n = 0; n <= 20; n++)
		post_recv(qp, 2 * n + s->initiator, NO_DATA);
	for (int n = 0; n <= 40; n++)
		if (n % 2 == s->initiator)
			expect_wc(qp->recv_cq, n);
		else
			post(qp, IBV_WR_SEND, .id = n, .unsignalled = n < 40);
	if (s->initiator)
		expect_wc(s->cq, 40);
	return qp;
}

TEST(replier_destroys_its_qp_at_once, 2)
{
	for (int round = 0; round < 10; round++)
		CHECK_OK(destroy(s, converse(s)));
}

TEST(replier_falls_silent, 2)
{
	converse(s);
	meet(s);
}

TEST(replier_exits_at_once, 2, .apart = true)
{
	converse(s);
	if (!s->initiator)
		exit(EXIT_SUCCESS);
}

static uint64_t cpu_us(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 +
	       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
}

/* Whether half a second passes with no wake-up but our own, and no spinning. */
static bool rests(void)
{
	struct rusage before, after;

	CHECK_OK(getrusage(RUSAGE_SELF, &before));
	usleep(500000);
	CHECK_OK(getrusage(RUSAGE_SELF, &after));
	return after.ru_nvcsw - before.ru_nvcsw <= 1 &&
	       cpu_us(&after) - cpu_us(&before) < 10000;
}

TEST(idle_device_uses_no_cpu, 2, .apart = true)
{
	struct connection c = new_connection(s, 64 * KIB);

	for (int n = 0; n < 20; n++)
		check_traffic(c.qp, c.buffer, n);
	meet(s);
	settle();
	WAIT_UNTIL(rests());
	meet(s);
	check_traffic(c.qp, c.buffer, 20);
}
