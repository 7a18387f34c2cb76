// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UC: as RC, but no remote cause fails a send. */
#include "harness/transfer.h"

static struct connection new_uc(struct side *s, size_t len)
{
	s->init.qp_type = IBV_QPT_UC;
	return new_connection(s, len);
}

TEST(sends_and_writes, 2)
{
	size_t mtu = mtu_bytes(s->attr.path_mtu);
	const size_t lengths[] = { 0, 1, mtu, mtu + 1, 9 * mtu + 5 };
	struct connection c = new_uc(s, 10 * mtu);

	for (int opcode = IBV_WR_RDMA_WRITE; opcode < IBV_WR_RDMA_READ;
	     opcode++)
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
			transfer(s, &c, opcode, i, lengths[i]);
}

TEST(reads_and_atomics_are_refused, 2)
{
	struct connection c = new_uc(s, 8);

	for (int opcode = IBV_WR_RDMA_READ;
	     opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD; opcode++)
		CHECK(try_post(c.qp, opcode, .local = whole(c.buffer),
			       .remote = c.remote) > 0);
	transfer(s, &c, IBV_WR_SEND, 0, 8);
}

/* Returns once the target has seen all that the initiator sent before. */
static void drain(struct side *s, struct ibv_qp *qp)
{
	struct buffer *flag = new_buffer(s, 1);
	struct remote remote = share(s, flag);

	if (s->initiator) {
		flag->data[0] = 0;
		perform(qp, IBV_WR_RDMA_WRITE, .local = whole(flag),
			.remote = remote);
	}
	WAIT_UNTIL(!__atomic_load_n(flag->data, __ATOMIC_ACQUIRE));
}

TEST(message_with_no_receive_is_dropped, 2)
{
	struct connection c = new_uc(s, 20 * KIB);

	if (s->initiator) {
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		perform(c.qp, IBV_WR_SEND, .local = slice(c.buffer, 0, 8));
		perform(c.qp, IBV_WR_SEND_WITH_IMM, .local = whole(c.buffer));
		check_only(c.buffer, 0, c.buffer->len, MESSAGE(1));
	}
	drain(s, c.qp);
	transfer(s, &c, IBV_WR_SEND, 0, 10 * KIB);
}

TEST(write_to_a_bad_key_is_dropped, 2)
{
	struct connection c = new_uc(s, 20 * KIB);

	if (s->initiator) {
		fill(c.buffer->data, c.buffer->len, MESSAGE(1));
		perform(c.qp, IBV_WR_RDMA_WRITE, .local = whole(c.buffer),
			.remote = beyond(c.remote, 1));
		check_only(c.buffer, 0, c.buffer->len, MESSAGE(1));
	}
	drain(s, c.qp);
	check_untouched(c.buffer);
	check_state(c.qp, IBV_QPS_RTS);
	transfer(s, &c, IBV_WR_SEND, 0, 10 * KIB);
}

TEST(short_receive_fails_only_the_receiver, 2)
{
	struct connection c = new_uc(s, 200);

	if (!s->initiator)
		post_recv(c.qp, 1, slice(c.buffer, 0, 199));
	meet(s);
	if (s->initiator) {
		fill(c.buffer->data, 200, MESSAGE(1));
		perform(c.qp, IBV_WR_SEND, .local = whole(c.buffer));
		check_state(c.qp, IBV_QPS_RTS);
	} else {
		expect_status(s->cq, 1, IBV_WC_LOC_LEN_ERR);
		check_blank(c.buffer->data + 199, 1);
	}
}

TEST(sends_to_a_peer_that_is_gone_succeed, 2, .options = "give_up=200")
{
	struct connection c = new_uc(s, 20 * KIB);

	if (!s->initiator)
		CHECK_OK(destroy(s, c.qp));
	meet(s);
	if (!s->initiator)
		return;
	for (int n = 0; n < 2; n++)
		perform(c.qp, IBV_WR_SEND, .local = whole(c.buffer));
	check_state(c.qp, IBV_QPS_RTS);
}

TEST(local_error_stops_only_the_send_queue, 2)
{
	struct connection c = new_uc(s, 64);
	struct ibv_sge too_long = slice(c.buffer, 0, 65);

	if (!s->initiator) {
		perform_with(IBV_WC_LOC_PROT_ERR, c.qp, IBV_WR_SEND,
			     .local = too_long);
		check_state(c.qp, IBV_QPS_SQE);
		perform_with(IBV_WC_WR_FLUSH_ERR, c.qp, IBV_WR_SEND);
	}
	transfer(s, &c, IBV_WR_SEND, 0, 64);
	if (!s->initiator)
		CHECK_OK(set_state(c.qp, IBV_QPS_RTS));
	s->initiator = !s->initiator;
	transfer(s, &c, IBV_WR_SEND, 0, 64);
}

TEST(bad_key_to_invalidate_fails_only_the_receiver, 2, .ours = true)
{
	struct connection c;

	s->init.qp_type = IBV_QPT_UC;
	c = new_connection(s, 64);
	post_recv(c.qp, 1, NO_DATA);
	meet(s);
	if (s->initiator)
		perform(c.qp, IBV_WR_SEND_WITH_INV, .key = c.remote.rkey);
	else
		expect_status(s->cq, 1, IBV_WC_MW_BIND_ERR);
	check_state(c.qp, s->initiator ? IBV_QPS_RTS : IBV_QPS_ERR);
}
