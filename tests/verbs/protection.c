// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A remote access needs the key, the PD, the bounds and the right. */
#include "harness/transfer.h"

#define LEN (16 * KIB)

static const struct access {
	enum ibv_wr_opcode opcode;
	unsigned int right;
	uint32_t len;
} accesses[] = {
	{ IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, 8 },
	{ IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, LEN },
	{ IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, 8 },
	{ IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, LEN },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC, 8 },
	{ IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC, 8 },
};

/* Given a region of LEN bytes, returns a place that @access may not reach. */
typedef struct remote spoiler(struct side *s, struct buffer *region,
			      const struct access *access);

static struct remote start_of(const struct ibv_mr *mr)
{
	return (struct remote){ (uintptr_t)mr->addr, mr->rkey };
}

/* Both sides hold patterns of their own, so a byte moved either way shows. */
static void all_are_refused(struct side *s, spoiler *spoil)
{
	for (const struct access *a = accesses;
	     a < accesses + ARRAY_SIZE(accesses); a++) {
		struct buffer *local = new_buffer(s, LEN),
			      *region = new_buffer(s, LEN);
		struct remote remote = spoil(s, region, a);
		struct ibv_qp *qp = connected_qp(s);
		uint64_t first_word;

		note("opcode %d, %u bytes", a->opcode, a->len);
		fill(local->data, LEN, MESSAGE(1));
		fill(region->data, LEN, MESSAGE(2));
		memcpy(&first_word, region->data, sizeof(first_word));
		remote = swap_remote(s, remote.addr, remote.rkey);
		expect_refusal(
			s, qp, a->opcode, .local = slice(local, 0, a->len),
			.remote = remote, .operand = 2, .compare = first_word);
		check_pattern(local->data, LEN, MESSAGE(1));
		check_pattern(region->data, LEN, MESSAGE(2));
	}
}

#define REFUSED(name)                                            \
	static spoiler spoil_##name;                             \
	TEST(name, 2)                                            \
	{                                                        \
		all_are_refused(s, spoil_##name);                \
	}                                                        \
	static struct remote spoil_##name(struct side *s,        \
					  struct buffer *region, \
					  const struct access *access)

REFUSED(wrong_key_byte)
{
	return (struct remote){ (uintptr_t)region->data,
				ibv_inc_rkey(region->mr->rkey) };
}

REFUSED(zero_key)
{
	return (struct remote){ (uintptr_t)region->data, 0 };
}

REFUSED(all_ones_key)
{
	return (struct remote){ (uintptr_t)region->data, UINT32_MAX };
}

REFUSED(key_of_another_region)
{
	return (struct remote){ (uintptr_t)region->data,
				new_buffer(s, LEN)->mr->rkey };
}

REFUSED(key_of_an_earlier_registration)
{
	struct remote stale = start_of(region->mr);

	CHECK_OK(destroy(s, region->mr));
	region->mr = own(s, OWN_MR,
			 ibv_reg_mr(s->pd, region->data, LEN, FULL_ACCESS));
	return stale;
}

REFUSED(region_in_another_pd)
{
	struct ibv_pd *pd = own(s, OWN_PD, ibv_alloc_pd(s->context));

	return start_of(
		own(s, OWN_MR, ibv_reg_mr(pd, region->data, LEN, FULL_ACCESS)));
}

REFUSED(region_without_the_right)
{
	return start_of(own(s, OWN_MR,
			    ibv_reg_mr(s->pd, region->data, LEN,
				       FULL_ACCESS & ~access->right)));
}

REFUSED(one_byte_before_the_start)
{
	struct ibv_mr *mr =
		own(s, OWN_MR,
		    ibv_reg_mr(s->pd, region->data + 1, LEN - 1, FULL_ACCESS));

	return (struct remote){ (uintptr_t)region->data, mr->rkey };
}

/* Of a long WRITE, even the packets that lie inside must not land. */
REFUSED(one_byte_past_the_end)
{
	struct ibv_mr *mr =
		own(s, OWN_MR,
		    ibv_reg_mr(s->pd, region->data, LEN - 1, FULL_ACCESS));

	return beyond(start_of(mr), LEN - access->len);
}

REFUSED(end_that_wraps_to_zero)
{
	return (struct remote){ -(uint64_t)access->len, region->mr->rkey };
}

REFUSED(offset_that_wraps_32_bits)
{
	return beyond(start_of(region->mr), UINT64_C(1) << 32);
}

TEST(qp_without_the_right, 2)
{
	for (const struct access *a = accesses;
	     a < accesses + ARRAY_SIZE(accesses); a++) {
		struct connection c;

		note("opcode %d, %u bytes", a->opcode, a->len);
		s->attr.qp_access_flags = REMOTE_ACCESS & ~a->right;
		c = new_connection(s, LEN);
		fill(c.buffer->data, LEN, MESSAGE(s->index));
		meet(s);
		if (s->initiator)
			perform_with(IBV_WC_REM_INV_REQ_ERR, c.qp, a->opcode,
				     .operand = 2,
				     .local = slice(c.buffer, 0, a->len),
				     .remote = c.remote);
		WAIT_UNTIL(query_qp(c.qp).qp_state == IBV_QPS_ERR);
		check_pattern(c.buffer->data, LEN, MESSAGE(s->index));
	}
}

TEST(target_hears_of_each_refusal, 2)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(accesses); i++) {
		const struct access *a = &accesses[i / 2];
		bool by_qp = i % 2;
		struct connection c;

		note("opcode %d, %u bytes, by the QP %d", a->opcode, a->len,
		     by_qp);
		s->attr.qp_access_flags = by_qp ? 0 : REMOTE_ACCESS;
		c = new_connection(s, LEN);
		if (s->initiator) {
			post(c.qp, a->opcode,
			     .local = slice(c.buffer, 0, a->len),
			     .remote = beyond(c.remote, by_qp ? 0 : LEN));
			CHECK(next_wc(s->cq).status != IBV_WC_SUCCESS);
		} else {
			expect_event(s,
				     by_qp ? IBV_EVENT_QP_REQ_ERR :
					     IBV_EVENT_QP_ACCESS_ERR,
				     c.qp);
		}
	}
	expect_no_event(s);
}

TEST(one_right_is_enough, 2)
{
	for (const struct access *a = accesses;
	     a < accesses + ARRAY_SIZE(accesses); a++) {
		bool reads = a->opcode == IBV_WR_RDMA_READ;
		struct buffer *region = new_region(
			s, LEN,
			a->right | (reads ? 0 : IBV_ACCESS_LOCAL_WRITE));
		struct remote remote = share(s, region);
		struct buffer *local =
			new_region(s, LEN,
				   a->opcode == IBV_WR_RDMA_WRITE ?
					   0 :
					   IBV_ACCESS_LOCAL_WRITE);
		struct ibv_qp *qp;

		s->attr.qp_access_flags = a->right;
		qp = connected_qp(s);
		perform(qp, a->opcode, .local = slice(local, 0, a->len),
			.remote = beyond(remote, LEN - a->len));
	}
}

TEST(nothing_after_a_refusal_is_executed, 2)
{
	struct connection c = new_connection(s, 64);

	if (s->initiator) {
		fill(c.buffer->data, 64, MESSAGE(1));
		for (int id = 0; id < 4; id++)
			post(c.qp, IBV_WR_RDMA_WRITE, .id = id,
			     .unsignalled = id > 0,
			     .local = slice(c.buffer, 8 * id, 8),
			     .remote = beyond(c.remote, id == 1 ? 64 : 8 * id));
		expect_wc(s->cq, 0);
		expect_status(s->cq, 1, IBV_WC_REM_ACCESS_ERR);
		expect_flushed(s->cq, 2);
		expect_flushed(s->cq, 3);
	}
	meet(s);
	settle();
	if (!s->initiator)
		check_only(c.buffer, 0, 8, MESSAGE(1));
}

TEST(qp_hears_only_its_peer, 2, .ours = true, .options = "give_up=100")
{
	struct connection c = new_connection(s, 64);
	struct ibv_qp *stranger;

	/* It has the number, the PSN and the key right, but is not the peer. */
	s->attr.timeout = 10;
	stranger = new_qp(s);
	raise_qp(s, stranger, IBV_QPS_RTS);
	if (s->initiator) {
		fill(c.buffer->data, 64, MESSAGE(1));
		perform_with(IBV_WC_RETRY_EXC_ERR, stranger, IBV_WR_RDMA_WRITE,
			     .local = whole(c.buffer), .remote = c.remote);
	}
	meet(s);
	if (!s->initiator)
		check_untouched(c.buffer);
	check_traffic(c.qp, c.buffer, 2);
}
