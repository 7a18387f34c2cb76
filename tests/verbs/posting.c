// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Scatter and gather, inline data, unsignalled requests, and lists. */
#include "harness/transfer.h"

#define SGES 16
#define SLOT (8 * KIB)
#define TOTAL 20000

/*
 * The two sides cut TOTAL bytes differently, and lay the pieces out backwards.
 */
static void make_list(struct side *s, struct ibv_sge *list,
		      struct buffer **buffers)
{
	static const uint32_t lengths[SGES - 1] = { 1,	  4095, 7,    0,   1024,
						    4097, 3,	256,  255, 1,
						    1,	  2048, 5000, 63,  64 };
	uint32_t left = TOTAL;

	for (int i = 0; i < SGES; i++) {
		uint32_t len = i == SGES - 1 ?
				       left :
				       lengths[(i + 4 * s->index) % (SGES - 1)];

		list[i] = slice(buffers[i % 2], (SGES - 1 - i) * SLOT + i, len);
		left -= len;
	}
}

static void fill_list(const struct ibv_sge *list, uint64_t position)
{
	for (int i = 0; i < SGES; position += list[i++].length)
		fill((uint8_t *)list[i].addr, list[i].length, position);
}

static void check_list(const struct ibv_sge *list, struct buffer **buffers,
		       uint64_t position)
{
	for (int i = 0; i < SGES; position += list[i++].length) {
		check_pattern((uint8_t *)list[i].addr, list[i].length,
			      position);
		memset((uint8_t *)list[i].addr, BLANK, list[i].length);
	}
	check_untouched(buffers[0]);
	check_untouched(buffers[1]);
}

TEST(many_sges_in_two_regions, 2)
{
	struct buffer *buffers[] = { new_buffer(s, SGES * SLOT),
				     new_buffer(s, SGES * SLOT) };
	struct ibv_sge list[SGES];
	struct ibv_recv_wr *bad, recv = { .sg_list = list, .num_sge = SGES };
	struct connection c;

	skip_unless(s->device.max_sge >= SGES, "16 SGEs");
	s->init.cap.max_send_sge = s->init.cap.max_recv_sge = SGES;
	c = new_connection(s, TOTAL + 1);
	make_list(s, list, buffers);
	if (s->initiator) {
		fill_list(list, MESSAGE(1));
		perform(c.qp, IBV_WR_RDMA_WRITE, .list = list, .num_sge = SGES,
			.remote = c.remote);
		perform(c.qp, IBV_WR_SEND, .list = list, .num_sge = SGES);
		check_list(list, buffers, MESSAGE(1));
		perform(c.qp, IBV_WR_RDMA_READ, .list = list, .num_sge = SGES,
			.remote = c.remote);
	} else {
		CHECK_OK(ibv_post_recv(c.qp, &recv, &bad));
		CHECK_EQ(expect_wc(s->cq, 0).byte_len, TOTAL);
	}
	meet(s);
	check_list(list, buffers, MESSAGE(1));
	check_only(c.buffer, 0, s->initiator ? 0 : TOTAL, MESSAGE(1));
}

/* The receives come late, so the data must have been copied when posted. */
TEST(inline_data_needs_no_key_and_is_copied, 2)
{
	static const uint32_t lengths[] = { 1,	 15,  16,  17,	64,
					    255, 256, 257, 511, 512 };
	uint8_t data[512];
	struct connection c;

	s->init.cap.max_inline_data = sizeof(data);
	s->attr.path_mtu = IBV_MTU_256;
	c = new_connection(s, 2 * KIB);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		uint32_t len = lengths[i], head = (len + 1) / 2;
		struct ibv_sge list[] = { { (uintptr_t)data, head, 0xbad },
					  { (uintptr_t)data + head, len - head,
					    0 } };

		note("%u bytes", len);
		if (s->initiator) {
			fill(data, len, MESSAGE(len));
			post(c.qp, IBV_WR_SEND, .flags = IBV_SEND_INLINE,
			     .unsignalled = true,
			     .local = { (uintptr_t)data, len, 0xbad });
			post(c.qp, IBV_WR_RDMA_WRITE, .id = i,
			     .flags = IBV_SEND_INLINE, .list = list,
			     .num_sge = 2, .remote = beyond(c.remote, len));
			memset(data, 0, sizeof(data));
			meet(s);
			expect_wc(s->cq, i);
			meet(s);
		} else {
			meet(s);
			post_recv(c.qp, i, whole(c.buffer));
			CHECK_EQ(expect_wc(s->cq, i).byte_len, len);
			meet(s);
			check_pattern(c.buffer->data + len, len, MESSAGE(len));
			memset(c.buffer->data + len, BLANK, len);
			check_only(c.buffer, 0, len, MESSAGE(len));
		}
	}
}

/* Many times round the send queue, with one completion for each turn. */
TEST(unsignalled_requests_complete_silently, 2)
{
	struct connection c = new_connection(s, 1024 * 8);
	uint32_t depth = s->init.cap.max_send_wr;

	if (s->initiator) {
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		for (size_t i = 0; i < c.buffer->len / 8; i++) {
			bool last = (i + 1) % depth == 0;

			post(c.qp, IBV_WR_RDMA_WRITE, .id = i,
			     .unsignalled = !last,
			     .local = slice(c.buffer, 8 * i, 8),
			     .remote = beyond(c.remote, 8 * i));
			if (last)
				expect_wc(s->cq, i);
		}
	}
	meet(s);
	expect_no_wc(s->cq);
	check_pattern(c.buffer->data, c.buffer->len, MESSAGE(1));
}

TEST(sq_sig_all_signals_everything, 2)
{
	struct connection c;

	s->init.sq_sig_all = 1;
	c = new_connection(s, 8);
	for (uint64_t id = 0; id < 3; id++)
		post(c.qp, IBV_WR_RDMA_READ, .id = id, .unsignalled = true,
		     .local = whole(c.buffer), .remote = c.remote);
	for (uint64_t id = 0; id < 3; id++)
		expect_wc(s->cq, id);
}

TEST(list_stops_at_the_first_bad_request, 2)
{
	struct ibv_sge too_many[64] = {};
	struct ibv_send_wr *bad_send, sends[3];
	struct ibv_recv_wr *bad_recv, recvs[3];
	struct ibv_qp *qp;

	s->init.recv_cq = new_cq(s, 8);
	qp = connected_qp(s);
	for (int i = 0; i < 3; i++) {
		int num_sge = i == 1 ? ARRAY_SIZE(too_many) : 0;

		recvs[i] =
			(struct ibv_recv_wr){ i, i < 2 ? &recvs[i + 1] : NULL,
					      too_many, num_sge };
		sends[i] = (struct ibv_send_wr){
			.wr_id = i,
			.next = i < 2 ? &sends[i + 1] : NULL,
			.sg_list = too_many,
			.num_sge = num_sge,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
		};
	}
	CHECK(ibv_post_recv(qp, recvs, &bad_recv) > 0 && bad_recv == &recvs[1]);
	CHECK(ibv_post_send(qp, sends, &bad_send) > 0 && bad_send == &sends[1]);
	expect_wc(qp->send_cq, 0);
	expect_wc(qp->recv_cq, 0);
	meet(s);
	CHECK_OK(set_state(qp, IBV_QPS_ERR));
	expect_no_wc(qp->send_cq);
	expect_no_wc(qp->recv_cq);
}

static void add_write(struct ibv_qp_ex *qp, const struct connection *c,
		      size_t offset)
{
	qp->wr_id = offset;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, c->remote.rkey, c->remote.addr + offset);
	ibv_wr_set_sge(qp, c->buffer->mr->lkey,
		       (uintptr_t)c->buffer->data + offset, 8);
}

TEST(batch_is_posted_whole_or_not_at_all, 2)
{
	uint8_t too_long[4096] = {};
	struct ibv_qp_ex *qp;
	struct connection c;

	s->init.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	c = new_connection(s, 64);
	qp = ibv_qp_to_qp_ex(c.qp);
	if (s->initiator) {
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		ibv_wr_start(qp);
		add_write(qp, &c, 16);
		settle();
		ibv_wr_abort(qp);

		ibv_wr_start(qp);
		add_write(qp, &c, 24);
		ibv_wr_rdma_write(qp, c.remote.rkey, c.remote.addr);
		ibv_wr_set_inline_data(qp, too_long, sizeof(too_long));
		CHECK(ibv_wr_complete(qp) > 0);

		ibv_wr_start(qp);
		add_write(qp, &c, 0);
		add_write(qp, &c, 8);
		CHECK_OK(ibv_wr_complete(qp));
		expect_wc(s->cq, 0);
		expect_wc(s->cq, 8);
		expect_no_wc(s->cq);
	}
	meet(s);
	if (!s->initiator)
		check_only(c.buffer, 0, 16, MESSAGE(1));
}

TEST(empty_access_needs_no_key, 2)
{
	struct ibv_qp *qp = connected_qp(s);

	perform(qp, IBV_WR_RDMA_WRITE);
	perform(qp, IBV_WR_RDMA_READ);
}
