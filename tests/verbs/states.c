// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The QP state machine. */
#include <signal.h>

#include "harness/transfer.h"

#define PSN_MASK 0xffffff

static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };

static struct ibv_qp *qp_in(struct side *s, enum ibv_qp_type type,
			    enum ibv_qp_state state)
{
	struct ibv_qp *qp;

	s->init.qp_type = type;
	qp = new_qp(s);
	introduce(s, qp);
	raise_qp(s, qp, min_u32(state, IBV_QPS_RTS));
	if (state > IBV_QPS_RTS)
		CHECK_OK(set_state(qp, state));
	return qp;
}

static int modify(struct side *s, struct ibv_qp *qp, enum ibv_qp_state state,
		  int mask)
{
	s->attr.qp_state = state;
	return ibv_modify_qp(qp, &s->attr, mask);
}

static bool is_legal(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_RESET:
	case IBV_QPS_ERR:
		return true;
	case IBV_QPS_INIT:
		return from == IBV_QPS_RESET || from == IBV_QPS_INIT;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		return from >= IBV_QPS_RTR && from <= IBV_QPS_SQD;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	default:
		return false;
	}
}

static void try_transition(struct side *s, enum ibv_qp_type type,
			   enum ibv_qp_state from, enum ibv_qp_state to)
{
	struct ibv_qp *qp = qp_in(s, type, from);
	bool rises = to > from && to <= IBV_QPS_RTS, legal = is_legal(from, to);

	note("type %d, from %d to %d", type, from, to);
	if (from == IBV_QPS_SQD)
		WAIT_UNTIL(!query_qp(qp).sq_draining);
	CHECK_EQ(modify(s, qp, to,
			rises ? required_mask(type, to) : IBV_QP_STATE),
		 legal ? 0 : EINVAL);
	CHECK_EQ(qp->state, legal ? to : from);
	check_state(qp, legal ? to : from);
	CHECK_OK(destroy(s, qp));
}

/* Only an error leads to SQE. Devices differ on the step from RESET to ERR. */
TEST(every_transition, 1)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		for (int from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++)
			for (int to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++)
				if (from != IBV_QPS_SQE &&
				    (from != IBV_QPS_RESET ||
				     to != IBV_QPS_ERR))
					try_transition(s, types[i], from, to);
}

/* What the step up to @state takes beyond what it needs, paths apart. */
static int optional_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	int mask = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;

	if (state == IBV_QPS_INIT)
		return 0;
	if (state == IBV_QPS_RTR)
		return mask | IBV_QP_PKEY_INDEX;
	return mask | IBV_QP_CUR_STATE |
	       (type == IBV_QPT_RC ? IBV_QP_MIN_RNR_TIMER : 0);
}

static void try_masks(struct side *s, struct ibv_qp *qp, enum ibv_qp_state to)
{
	int needed = required_mask(qp->qp_type, to),
	    optional = optional_mask(qp->qp_type, to);

	s->attr.cur_qp_state = to - 1;
	for (int bit = IBV_QP_CUR_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
		if (bit & (optional | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE))
			continue;
		note("type %d, to %d, bit %#x", qp->qp_type, to, bit);
		CHECK_EQ(modify(s, qp, to, needed ^ bit), EINVAL);
		check_state(qp, to - 1);
	}
	CHECK_OK(modify(s, qp, to, needed | optional));
}

TEST(one_attribute_too_few_or_too_many, 1)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct ibv_qp *qp = qp_in(s, types[i], IBV_QPS_RESET);

		for (int to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++)
			try_masks(s, qp, to);
	}
}

/* Tries the step to @state with one value of s->attr spoilt, then mends it. */
#define check_bad_value(s, qp, state, member, value)                           \
	do {                                                                   \
		struct ibv_qp_attr good = (s)->attr;                           \
		(s)->attr.member = (value);                                    \
		CHECK(modify(s, qp, state, required_mask(IBV_QPT_RC, state)) > \
		      0);                                                      \
		check_state(qp, (state)-1);                                    \
		(s)->attr = good;                                              \
	} while (0)

TEST(bad_values_change_nothing, 1)
{
	struct ibv_qp *qp = qp_in(s, IBV_QPT_RC, IBV_QPS_RESET);
	struct buffer *buffer = new_buffer(s, 64);

	check_bad_value(s, qp, IBV_QPS_INIT, port_num,
			s->device.phys_port_cnt + 1);
	raise_qp(s, qp, IBV_QPS_INIT);
	check_bad_value(s, qp, IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	check_bad_value(s, qp, IBV_QPS_RTR, ah_attr.grh.sgid_index, 255);
	raise_qp(s, qp, IBV_QPS_RTR);
	check_bad_value(s, qp, IBV_QPS_RTS, timeout, 32);
	check_bad_value(s, qp, IBV_QPS_RTS, max_rd_atomic,
			s->device.max_qp_init_rd_atom + 1);
	raise_qp(s, qp, IBV_QPS_RTS);
	check_traffic(qp, buffer, 1);
}

TEST(query_gives_back_what_was_set, 2)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	struct ibv_qp *qp;

	s->attr.path_mtu = IBV_MTU_512;
	s->attr.retry_cnt = 5;
	s->attr.rnr_retry = 6;
	s->attr.max_rd_atomic = 4;
	qp = connected_qp(s);
	attr = query_qp(qp);
	CHECK_EQ(attr.path_mtu, IBV_MTU_512);
	CHECK(attr.retry_cnt == 5 && attr.rnr_retry == 6 &&
	      attr.max_rd_atomic == 4);
	CHECK_EQ(attr.timeout, s->attr.timeout);
	CHECK_EQ(attr.min_rnr_timer, s->attr.min_rnr_timer);
	CHECK_EQ(attr.max_dest_rd_atomic, s->attr.max_dest_rd_atomic);
	CHECK_EQ(attr.dest_qp_num, s->attr.dest_qp_num);
	CHECK_EQ(attr.qp_access_flags, REMOTE_ACCESS);
	CHECK_EQ(attr.port_num, PORT);
	CHECK(!memcmp(attr.ah_attr.grh.dgid.raw, s->attr.ah_attr.grh.dgid.raw,
		      sizeof(union ibv_gid)));
	CHECK_OK(ibv_query_qp(qp, &attr, IBV_QP_CAP, &init));
	CHECK(init.qp_type == IBV_QPT_RC && init.send_cq == s->cq &&
	      init.qp_context == s);
	CHECK(init.cap.max_send_wr >= s->init.cap.max_send_wr);
	CHECK(init.cap.max_inline_data >= s->init.cap.max_inline_data);
}

/* A message takes one PSN for each packet of its data, and at least one. */
TEST(psns_advance_and_wrap, 2)
{
	static const size_t lengths[] = { 0, 256, 257, 2000 };
	const uint32_t start = PSN_MASK - 20;
	struct connection c;
	uint32_t psn = start;

	s->attr.path_mtu = IBV_MTU_256;
	s->attr.sq_psn = start;
	c = new_connection(s, 2000);
	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++)
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			struct ibv_qp_attr attr;

			transfer(s, &c, opcode, 0, lengths[i]);
			psn = (psn +
			       max_u32(1, DIV_ROUND_UP(lengths[i], 256))) &
			      PSN_MASK;
			attr = query_qp(c.qp);
			CHECK_EQ(attr.sq_psn, s->initiator ? psn : start);
			CHECK_EQ(attr.rq_psn, s->initiator ? start : psn);
		}
	CHECK(psn < start);
}

TEST(psns_ignore_the_closing_of_idle_pdcs, 2, .ours = true, .apart = true,
     .options = "idle=1")
{
	struct connection c = new_connection(s, 64);

	for (uint32_t n = 1; n <= 5; n++) {
		struct ibv_qp_attr attr;

		check_traffic(c.qp, c.buffer, n);
		settle();
		attr = query_qp(c.qp);
		CHECK_EQ(attr.sq_psn, s->attr.sq_psn + n);
		CHECK_EQ(attr.rq_psn, s->attr.rq_psn + n);
		meet(s);
	}
	close_and_log(s);
	CHECK(counter(s, "pdcs_opened") > 2);
}

TEST(posting_needs_the_right_state, 1)
{
	CHECK_EQ(try_recv(qp_in(s, IBV_QPT_RC, IBV_QPS_RESET), 0, NO_DATA),
		 EINVAL);
	for (int state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++)
		CHECK_EQ(try_post(qp_in(s, IBV_QPT_RC, state), IBV_WR_SEND),
			 EINVAL);
	expect_no_wc(s->cq);
}

TEST(first_packet_in_rtr_establishes_communication, 2)
{
	struct ibv_qp *qp =
		qp_in(s, IBV_QPT_RC, s->initiator ? IBV_QPS_RTS : IBV_QPS_RTR);

	for (int n = 0; n < 2; n++) {
		if (s->initiator)
			post(qp, IBV_WR_SEND, .id = n);
		else
			post_recv(qp, n, NO_DATA);
		expect_wc(s->cq, n);
	}
	if (!s->initiator)
		expect_event(s, IBV_EVENT_COMM_EST, qp);
	expect_no_event(s);
}

TEST(rights_can_be_withdrawn_in_rts, 2)
{
	struct connection c = new_connection(s, 64);

	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, 64);
	s->attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	CHECK_OK(ibv_modify_qp(c.qp, &s->attr, IBV_QP_ACCESS_FLAGS));
	transfer(s, &c, IBV_WR_RDMA_READ, 0, 64);
	if (s->initiator)
		perform_with(IBV_WC_REM_INV_REQ_ERR, c.qp, IBV_WR_RDMA_WRITE,
			     .local = whole(c.buffer), .remote = c.remote);
}

/* The first send is under way, and stays so until its receive is posted. */
TEST(sqd_finishes_what_has_begun_and_holds_the_rest, 2)
{
	struct ibv_qp *qp = connected_qp(s);

	if (!s->initiator) {
		meet(s);
		post_recv(qp, 1, NO_DATA);
		post_recv(qp, 2, NO_DATA);
		expect_wc(s->cq, 1);
		perform(qp, IBV_WR_RDMA_WRITE);
		expect_no_wc(s->cq);
		meet(s);
		expect_wc(s->cq, 2);
		return;
	}
	post(qp, IBV_WR_SEND, .id = 1);
	settle();
	s->attr.en_sqd_async_notify = 1;
	CHECK_OK(modify(s, qp, IBV_QPS_SQD,
			IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	post(qp, IBV_WR_SEND, .id = 2);
	expect_no_event(s);
	CHECK(query_qp(qp).sq_draining);
	meet(s);

	expect_event(s, IBV_EVENT_SQ_DRAINED, qp);
	expect_wc(s->cq, 1);
	CHECK(!query_qp(qp).sq_draining);
	s->attr.timeout++;
	CHECK_OK(modify(s, qp, IBV_QPS_SQD, IBV_QP_STATE | IBV_QP_TIMEOUT));
	CHECK_EQ(query_qp(qp).timeout, s->attr.timeout);
	meet(s);
	CHECK_OK(set_state(qp, IBV_QPS_RTS));
	expect_wc(s->cq, 2);
}

TEST(sqd_gives_an_event_only_if_asked, 1)
{
	struct ibv_qp *qp = qp_in(s, IBV_QPT_RC, IBV_QPS_SQD);

	expect_no_event(s);
	CHECK_OK(set_state(qp, IBV_QPS_RTS));
	s->attr.en_sqd_async_notify = 1;
	CHECK_OK(modify(s, qp, IBV_QPS_SQD,
			IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	expect_event(s, IBV_EVENT_SQ_DRAINED, qp);
}

static void change_in_sqd(struct side *s, struct ibv_qp *qp, int mask)
{
	CHECK_OK(set_state(qp, IBV_QPS_SQD));
	CHECK_OK(modify(s, qp, IBV_QPS_SQD, IBV_QP_STATE | mask));
	CHECK_OK(set_state(qp, IBV_QPS_RTS));
	meet(s);
}

TEST(path_may_change_in_sqd, 2, .isolated = true, .apart = true)
{
	struct connection c;

	use_address(s, s->initiator ? "::ffff:10.78.0.1" : "::ffff:10.78.0.2");
	c = new_connection(s, 64);
	check_traffic(c.qp, c.buffer, 1);

	use_address(s, s->initiator ? "fd78::1" : "fd78::2");
	introduce(s, c.qp);
	change_in_sqd(s, c.qp, IBV_QP_AV);
	if (s->initiator)
		run_ip("address flush dev " ISOLATED_IF " to 10.78.0.0/24");
	meet(s);
	check_traffic(c.qp, c.buffer, 2);
}

TEST(timeout_may_change_in_sqd, 2, .ours = true, .apart = true, .victim = true,
     .options = "give_up=300")
{
	struct connection c;

	s->attr.timeout = 0;
	c = new_connection(s, 64);
	check_traffic(c.qp, c.buffer, 1);
	s->attr.timeout = 10;
	change_in_sqd(s, c.qp, IBV_QP_TIMEOUT);
	if (s->initiator)
		raise(SIGKILL);
	CHECK(readable(s->sockets[0], patience_ms()));
	perform_with(IBV_WC_RETRY_EXC_ERR, c.qp, IBV_WR_SEND);
}
