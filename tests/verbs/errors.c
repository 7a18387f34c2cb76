// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each end sees when a request's own buffers are wrong. */
#include "harness/transfer.h"

#define LEN (16 * KIB)

enum flaw {
	WRONG_KEY,
	OTHER_PD,
	PAST_THE_END,
	READ_ONLY
};

static struct ibv_sge flawed(struct side *s, struct buffer *buffer,
			     enum flaw flaw)
{
	struct ibv_sge sge = whole(buffer);
	struct ibv_pd *pd = flaw == OTHER_PD ?
				    own(s, OWN_PD, ibv_alloc_pd(s->context)) :
				    s->pd;
	struct ibv_mr *mr =
		own(s, OWN_MR,
		    ibv_reg_mr(pd, buffer->data,
			       buffer->len - (flaw == PAST_THE_END),
			       flaw == READ_ONLY ? 0 : IBV_ACCESS_LOCAL_WRITE));

	note("flaw %d", flaw);
	sge.lkey = flaw == WRONG_KEY ? ibv_inc_rkey(mr->lkey) : mr->lkey;
	return sge;
}

/* The target never learns of it, and stays as it was. */
static void fail_locally(struct side *s, enum ibv_wr_opcode opcode, size_t len,
			 enum flaw last)
{
	for (enum flaw flaw = WRONG_KEY; flaw <= last; flaw++) {
		struct connection c = new_connection(s, len);
		struct ibv_sge sge = flawed(s, c.buffer, flaw);

		fill(c.buffer->data, len, MESSAGE(s->index));
		post_recv(c.qp, 2, whole(c.buffer));
		meet(s);
		if (s->initiator) {
			perform_with(IBV_WC_LOC_PROT_ERR, c.qp, opcode, .id = 1,
				     .unsignalled = true, .local = sge,
				     .remote = c.remote);
			expect_flushed(s->cq, 2);
		}
		meet(s);
		check_state(c.qp, s->initiator ? IBV_QPS_ERR : IBV_QPS_RTS);
		check_pattern(c.buffer->data, len, MESSAGE(s->index));
	}
	expect_no_wc(s->cq);
}

TEST(send_from_bad_memory, 2)
{
	fail_locally(s, IBV_WR_SEND, LEN, PAST_THE_END);
}

TEST(write_from_bad_memory, 2)
{
	fail_locally(s, IBV_WR_RDMA_WRITE, LEN, PAST_THE_END);
}

TEST(read_into_bad_memory, 2)
{
	fail_locally(s, IBV_WR_RDMA_READ, 200, READ_ONLY);
}

TEST(atomic_into_bad_memory, 2)
{
	fail_locally(s, IBV_WR_ATOMIC_FETCH_AND_ADD, 8, READ_ONLY);
}

TEST(earlier_requests_complete_before_a_local_error, 2)
{
	struct connection c = new_connection(s, 256 * KIB);

	if (s->initiator) {
		struct ibv_sge bad = flawed(s, c.buffer, WRONG_KEY);

		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		post(c.qp, IBV_WR_RDMA_WRITE, .id = 1, .local = whole(c.buffer),
		     .remote = c.remote);
		post(c.qp, IBV_WR_SEND, .id = 2, .local = bad);
		post(c.qp, IBV_WR_SEND, .id = 3);
		expect_wc(s->cq, 1);
		expect_status(s->cq, 2, IBV_WC_LOC_PROT_ERR);
		expect_flushed(s->cq, 3);
	}
	meet(s);
	check_pattern(c.buffer->data, c.buffer->len, MESSAGE(1));
}

TEST(read_before_a_refusal_gets_its_data, 2)
{
	struct connection c = new_connection(s, MIB);

	if (!s->initiator)
		fill(c.buffer->data, MIB, MESSAGE(1));
	meet(s);
	if (s->initiator) {
		post(c.qp, IBV_WR_RDMA_READ, .id = 1, .local = whole(c.buffer),
		     .remote = c.remote);
		post(c.qp, IBV_WR_RDMA_WRITE, .id = 2,
		     .local = slice(c.buffer, 0, 8),
		     .remote = beyond(c.remote, MIB));
		expect_wc(s->cq, 1);
		expect_status(s->cq, 2, IBV_WC_REM_ACCESS_ERR);
	}
	check_pattern(c.buffer->data, MIB, MESSAGE(1));
}

/* The receive reports the error, so there is no event as well. */
static void fail_in_receive(struct side *s, const struct connection *c,
			    struct ibv_sge sge, enum ibv_wc_status at_target,
			    enum ibv_wc_status at_initiator)
{
	if (!s->initiator) {
		post_recv(c->qp, 1, sge);
		post_recv(c->qp, 2, whole(c->buffer));
	}
	meet(s);
	if (s->initiator) {
		fill(c->buffer->data, c->buffer->len, MESSAGE(1));
		perform_with(at_initiator, c->qp, IBV_WR_SEND,
			     .local = whole(c->buffer));
	} else {
		CHECK_EQ(expect_status(s->cq, 1, at_target).qp_num,
			 c->qp->qp_num);
		expect_flushed(s->cq, 2);
		expect_no_event(s);
	}
	check_state(c->qp, IBV_QPS_ERR);
}

TEST(receive_into_bad_memory, 2)
{
	for (enum flaw flaw = WRONG_KEY; flaw <= READ_ONLY; flaw++) {
		struct connection c = new_connection(s, 200);

		fail_in_receive(s, &c, flawed(s, c.buffer, flaw),
				IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR);
		if (!s->initiator)
			check_untouched(c.buffer);
	}
}

TEST(receive_one_byte_short, 2)
{
	static const size_t lengths[] = { 1, 200, LEN };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct connection c = new_connection(s, lengths[i]);
		size_t room = lengths[i] - 1;

		fail_in_receive(s, &c,
				room ? slice(c.buffer, 0, room) : NO_DATA,
				IBV_WC_LOC_LEN_ERR, IBV_WC_REM_INV_REQ_ERR);
		if (!s->initiator)
			check_blank(c.buffer->data + room, 1);
	}
}

/* A responder may report this in the receive that it took, or as an event. */
TEST(write_with_immediate_to_a_bad_key, 2)
{
	struct connection c = new_connection(s, 64);
	struct remote wrong = { c.remote.addr, ibv_inc_rkey(c.remote.rkey) };

	if (s->initiator) {
		fill(c.buffer->data, 64, MESSAGE(1));
		meet(s);
		perform_with(IBV_WC_REM_ACCESS_ERR, c.qp,
			     IBV_WR_RDMA_WRITE_WITH_IMM,
			     .local = whole(c.buffer), .remote = wrong);
	} else {
		enum ibv_wc_status status;

		post_recv(c.qp, 1, NO_DATA);
		meet(s);
		status = next_wc(s->cq).status;
		if (status == IBV_WC_WR_FLUSH_ERR)
			expect_event(s, IBV_EVENT_QP_ACCESS_ERR, c.qp);
		else
			CHECK_EQ(status, IBV_WC_LOC_ACCESS_ERR);
		check_untouched(c.buffer);
	}
	check_state(c.qp, IBV_QPS_ERR);
}

/* The pieces overlap, so that little memory makes a long message. */
TEST(message_over_the_limit, 1, .ours = true)
{
	struct buffer *buffer = new_buffer(s, s->port.max_msg_sz / 16 + 1);
	struct ibv_sge list[16];
	struct ibv_qp *qp;

	s->init.cap.max_send_sge = 16;
	qp = connected_qp(s);
	for (int i = 0; i < 16; i++)
		list[i] = slice(buffer, 0, buffer->len - (i > 0));
	perform_with(IBV_WC_LOC_LEN_ERR, qp, IBV_WR_SEND, .list = list,
		     .num_sge = 16);
	check_state(qp, IBV_QPS_ERR);
}

/*
 * Each QP may fail before it can tell the other why. Both must end, and soon.
 */
TEST(both_ends_are_refused_at_once, 2, .options = "give_up=300")
{
	s->attr.timeout = 14;
	s->attr.retry_cnt = 3;
	for (int round = 0; round < 4; round++) {
		struct connection c = new_connection(s, LEN);

		post(c.qp, IBV_WR_RDMA_WRITE, .local = whole(c.buffer),
		     .remote = beyond(c.remote, 1));
		CHECK(next_wc(s->cq).status != IBV_WC_SUCCESS);
		check_state(c.qp, IBV_QPS_ERR);
	}
}

TEST(error_leaves_other_qps_alone, 2)
{
	struct connection good = new_connection(s, LEN),
			  bad = new_connection(s, LEN);

	check_traffic(good.qp, good.buffer, 1);
	expect_refusal(s, bad.qp, IBV_WR_RDMA_READ, .local = whole(bad.buffer),
		       .remote = beyond(bad.remote, 1));
	check_traffic(good.qp, good.buffer, 2);
}
