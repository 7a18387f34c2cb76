// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Extended CQs, resizing and overrun. */
#include "harness/transfer.h"

#define FIELDS                                          \
	(IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | \
	 IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_SRC_QP)

static struct ibv_cq_ex *new_cq_ex(struct side *s, uint64_t fields,
				   uint32_t flags)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 8,
		.wc_flags = fields,
		.flags = flags,
		.comp_mask = flags ? IBV_CQ_INIT_ATTR_MASK_FLAGS : 0
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(s->context, &attr);

	skip_unless(cq || errno != EOPNOTSUPP, "this kind of CQ");
	return own(s, OWN_CQ, cq);
}

static void start_poll(struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = {};
	int err;

	WAIT_UNTIL((err = ibv_start_poll(cq, &attr)) != ENOENT);
	CHECK_OK(err);
}

TEST(extended_fields, 2)
{
	struct ibv_cq_ex *cq = new_cq_ex(s, FIELDS, 0);
	struct connection c;

	s->init.recv_cq = ibv_cq_ex_to_cq(cq);
	c = new_connection(s, 200);
	CHECK_EQ(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}), ENOENT);
	for (int id = 1; id <= 3; id++)
		post_recv(c.qp, id, slice(c.buffer, 0, 100));
	meet(s);
	perform(c.qp, IBV_WR_SEND, .local = slice(c.buffer, 100, 33));
	perform(c.qp, IBV_WR_RDMA_WRITE_WITH_IMM, .imm = 77,
		.local = slice(c.buffer, 100, 44), .remote = c.remote);
	meet(s);
	CHECK_OK(set_state(c.qp, IBV_QPS_ERR));
	settle();

	start_poll(cq);
	CHECK(cq->wr_id == 1 && cq->status == IBV_WC_SUCCESS);
	CHECK_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	CHECK_EQ(ibv_wc_read_byte_len(cq), 33);
	CHECK_EQ(ibv_wc_read_qp_num(cq), c.qp->qp_num);
	CHECK(!(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM));
	CHECK_OK(ibv_next_poll(cq));
	CHECK(cq->wr_id == 2 && cq->status == IBV_WC_SUCCESS);
	CHECK_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV_RDMA_WITH_IMM);
	CHECK_EQ(ibv_wc_read_byte_len(cq), 44);
	CHECK(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM);
	CHECK_EQ(ibv_wc_read_imm_data(cq), 77);
	ibv_end_poll(cq);

	start_poll(cq);
	CHECK(cq->wr_id == 3 && cq->status == IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	expect_no_wc(s->init.recv_cq);
}

static uint64_t device_clock(struct side *s)
{
	struct ibv_values_ex values = { .comp_mask =
						IBV_VALUES_MASK_RAW_CLOCK };

	CHECK_OK(ibv_query_rt_values_ex(s->context, &values));
	return values.raw_clock.tv_sec * NSEC_PER_SEC +
	       values.raw_clock.tv_nsec;
}

static uint64_t wall_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* A timestamp tells when the request completed, not when it was polled. */
TEST(timestamps, 2)
{
	uint64_t before, after, wall_before, wall_after, stamp;
	struct ibv_cq_ex *cq;
	struct ibv_qp *qp;

	skip_unless(s->device_ex.completion_timestamp_mask, "timestamps");
	CHECK(s->device_ex.hca_core_clock);
	cq = new_cq_ex(s,
		       IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			       IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
		       0);
	s->init.recv_cq = ibv_cq_ex_to_cq(cq);
	qp = connected_qp(s);
	for (int n = 0; n < 3; n++) {
		post_recv(qp, 0, NO_DATA);
		wall_before = wall_clock();
		before = device_clock(s);
		settle();
		meet(s);
		perform(qp, IBV_WR_SEND);
		meet(s);
		settle();
		after = device_clock(s);
		wall_after = wall_clock();

		start_poll(cq);
		stamp = ibv_wc_read_completion_ts(cq);
		CHECK(before < stamp && stamp < after);
		stamp = ibv_wc_read_completion_wallclock_ns(cq);
		CHECK(wall_before < stamp && stamp < wall_after);
		ibv_end_poll(cq);
	}
}

static struct ibv_qp *new_producer(struct side *s, struct ibv_cq *cq)
{
	s->init.send_cq = cq;
	return connected_qp(s);
}

/*
 * The receive, which has another CQ, shows that the WRITEs have been executed.
 */
static void add_entries(struct ibv_qp *qp, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++)
		post(qp, IBV_WR_RDMA_WRITE, .id = id);
	post_recv(qp, 0, NO_DATA);
	post(qp, IBV_WR_SEND, .unsignalled = true);
	expect_wc(qp->recv_cq, 0);
	settle();
}

static void take_entries(struct ibv_cq *cq, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++)
		expect_wc(cq, id);
}

TEST(poll_takes_up_to_the_number_asked, 1)
{
	struct ibv_cq *cq = new_cq(s, 8);
	struct ibv_wc wcs[8];

	add_entries(new_producer(s, cq), 0, 5);
	CHECK_EQ(ibv_poll_cq(cq, 0, wcs), 0);
	CHECK_EQ(ibv_poll_cq(cq, 3, wcs), 3);
	CHECK_EQ(ibv_poll_cq(cq, 5, wcs + 3), 2);
	for (int i = 0; i < 5; i++)
		CHECK_EQ(wcs[i].wr_id, i);
}

/* The entries straddle the end of the ring, whatever its real size. */
TEST(resizing_keeps_entries_in_order, 1)
{
	struct ibv_cq *cq = new_cq(s, 7);
	struct ibv_qp *qp = new_producer(s, cq);
	int size = cq->cqe;

	add_entries(qp, 0, size);
	take_entries(cq, 0, size - 2);
	add_entries(qp, size, size + 5);
	CHECK_EQ(ibv_resize_cq(cq, 2), EINVAL);
	CHECK_EQ(ibv_resize_cq(cq, s->device.max_cqe + 1), EINVAL);
	CHECK_EQ(cq->cqe, size);

	CHECK_OK(ibv_resize_cq(cq, 100));
	CHECK(cq->cqe >= 100);
	add_entries(qp, size + 5, size + 98);
	take_entries(cq, size - 2, size + 95);
	CHECK_OK(ibv_resize_cq(cq, 3));
	take_entries(cq, size + 95, size + 98);
	expect_no_wc(cq);
	expect_no_event(s);
}

TEST(resizing_under_traffic, 2)
{
	struct ibv_qp *qp;

	s->init.send_cq = new_cq(s, 64);
	qp = connected_qp(s);
	for (uint64_t id = 0; id < 1000 + 50; id++) {
		if (id >= 50)
			expect_wc(qp->send_cq, id - 50);
		if (id < 1000)
			post(qp, IBV_WR_RDMA_WRITE, .id = id);
		if (id % 37 == 0)
			CHECK_OK(ibv_resize_cq(qp->send_cq, 64 << id % 3));
	}
}

TEST(overrun_is_reported_and_fails_the_qp, 1)
{
	struct ibv_cq *cq = new_cq(s, 4);
	struct ibv_qp *qp = new_producer(s, cq);

	add_entries(qp, 0, cq->cqe);
	expect_no_event(s);
	post(qp, IBV_WR_RDMA_WRITE);
	expect_event(s, IBV_EVENT_CQ_ERR, cq);
	expect_event(s, IBV_EVENT_QP_FATAL, qp);
	check_state(qp, IBV_QPS_ERR);
	expect_no_event(s);
}

TEST(overrun_may_be_ignored, 1, .ours = true)
{
	struct ibv_qp *qp;

	s->init.send_cq = ibv_cq_ex_to_cq(
		new_cq_ex(s, 0, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN));
	qp = connected_qp(s);
	add_entries(qp, 0, qp->send_cq->cqe + 4);
	expect_no_event(s);
	check_state(qp, IBV_QPS_RTS);
}

/* Its own entries may stay or go. Those of other QPs stay, in order. */
TEST(destroying_a_qp_keeps_the_entries_of_others, 1)
{
	struct ibv_cq *cq = new_cq(s, 8);
	struct ibv_qp *stays = new_producer(s, cq), *goes = new_producer(s, cq);
	uint64_t next = 0;

	for (uint64_t id = 0; id < 3; id++) {
		add_entries(goes, 100, 101);
		add_entries(stays, id, id + 1);
	}
	CHECK_OK(destroy(s, goes));
	while (next < 3) {
		struct ibv_wc wc = next_wc(cq);

		if (wc.wr_id != 100)
			CHECK_EQ(wc.wr_id, next++);
	}
}
