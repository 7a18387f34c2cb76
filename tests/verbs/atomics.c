// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Atomics, and the rules that order READs and atomics with what follows. */
#include "harness/transfer.h"

#define ADDITIONS 1024 /* by each initiator */
#define WINDOW 64

static uint64_t *words(const struct buffer *buffer)
{
	return (uint64_t *)buffer->data;
}

static struct connection new_counter(struct side *s, size_t len, uint64_t value)
{
	struct connection c;

	skip_unless(s->device.atomic_cap != IBV_ATOMIC_NONE, "atomics");
	c = new_connection(s, len);
	if (!s->initiator)
		*words(c.buffer) = value;
	meet(s);
	return c;
}

static uint64_t fetch(const struct connection *c, enum ibv_wr_opcode opcode,
		      uint64_t compare, uint64_t operand)
{
	struct ibv_wc wc;

	post(c->qp, opcode, .local = slice(c->buffer, 0, 8),
	     .remote = c->remote, .compare = compare, .operand = operand);
	wc = expect_wc(c->qp->send_cq, 0);
	CHECK_EQ(wc.opcode, opcode == IBV_WR_ATOMIC_CMP_AND_SWP ?
				    IBV_WC_COMP_SWAP :
				    IBV_WC_FETCH_ADD);
	CHECK_EQ(wc.byte_len, 8);
	return *words(c->buffer);
}

TEST(fetch_add_carries_and_wraps, 2)
{
	struct connection c = new_counter(s, 16, 0x01020304ffffffff);

	if (s->initiator) {
		CHECK_EQ(fetch(&c, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 1),
			 0x01020304ffffffff);
		CHECK_EQ(fetch(&c, IBV_WR_ATOMIC_FETCH_AND_ADD, 0,
			       0xff00000000000007),
			 0x0102030500000000);
	}
	meet(s);
	if (!s->initiator)
		CHECK_EQ(*words(c.buffer), 0x0002030500000007);
	check_blank(c.buffer->data + 8, 8);
}

TEST(compare_swap_compares_all_64_bits, 2)
{
	const uint64_t old = 0x0102030405060708, new = 0x8877665544332211;
	struct connection c = new_counter(s, 16, old);

	if (s->initiator) {
		CHECK_EQ(fetch(&c, IBV_WR_ATOMIC_CMP_AND_SWP, old ^ 1, 1), old);
		CHECK_EQ(fetch(&c, IBV_WR_ATOMIC_CMP_AND_SWP,
			       old ^ UINT64_C(1) << 63, 2),
			 old);
		CHECK_EQ(fetch(&c, IBV_WR_ATOMIC_CMP_AND_SWP, old, new), old);
		CHECK_EQ(fetch(&c, IBV_WR_ATOMIC_CMP_AND_SWP, old, 3), new);
	}
	meet(s);
	CHECK_EQ(*words(c.buffer), new);
	check_blank(c.buffer->data + 8, 8);
}

TEST(misaligned_atomic_is_an_invalid_request, 2)
{
	struct connection c = new_connection(s, 16);

	if (s->initiator)
		perform_with(IBV_WC_REM_INV_REQ_ERR, c.qp,
			     IBV_WR_ATOMIC_FETCH_AND_ADD, .operand = 1,
			     .local = slice(c.buffer, 0, 8),
			     .remote = beyond(c.remote, 4));
	else
		expect_event(s, IBV_EVENT_QP_ACCESS_ERR, c.qp);
	check_state(c.qp, IBV_QPS_ERR);
	check_untouched(c.buffer);
}

TEST(atomic_write, 2, .ours = true)
{
	struct buffer *read_only = new_region(s, 8, IBV_ACCESS_REMOTE_READ);
	struct remote forbidden = share(s, read_only);
	struct connection c;
	uint64_t value;

	s->init.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE;
	c = new_connection(s, 24);
	fill((uint8_t *)&value, sizeof(value), MESSAGE(1));
	perform(c.qp, IBV_WR_ATOMIC_WRITE, .operand = value,
		.remote = beyond(c.remote, 8));
	meet(s);
	check_only(c.buffer, 8, 8, MESSAGE(1));
	expect_refusal(s, c.qp, IBV_WR_ATOMIC_WRITE, .operand = value,
		       .remote = forbidden);
	check_untouched(read_only);
}

static void post_atomic_write(const struct connection *c, struct ibv_sge sge,
			      size_t offset, unsigned int flags,
			      enum ibv_wc_status status)
{
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_ATOMIC_WRITE,
		.send_flags = IBV_SEND_SIGNALED | flags,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { c->remote.addr + offset, c->remote.rkey },
	};

	CHECK_OK(ibv_post_send(c->qp, &wr, &bad));
	expect_status(c->qp->send_cq, 0, status);
}

TEST(atomic_write_takes_an_sge_inline_or_not, 2, .ours = true)
{
	struct connection c = new_connection(s, 24);
	struct buffer *out = new_buffer(s, 24);
	struct ibv_sge keyless = slice(out, 8, 8);

	fill(out->data, out->len, MESSAGE(1));
	keyless.lkey = 0;
	post_atomic_write(&c, slice(out, 0, 8), 0, 0, IBV_WC_SUCCESS);
	post_atomic_write(&c, keyless, 8, IBV_SEND_INLINE, IBV_WC_SUCCESS);
	meet(s);
	post_atomic_write(&c, keyless, 16, 0, IBV_WC_LOC_PROT_ERR);
	meet(s);
	check_only(c.buffer, 0, 16, MESSAGE(1));
}

static void add_many(struct side *s, const struct connection *c)
{
	for (size_t n = 0; n < ADDITIONS + WINDOW; n++) {
		if (n >= WINDOW)
			expect_wc(s->cq, n - WINDOW);
		if (n < ADDITIONS)
			post(c->qp, IBV_WR_ATOMIC_FETCH_AND_ADD, .id = n,
			     .operand = 1, .local = slice(c->buffer, 8 * n, 8),
			     .remote = c->remote);
	}
}

/*
 * Between them, the initiators must fetch each value once, and each in order.
 */
static void count_together(struct side *s)
{
	struct connection c = { .buffer = new_buffer(s, 8 * ADDITIONS) };
	bool seen[MAX_SIDES * ADDITIONS] = {};
	uint64_t fetched[ADDITIONS];

	*words(c.buffer) = 0;
	for (s->peer = 0; s->peer < s->num_peers; s->peer++) {
		c.qp = connected_qp(s);
		c.remote = share(s, c.buffer);
	}
	if (s->initiator)
		add_many(s, &c);
	for (s->peer = 0; s->peer < s->num_peers; s->peer++) {
		exchange(s, c.buffer->data, fetched, sizeof(fetched));
		for (size_t n = 0; !s->initiator && n < ADDITIONS; n++) {
			CHECK(fetched[n] < s->num_peers * ADDITIONS &&
			      !seen[fetched[n]]);
			CHECK(!n || fetched[n] > fetched[n - 1]);
			seen[fetched[n]] = true;
		}
	}
	if (!s->initiator)
		CHECK_EQ(*words(c.buffer), s->num_peers * ADDITIONS);
}

TEST(three_initiators_share_a_counter, 4)
{
	count_together(s);
}

TEST(exactly_once_under_loss_and_duplication, 4, .ours = true,
     .options = "loss=5,dup=20,reorder=10")
{
	count_together(s);
}

/* Far more are posted than may be in flight, and the rest wait their turn. */
TEST(max_rd_atomic_of_one, 2)
{
	const size_t len = 5000;
	struct connection c;

	s->attr.max_rd_atomic = s->attr.max_dest_rd_atomic = 1;
	c = new_connection(s, WINDOW * len);
	if (!s->initiator)
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
	meet(s);
	for (size_t n = 0; s->initiator && n < WINDOW; n++)
		post(c.qp, IBV_WR_RDMA_READ, .id = n,
		     .local = slice(c.buffer, n * len, len),
		     .remote = beyond(c.remote, n * len));
	for (size_t n = 0; s->initiator && n < WINDOW; n++) {
		expect_wc(s->cq, n);
		check_pattern(c.buffer->data + n * len, len,
			      MESSAGE(1) + n * len);
	}
}

TEST(responder_with_no_resources_refuses_to_fetch, 2)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD
	};

	s->attr.max_dest_rd_atomic = 0;
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct connection c = new_connection(s, 8);

		transfer(s, &c, IBV_WR_RDMA_WRITE, 0, 8);
		meet(s);
		if (s->initiator)
			perform_with(IBV_WC_REM_INV_REQ_ERR, c.qp, opcodes[i],
				     .operand = 1, .local = whole(c.buffer),
				     .remote = c.remote);
		WAIT_UNTIL(query_qp(c.qp).qp_state == IBV_QPS_ERR);
		check_untouched(c.buffer);
	}
}

/* It holds back the WRITE behind it, which so sends what the first fetched. */
TEST(second_read_waits_for_the_first, 2)
{
	struct connection c;

	s->attr.max_rd_atomic = s->attr.max_dest_rd_atomic = 1;
	c = new_connection(s, 24);
	if (!s->initiator)
		fill(c.buffer->data, 8, MESSAGE(1));
	meet(s);
	if (s->initiator) {
		for (size_t n = 0; n < 2; n++)
			post(c.qp, IBV_WR_RDMA_READ, .unsignalled = true,
			     .local = slice(c.buffer, 8 * n, 8),
			     .remote = c.remote);
		post(c.qp, IBV_WR_RDMA_WRITE, .local = slice(c.buffer, 0, 8),
		     .remote = beyond(c.remote, 16));
		expect_wc(s->cq, 0);
	}
	meet(s);
	if (!s->initiator)
		check_pattern(c.buffer->data + 16, 8, MESSAGE(1));
}

/* Without the fence, the WRITE would send what the READ has yet to fetch. */
TEST(fence_waits_for_read_data, 2, .options = "reorder=10")
{
	const size_t len = 256 * KIB;
	struct connection c = new_connection(s, 2 * len);

	for (int n = 0; n < 4; n++) {
		if (!s->initiator)
			fill(c.buffer->data, len, MESSAGE(n));
		meet(s);
		if (s->initiator) {
			post(c.qp, IBV_WR_RDMA_READ, .unsignalled = true,
			     .local = slice(c.buffer, 0, len),
			     .remote = c.remote);
			post(c.qp, IBV_WR_RDMA_WRITE, .unsignalled = true,
			     .flags = IBV_SEND_FENCE,
			     .local = slice(c.buffer, 0, len),
			     .remote = beyond(c.remote, len));
			perform(c.qp, IBV_WR_RDMA_WRITE,
				.local = slice(c.buffer, len, len),
				.remote = c.remote);
		}
		meet(s);
		check_only(c.buffer, s->initiator ? 0 : len, len, MESSAGE(n));
	}
}

TEST(fence_waits_for_an_atomic, 2)
{
	struct connection c = new_counter(s, 16, 41);

	if (s->initiator) {
		post(c.qp, IBV_WR_ATOMIC_FETCH_AND_ADD, .unsignalled = true,
		     .operand = 1, .local = slice(c.buffer, 0, 8),
		     .remote = c.remote);
		perform(c.qp, IBV_WR_RDMA_WRITE, .flags = IBV_SEND_FENCE,
			.local = slice(c.buffer, 0, 8),
			.remote = beyond(c.remote, 8));
	}
	meet(s);
	if (!s->initiator)
		CHECK(words(c.buffer)[0] == 42 && words(c.buffer)[1] == 41);
}
