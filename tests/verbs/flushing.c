// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What becomes of posted work when a QP fails, is reset or is destroyed. */
#include <pthread.h>

#include "harness/transfer.h"

#define REQUESTS 100

TEST(err_flushes_both_queues_in_order, 2)
{
	struct ibv_qp *qp;

	s->init.recv_cq = new_cq(s, REQUESTS);
	qp = connected_qp(s);
	if (!s->initiator)
		return;
	for (int id = 0; id < REQUESTS; id++) {
		if (id == REQUESTS / 2)
			CHECK_OK(set_state(qp, IBV_QPS_ERR));
		post(qp, IBV_WR_SEND, .id = id, .unsignalled = id % 2);
		post_recv(qp, id, NO_DATA);
	}
	for (int id = 0; id < REQUESTS; id++) {
		CHECK_EQ(expect_flushed(qp->send_cq, id).qp_num, qp->qp_num);
		CHECK_EQ(expect_flushed(qp->recv_cq, id).qp_num, qp->qp_num);
	}
	expect_no_wc(qp->send_cq);
	expect_no_event(s);
}

TEST(err_flushes_receives_posted_in_init, 1)
{
	struct ibv_qp *qp = new_qp(s);

	raise_qp(s, qp, IBV_QPS_INIT);
	post_recv(qp, 1, NO_DATA);
	CHECK_OK(set_state(qp, IBV_QPS_ERR));
	expect_flushed(s->cq, 1);
}

TEST(reset_discards_work_in_silence, 2)
{
	struct connection c = new_connection(s, 64);

	for (uint32_t n = 0; s->initiator && n < s->init.cap.max_send_wr; n++) {
		post(c.qp, IBV_WR_SEND, .id = 100);
		post_recv(c.qp, 100, NO_DATA);
	}
	meet(s);
	CHECK_OK(set_state(c.qp, IBV_QPS_RESET));
	expect_no_wc(s->cq);
	s->attr.sq_psn += 5000;
	connect_qp(s, c.qp);
	check_traffic(c.qp, c.buffer, 1);
	expect_no_wc(s->cq);
}

/* After its flush, a request must leave its memory alone. */
TEST(flushed_read_writes_no_more, 2)
{
	struct connection c = new_connection(s, 8 * MIB);
	enum ibv_wc_status status;

	if (!s->initiator) {
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		meet(s);
		return;
	}
	meet(s);
	post(c.qp, IBV_WR_RDMA_READ, .local = whole(c.buffer),
	     .remote = c.remote);
	WAIT_UNTIL(__atomic_load_n(c.buffer->data, __ATOMIC_ACQUIRE) != BLANK);
	CHECK_OK(set_state(c.qp, IBV_QPS_ERR));
	status = next_wc(s->cq).status;
	CHECK(status == IBV_WC_WR_FLUSH_ERR || status == IBV_WC_SUCCESS);
	memset(c.buffer->data, BLANK, c.buffer->len);
	settle();
	check_untouched(c.buffer);
}

TEST(destroying_a_busy_qp_spares_the_rest, 2)
{
	struct connection other = new_connection(s, 64 * KIB);

	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++) {
		struct connection c;

		s->init.send_cq = s->init.recv_cq = new_cq(s, 64);
		c = new_connection(s, 256 * KIB);
		for (int n = 0; n < 8; n++) {
			post_recv(c.qp, n, whole(c.buffer));
			post(c.qp, opcode, .local = whole(c.buffer),
			     .remote = c.remote);
		}
		meet(s);
		CHECK_OK(destroy(s, c.qp));
		CHECK_OK(destroy(s, c.buffer->mr));
		CHECK_OK(destroy(s, c.buffer));
		check_traffic(other.qp, other.buffer, opcode);
	}
}

static void *fail_qp(void *qp)
{
	CHECK_OK(set_state(qp, IBV_QPS_ERR));
	return NULL;
}

/* Some succeed and the rest are flushed, but none is lost on the way. */
TEST(requests_posted_while_the_qp_fails, 2)
{
	s->init.recv_cq = new_cq(s, REQUESTS);
	for (int round = 0; round < 30; round++) {
		struct ibv_qp *qp = connected_qp(s);
		bool flushing = false;
		pthread_t thread;

		if (!s->initiator)
			continue;
		note("round %d", round);
		for (int id = 0; id < REQUESTS; id++) {
			if (id == round)
				CHECK_OK(pthread_create(&thread, NULL, fail_qp,
							qp));
			post(qp, IBV_WR_RDMA_WRITE, .id = id);
			post_recv(qp, id, NO_DATA);
		}
		for (int id = 0; id < REQUESTS; id++) {
			struct ibv_wc wc = next_wc(s->cq);

			flushing |= wc.status != IBV_WC_SUCCESS;
			CHECK_EQ(wc.wr_id, id);
			CHECK_EQ(wc.status, flushing ? IBV_WC_WR_FLUSH_ERR :
						       IBV_WC_SUCCESS);
			expect_flushed(qp->recv_cq, id);
		}
		CHECK_OK(pthread_join(thread, NULL));
		post_recv(qp, REQUESTS, NO_DATA);
		expect_flushed(qp->recv_cq, REQUESTS);
	}
}
