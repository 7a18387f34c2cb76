// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each advertised limit can be reached, and one more is refused. */
#include <signal.h>

#include "harness/transfer.h"

TEST(what_we_advertise, 1, .ours = true)
{
	CHECK_EQ(s->device.max_qp, 16384);
	CHECK_EQ(s->device.max_qp_wr, 32768);
	CHECK_EQ(s->device.max_srq_wr, 32768);
	CHECK_EQ(s->device.max_sge, 16);
	CHECK_EQ(s->device.max_cqe, 1048576);
	CHECK_EQ(s->device.max_mr, 1048576);
}

static void check_cap(struct side *s, uint32_t *cap, uint32_t limit)
{
	*cap = limit + 1;
	CHECK(!ibv_create_qp_ex(s->context, &s->init) && errno == EINVAL);
	*cap = limit;
}

TEST(largest_qp, 1, .ours = true)
{
	struct ibv_qp_cap *cap = &s->init.cap;
	struct ibv_sge list[17] = {};
	uint8_t data[513] = {};
	struct ibv_qp *qp;

	AT(check_cap(s, &cap->max_send_wr, s->device.max_qp_wr));
	AT(check_cap(s, &cap->max_recv_wr, s->device.max_qp_wr));
	AT(check_cap(s, &cap->max_send_sge, s->device.max_sge));
	AT(check_cap(s, &cap->max_recv_sge, s->device.max_sge));
	AT(check_cap(s, &cap->max_inline_data, 512));
	qp = connected_qp(s);
	CHECK(try_post(qp, IBV_WR_SEND, .list = list, .num_sge = 17) > 0);
	CHECK(try_post(qp, IBV_WR_SEND, .flags = IBV_SEND_INLINE,
		       .local = { (uintptr_t)data, 513, 0 }) > 0);
	check_traffic(qp, new_buffer(s, 64), 1);
}

TEST(largest_srq, 1)
{
	struct ibv_srq_init_attr init = { .attr = { s->device.max_srq_wr + 1, 1,
						    0 } };

	CHECK(!ibv_create_srq(s->pd, &init) && errno == EINVAL);
	init.attr = (struct ibv_srq_attr){ 1, s->device.max_srq_sge + 1, 0 };
	CHECK(!ibv_create_srq(s->pd, &init) && errno == EINVAL);
	init.attr.max_sge--;
	own(s, OWN_SRQ, ibv_create_srq(s->pd, &init));
}

/*
 * The target is not ready until both queues are full, so nothing leaves them.
 */
TEST(full_queues, 2, .ours = true)
{
	size_t depth = s->device.max_qp_wr;
	struct buffer *buffer = new_buffer(s, 8 * depth);
	struct ibv_qp *qp;

	s->init.cap.max_send_wr = s->init.cap.max_recv_wr = depth;
	s->init.send_cq = s->init.recv_cq = new_cq(s, depth);
	s->attr.timeout = 20;
	qp = new_qp(s);
	introduce(s, qp);
	raise_qp(s, qp, s->initiator ? IBV_QPS_RTS : IBV_QPS_INIT);
	if (s->initiator)
		fill(buffer->data, buffer->len, MESSAGE(1));
	for (size_t n = 0; n <= depth; n++) {
		struct ibv_sge sge = slice(buffer, n % depth * 8, 8);

		CHECK_EQ(s->initiator ? try_post(qp, IBV_WR_SEND, .id = n,
						 .local = sge) :
					try_recv(qp, n, sge),
			 n < depth ? 0 : ENOMEM);
	}
	meet(s);
	raise_qp(s, qp, IBV_QPS_RTS);
	for (size_t n = 0; n < depth; n++)
		expect_wc(qp->send_cq, n);
	check_pattern(buffer->data, buffer->len, MESSAGE(1));
}

/* A QP in ERR turns each receive into a completion. */
TEST(full_cq, 1, .ours = true)
{
	int entries = s->device.max_cqe;
	struct ibv_qp *qp;

	CHECK(!ibv_create_cq(s->context, entries + 1, NULL, NULL, 0) &&
	      errno == EINVAL);
	s->init.send_cq = new_cq(s, entries);
	s->init.recv_cq = s->init.send_cq;
	qp = connected_qp(s);
	CHECK_OK(set_state(qp, IBV_QPS_ERR));
	for (int id = 0; id < entries; id++) {
		int err = try_recv(qp, id, NO_DATA);

		/* A slot may stay taken until its completion is polled. */
		if (err == ENOMEM) {
			s->init.cap.max_recv_wr =
				min_u32(s->device.max_qp_wr, entries);
			qp = connected_qp(s);
			CHECK_OK(set_state(qp, IBV_QPS_ERR));
			err = try_recv(qp, id, NO_DATA);
		}
		CHECK_OK(err);
	}
	expect_no_event(s);
	for (int id = 0; id < entries; id++)
		expect_flushed(qp->recv_cq, id);
}

/*
 * The target pauses, so all time out at once. Their resends must not swamp it.
 */
TEST(every_qp_carries_a_message, 2, .ours = true, .apart = true)
{
	size_t count = s->device.max_qp;
	struct ibv_qp **qps = calloc(count, sizeof(void *));
	struct buffer *buffer = new_buffer(s, 8 * count);
	struct remote remote = share(s, buffer);
	pid_t peer = (pid_t)swap(s, getpid());

	CHECK(qps);
	s->init.cap = (struct ibv_qp_cap){ 1, 1, 1, 1, 0 };
	s->init.send_cq = new_cq(s, count);
	for (size_t n = 0; n < count; n++) {
		qps[n] = new_qp(s);
		introduce(s, qps[n]);
		raise_qp(s, qps[n], IBV_QPS_RTS);
	}
	CHECK(!ibv_create_qp_ex(s->context, &s->init) && errno == ENOMEM);
	meet(s);

	if (s->initiator) {
		fill(buffer->data, buffer->len, MESSAGE(1));
		CHECK_OK(kill(peer, SIGSTOP));
		for (size_t n = 0; n < count; n++)
			post(qps[n], IBV_WR_RDMA_WRITE,
			     .local = slice(buffer, 8 * n, 8),
			     .remote = beyond(remote, 8 * n));
		usleep(300000);
		CHECK_OK(kill(peer, SIGCONT));
		for (size_t n = 0; n < count; n++)
			expect_wc(s->init.send_cq, 0);
	}
	meet(s);
	check_pattern(buffer->data, buffer->len, MESSAGE(1));

	CHECK_OK(destroy(s, qps[count / 2]));
	s->init.send_cq = s->cq;
	check_traffic(connected_qp(s), buffer, 2);
	free(qps);
}

TEST(every_region_has_its_own_key, 1, .ours = true)
{
	size_t count = s->device.max_mr - 1;
	struct ibv_mr **mrs = calloc(count, sizeof(void *));
	struct buffer *target = new_unregistered(s, count),
		      *source = new_buffer(s, count);
	struct ibv_qp *qp = connected_qp(s);

	CHECK(mrs);
	for (size_t n = 0; n < count; n++) {
		mrs[n] = ibv_reg_mr(s->pd, target->data + n, 1, FULL_ACCESS);
		CHECK(mrs[n]);
	}
	CHECK(!ibv_reg_mr(s->pd, target->data, 1, 0) && errno == ENOMEM);

	fill(source->data, count, MESSAGE(1));
	for (size_t n = 0; n < count; n += 1021) {
		perform(qp, IBV_WR_RDMA_WRITE, .local = slice(source, n, 1),
			.remote = { (uintptr_t)mrs[n]->addr, mrs[n]->rkey });
		check_pattern(target->data + n, 1, MESSAGE(1) + n);
		target->data[n] = BLANK;
	}
	check_untouched(target);
	for (size_t n = 0; n < count; n++)
		CHECK_OK(ibv_dereg_mr(mrs[n]));
	free(mrs);
}

static void *make(struct side *s, enum kind kind)
{
	switch (kind) {
	case OWN_PD:
		return ibv_alloc_pd(s->context);
	case OWN_CQ:
		return ibv_create_cq(s->context, 1, NULL, NULL, 0);
	case OWN_SRQ:
		return ibv_create_srq(s->pd, &(struct ibv_srq_init_attr){
						     .attr = { 1, 1, 0 } });
	case OWN_AH:
		return ibv_create_ah(s->pd, &s->attr.ah_attr);
	default:
		return ibv_alloc_mw(s->pd, IBV_MW_TYPE_1);
	}
}

static void exhaust(struct side *s, enum kind kind, int count)
{
	void *last = NULL;

	for (int n = 0; n < count; n++)
		last = own(s, kind, make(s, kind));
	note("kind %d", kind);
	CHECK(!make(s, kind) && errno == ENOMEM);
	CHECK_OK(destroy(s, last));
	own(s, kind, make(s, kind));
}

/* A side starts with one PD and one CQ. */
TEST(every_other_object, 1, .ours = true)
{
	introduce(s, new_qp(s));
	exhaust(s, OWN_PD, s->device.max_pd - 1);
	exhaust(s, OWN_CQ, s->device.max_cq - 1);
	exhaust(s, OWN_SRQ, s->device.max_srq);
	exhaust(s, OWN_AH, s->device.max_ah);
	exhaust(s, OWN_MW, s->device.max_mw);
}

TEST(most_reads_in_flight, 2)
{
	size_t count = s->device.max_qp_rd_atom, len = 5000;
	struct connection c;

	s->attr.max_rd_atomic = s->attr.max_dest_rd_atomic = count;
	s->init.cap.max_send_wr = 2 * count;
	c = new_connection(s, 2 * count * len);
	if (!s->initiator)
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
	meet(s);
	for (size_t n = 0; s->initiator && n < 2 * count; n++)
		post(c.qp, IBV_WR_RDMA_READ, .unsignalled = n < 2 * count - 1,
		     .local = slice(c.buffer, n * len, len),
		     .remote = beyond(c.remote, n * len));
	if (s->initiator)
		expect_wc(s->cq, 0);
	check_pattern(c.buffer->data, c.buffer->len, MESSAGE(1));
}

/* The packets of a message, but for its last, are placed as they come. */
TEST(data_is_not_said_to_land_in_order, 1, .ours = true)
{
	struct ibv_qp *qp = connected_qp(s);

	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++)
		CHECK_EQ(ibv_query_qp_data_in_order(qp, opcode, 0), 0);
}
