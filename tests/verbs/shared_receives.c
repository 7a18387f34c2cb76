// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues. */
#include "harness/transfer.h"

#define LEN 9000
#define SLOTS 64

struct shared {
	struct ibv_srq *srq;
	struct ibv_qp *qps[3];
	struct buffer *buffer;
};

static struct shared new_shared(struct side *s, uint32_t entries)
{
	struct shared shared = { .srq = new_srq(s, entries),
				 .buffer = new_buffer(s, SLOTS * LEN) };

	s->init.srq = shared.srq;
	for (size_t i = 0; i < ARRAY_SIZE(shared.qps); i++)
		shared.qps[i] = connected_qp(s);
	return shared;
}

static void supply(const struct shared *shared, size_t first, size_t end)
{
	for (size_t n = first; n < end; n++)
		post_srq_recv(shared->srq, n,
			      slice(shared->buffer, n * LEN, LEN));
}

/* One message at a time, over each QP in turn. */
static void consume(struct side *s, const struct shared *shared, size_t first,
		    size_t end)
{
	meet(s);
	for (size_t n = first; n < end; n++) {
		struct ibv_qp *qp = shared->qps[n % ARRAY_SIZE(shared->qps)];

		if (s->initiator) {
			fill(shared->buffer->data, LEN, MESSAGE(n));
			perform(qp, IBV_WR_SEND,
				.local = slice(shared->buffer, 0, LEN));
		} else {
			CHECK_EQ(expect_wc(s->cq, n).qp_num, qp->qp_num);
			check_only(shared->buffer, n * LEN, LEN, MESSAGE(n));
		}
		meet(s);
	}
}

static struct ibv_srq_attr query_srq(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	CHECK_OK(ibv_query_srq(srq, &attr));
	return attr;
}

static int modify_srq(struct ibv_srq *srq, int mask, uint32_t value)
{
	struct ibv_srq_attr attr = { .max_wr = value, .srq_limit = value };

	return ibv_modify_srq(srq, &attr, mask);
}

/* Their packets interleave, and the SRQ keeps running dry. */
TEST(qps_send_at_once, 2, .options = "reorder=10")
{
	struct shared shared = new_shared(s, SLOTS);
	size_t next[] = { 0, 1, 2 };

	for (size_t n = 0; s->initiator && n < SLOTS; n++) {
		fill(shared.buffer->data + n * LEN, LEN, MESSAGE(n));
		post(shared.qps[n % 3], IBV_WR_SEND_WITH_IMM, .imm = n,
		     .local = slice(shared.buffer, n * LEN, LEN));
	}
	for (size_t n = 0; n < SLOTS; n++) {
		struct ibv_wc wc;

		if (!s->initiator && n % 4 == 0)
			supply(&shared, n, n + 4);
		wc = next_wc(s->cq);
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		if (s->initiator)
			continue;
		CHECK_EQ(wc.qp_num, shared.qps[wc.imm_data % 3]->qp_num);
		CHECK_EQ(wc.imm_data, next[wc.imm_data % 3]);
		next[wc.imm_data % 3] += 3;
		check_pattern(shared.buffer->data + wc.wr_id * LEN, LEN,
			      MESSAGE(wc.imm_data));
	}
}

TEST(limit_fires_once_when_fewer_remain, 2)
{
	struct shared shared = new_shared(s, 8);

	supply(&shared, 0, 8);
	CHECK_OK(modify_srq(shared.srq, IBV_SRQ_LIMIT, 5));
	consume(s, &shared, 0, 3);
	expect_no_event(s);
	CHECK_EQ(query_srq(shared.srq).srq_limit, 5);
	consume(s, &shared, 3, 4);
	if (!s->initiator) {
		expect_event(s, IBV_EVENT_SRQ_LIMIT_REACHED, shared.srq);
		CHECK_EQ(query_srq(shared.srq).srq_limit, 0);
	}
	consume(s, &shared, 4, 6);
	expect_no_event(s);

	CHECK_OK(modify_srq(shared.srq, IBV_SRQ_LIMIT, 1));
	consume(s, &shared, 6, 8);
	if (!s->initiator)
		expect_event(s, IBV_EVENT_SRQ_LIMIT_REACHED, shared.srq);
	CHECK_EQ(modify_srq(shared.srq, IBV_SRQ_LIMIT,
			    query_srq(shared.srq).max_wr + 1),
		 EINVAL);
}

TEST(resizing_keeps_the_receives, 2)
{
	struct shared shared = new_shared(s, 8);

	skip_unless(s->device.device_cap_flags & IBV_DEVICE_SRQ_RESIZE,
		    "SRQ resizing");
	supply(&shared, 0, 6);
	consume(s, &shared, 0, 5);
	if (!s->initiator) {
		supply(&shared, 6, 13);
		CHECK_EQ(modify_srq(shared.srq, IBV_SRQ_MAX_WR, 2), EINVAL);
		CHECK_EQ(modify_srq(shared.srq, IBV_SRQ_MAX_WR,
				    s->device.max_srq_wr + 1),
			 EINVAL);
		CHECK_OK(modify_srq(shared.srq, IBV_SRQ_MAX_WR, 40));
		CHECK(query_srq(shared.srq).max_wr >= 40);
		supply(&shared, 13, 45);
	}
	consume(s, &shared, 5, 42);
	if (!s->initiator)
		CHECK_OK(modify_srq(shared.srq, IBV_SRQ_MAX_WR, 3));
	consume(s, &shared, 42, 45);
}

TEST(last_wqe_is_reached_exactly_once, 2)
{
	struct shared shared = new_shared(s, 8);

	supply(&shared, 0, 4);
	consume(s, &shared, 0, 1);
	CHECK_OK(set_state(shared.qps[0], IBV_QPS_ERR));
	expect_event(s, IBV_EVENT_QP_LAST_WQE_REACHED, shared.qps[0]);
	CHECK_OK(set_state(shared.qps[0], IBV_QPS_ERR));
	expect_no_event(s);

	/* The receives are not that QP's to flush. */
	expect_no_wc(s->cq);
	consume(s, &shared, 1, 3);
}

TEST(last_wqe_follows_an_error_too, 2)
{
	struct shared shared = new_shared(s, 8);

	post_srq_recv(shared.srq, 1, slice(shared.buffer, 0, 8));
	meet(s);
	if (s->initiator)
		perform_with(IBV_WC_REM_INV_REQ_ERR, shared.qps[0], IBV_WR_SEND,
			     .local = slice(shared.buffer, 0, 9));
	else
		expect_status(s->cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_event(s, IBV_EVENT_QP_LAST_WQE_REACHED, shared.qps[0]);
	expect_no_event(s);
}

/* Before the event, so that the application knows when it has them all back. */
TEST(half_filled_receive_is_flushed, 2, .ours = true)
{
	struct shared shared = new_shared(s, 8);
	struct buffer *buffer = new_buffer(s, 8 * MIB);
	struct ibv_wc wc;

	if (s->initiator) {
		fill(buffer->data, buffer->len, MESSAGE(1));
		post(shared.qps[0], IBV_WR_SEND, .local = whole(buffer));
		return;
	}
	post_srq_recv(shared.srq, 1, whole(buffer));
	WAIT_UNTIL(__atomic_load_n(buffer->data, __ATOMIC_ACQUIRE) != BLANK);
	CHECK_OK(set_state(shared.qps[0], IBV_QPS_ERR));
	expect_event(s, IBV_EVENT_QP_LAST_WQE_REACHED, shared.qps[0]);
	CHECK_EQ(ibv_poll_cq(s->cq, 1, &wc), 1);
	CHECK_EQ(wc.wr_id, 1);
	if (wc.status != IBV_WC_WR_FLUSH_ERR)
		check_receive(&wc, IBV_WR_SEND, buffer->len, 0);
}

TEST(keys_belong_to_the_pd_of_the_srq, 2)
{
	struct shared shared;

	if (!s->initiator)
		s->init.pd = own(s, OWN_PD, ibv_alloc_pd(s->context));
	shared = new_shared(s, 8);
	supply(&shared, 0, 1);
	consume(s, &shared, 0, 1);
}

TEST(posting_is_bounded_and_not_to_the_qp, 1)
{
	struct shared shared = new_shared(s, 8);

	supply(&shared, 0, query_srq(shared.srq).max_wr);
	CHECK_EQ(try_srq_recv(shared.srq, 0, NO_DATA), ENOMEM);
	CHECK_EQ(try_recv(shared.qps[0], 0, NO_DATA), EINVAL);
}
