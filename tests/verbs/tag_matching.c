// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An SRQ that matches the tags in the headers of ordinary SENDs. */
#include <endian.h>
#include <infiniband/tm_types.h>

#include "harness/test.h"

#define MAX_TAGS 64
#define LONG_LEN 20000
#define CONTEXT 0xc0ffee
#define ALL_BITS UINT64_MAX
#define MATCHED (IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID)

struct header {
	struct ibv_tmh tmh;
	struct ibv_rvh rvh;
};

/* The target has the SRQ. The initiator's QP is an ordinary one. */
struct matcher {
	struct ibv_qp *qp;
	struct ibv_cq_ex *cq;
	struct ibv_srq *srq;
	struct buffer *header;
	struct buffer *data;
	uint32_t unexpected; /* that the target has dealt with */
};

static struct matcher new_matcher(struct side *s)
{
	struct ibv_cq_init_attr_ex cq_attr = {
		.cqe = 4 * MAX_TAGS,
		.wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_TM_INFO,
	};
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = 8, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
		.srq_type = IBV_SRQT_TM,
		.pd = s->pd,
		.tm_cap = { .max_num_tags = MAX_TAGS, .max_ops = 8 },
	};
	struct matcher m = { .header = new_buffer(s, sizeof(struct header)),
			     .data = new_buffer(s, LONG_LEN) };

	skip_unless(s->device_ex.tm_caps.flags & IBV_TM_CAP_RC, "tag matching");
	if (!s->initiator) {
		m.cq = own(s, OWN_CQ, ibv_create_cq_ex(s->context, &cq_attr));
		attr.cq = ibv_cq_ex_to_cq(m.cq);
		m.srq = own(s, OWN_SRQ, ibv_create_srq_ex(s->context, &attr));
		s->init.srq = m.srq;
		s->init.cap = (struct ibv_qp_cap){ 0 };
	}
	m.qp = connected_qp(s);
	return m;
}

struct result {
	enum ibv_wc_status status;
	uint32_t len;
	struct ibv_wc_tm_info info;
};

static struct result take(struct matcher *m, uint64_t id,
			  enum ibv_wc_opcode opcode, unsigned int flags)
{
	struct ibv_poll_cq_attr attr = { 0 };
	struct result result;

	WAIT_UNTIL(!ibv_start_poll(m->cq, &attr));
	CHECK_EQ(m->cq->wr_id, id);
	CHECK_EQ(ibv_wc_read_opcode(m->cq), opcode);
	CHECK_EQ(ibv_wc_read_wc_flags(m->cq), flags);
	result.status = m->cq->status;
	result.len = ibv_wc_read_byte_len(m->cq);
	ibv_wc_read_tm_info(m->cq, &result.info);
	ibv_end_poll(m->cq);
	return result;
}

static int try_op(struct matcher *m, struct ibv_ops_wr *wr)
{
	struct ibv_ops_wr *bad;

	CHECK(m->srq);
	wr->flags |= IBV_OPS_TM_SYNC;
	wr->tm.unexpected_cnt = m->unexpected;
	return ibv_post_srq_ops(m->srq, wr, &bad);
}

/* Returns the handle. */
static uint32_t add_tag(struct matcher *m, uint64_t id, uint64_t tag,
			uint64_t mask, struct ibv_sge sge)
{
	struct ibv_ops_wr wr = { .opcode = IBV_WR_TAG_ADD,
				 .tm.add = { id, &sge, 1, tag, mask } };

	CHECK_OK(try_op(m, &wr));
	return wr.tm.handle;
}

static struct header *write_header(struct matcher *m, uint8_t opcode,
				   uint64_t tag)
{
	struct header *header = (void *)m->header->data;

	header->tmh = (struct ibv_tmh){ .opcode = opcode,
					.app_ctx = htobe32(CONTEXT),
					.tag = htobe64(tag) };
	return header;
}

static void send_eager(struct matcher *m, uint8_t opcode, uint64_t tag,
		       size_t len, enum ibv_wc_status status)
{
	struct ibv_sge list[] = { slice(m->header, 0, sizeof(struct ibv_tmh)),
				  slice(m->data, 0, len) };

	write_header(m, opcode, tag);
	fill(m->data->data, len, MESSAGE(tag));
	perform_with(status, m->qp, IBV_WR_SEND, .list = list, .num_sge = 2);
}

static void expect_eager(struct matcher *m, uint64_t id, uint64_t tag,
			 size_t offset, size_t len)
{
	struct result result = take(m, id, IBV_WC_TM_RECV, MATCHED);

	CHECK_OK(result.status);
	CHECK_EQ(result.len, len);
	CHECK_EQ(result.info.tag, tag);
	CHECK_EQ(result.info.priv, CONTEXT);
	check_pattern(m->data->data + offset, len, MESSAGE(tag));
}

TEST(oldest_matching_tag_wins, 2)
{
	struct matcher m = new_matcher(s);

	if (s->initiator) {
		meet(s);
		send_eager(&m, IBV_TMH_EAGER, 0x25, 100, IBV_WC_SUCCESS);
		send_eager(&m, IBV_TMH_EAGER, 0x25, 90, IBV_WC_SUCCESS);
		send_eager(&m, IBV_TMH_EAGER, 0x15, 80, IBV_WC_SUCCESS);
		return;
	}
	add_tag(&m, 1, 0x15, ALL_BITS, slice(m.data, 0, 100));
	add_tag(&m, 2, 0x05, 0x0f, slice(m.data, 100, 100));
	add_tag(&m, 3, 0x25, ALL_BITS, slice(m.data, 200, 100));
	meet(s);
	expect_eager(&m, 2, 0x25, 100, 100);
	expect_eager(&m, 3, 0x25, 200, 90);
	expect_eager(&m, 1, 0x15, 0, 80);
	check_blank(m.data->data + 80, 20);
}

TEST(long_message_matches_then_completes, 2, .ours = true, .options = FAULTS)
{
	struct matcher m = new_matcher(s);
	struct result result;

	for (uint64_t tag = 1; tag <= 50; tag++) {
		if (s->initiator) {
			meet(s);
			send_eager(&m, IBV_TMH_EAGER, tag, LONG_LEN,
				   IBV_WC_SUCCESS);
			continue;
		}
		add_tag(&m, tag, tag, ALL_BITS, whole(m.data));
		meet(s);
		result = take(&m, tag, IBV_WC_TM_RECV, IBV_WC_TM_MATCH);
		CHECK_EQ(result.info.tag, tag);
		result = take(&m, tag, IBV_WC_TM_RECV, IBV_WC_TM_DATA_VALID);
		CHECK_EQ(result.len, LONG_LEN);
		check_only(m.data, 0, LONG_LEN, MESSAGE(tag));
	}
}

static void expect_unmatched(struct matcher *m, enum ibv_wc_opcode opcode,
			     uint64_t tag, size_t len)
{
	const struct ibv_tmh *tmh = (void *)m->data->data;

	post_srq_recv(m->srq, 99, slice(m->data, 0, 1000));
	CHECK_EQ(take(m, 99, opcode, 0).len, sizeof(*tmh) + len);
	CHECK_EQ(be64toh(tmh->tag), tag);
	check_pattern((const uint8_t *)(tmh + 1), len, MESSAGE(tag));
}

/* The first message may be the one that the new tag was meant for. */
TEST(new_tags_wait_until_unexpected_messages_are_seen, 2)
{
	struct ibv_ops_wr sync = { .wr_id = 5,
				   .opcode = IBV_WR_TAG_SYNC,
				   .flags = IBV_OPS_SIGNALED };
	struct matcher m = new_matcher(s);

	if (s->initiator) {
		send_eager(&m, IBV_TMH_EAGER, 7, 10, IBV_WC_SUCCESS);
		meet(s);
		send_eager(&m, IBV_TMH_EAGER, 7, 20, IBV_WC_SUCCESS);
		send_eager(&m, IBV_TMH_NO_TAG, 7, 30, IBV_WC_SUCCESS);
		meet(s);
		send_eager(&m, IBV_TMH_EAGER, 7, 40, IBV_WC_SUCCESS);
		return;
	}
	expect_unmatched(&m, IBV_WC_TM_RECV, 7, 10);
	add_tag(&m, 1, 7, ALL_BITS, slice(m.data, 1000, 100));
	CHECK_OK(try_op(&m, &sync));
	take(&m, 5, IBV_WC_TM_SYNC, IBV_WC_TM_SYNC_REQ);
	meet(s);
	expect_unmatched(&m, IBV_WC_TM_RECV, 7, 20);
	expect_unmatched(&m, IBV_WC_TM_NO_TAG, 7, 30);

	m.unexpected = 2;
	CHECK_OK(try_op(&m, &sync));
	take(&m, 5, IBV_WC_TM_SYNC, 0);
	meet(s);
	expect_eager(&m, 1, 7, 1000, 40);
}

static enum ibv_wc_status delete_tag(struct matcher *m, uint32_t handle)
{
	struct ibv_ops_wr wr = { .wr_id = 6,
				 .opcode = IBV_WR_TAG_DEL,
				 .flags = IBV_OPS_SIGNALED,
				 .tm.handle = handle };

	CHECK_OK(try_op(m, &wr));
	return take(m, 6, IBV_WC_TM_DEL, 0).status;
}

TEST(deleting_fails_once_a_tag_has_matched, 2)
{
	struct matcher m = new_matcher(s);
	uint32_t first, second;

	if (s->initiator) {
		meet(s);
		send_eager(&m, IBV_TMH_EAGER, 7, 10, IBV_WC_SUCCESS);
		return;
	}
	first = add_tag(&m, 1, 7, ALL_BITS, slice(m.data, 0, 100));
	second = add_tag(&m, 2, 7, ALL_BITS, slice(m.data, 100, 100));
	CHECK_OK(delete_tag(&m, first));
	meet(s);
	expect_eager(&m, 2, 7, 100, 10);
	CHECK_EQ(delete_tag(&m, second), IBV_WC_TM_ERR);
}

TEST(full_list_is_refused, 2)
{
	struct ibv_ops_wr wr = { .opcode = IBV_WR_TAG_ADD };
	struct matcher m = new_matcher(s);
	uint32_t handle = 0;

	if (s->initiator)
		return;
	for (uint64_t tag = 0; tag < MAX_TAGS; tag++)
		handle = add_tag(&m, tag, tag, ALL_BITS, whole(m.data));
	CHECK_EQ(try_op(&m, &wr), ENOMEM);
	CHECK_OK(delete_tag(&m, handle));
	CHECK_OK(try_op(&m, &wr));
}

TEST(send_queue_is_out_of_the_programs_reach, 2, .ours = true)
{
	struct matcher m = new_matcher(s);

	if (s->initiator)
		return;
	CHECK_EQ(query_qp(m.qp).cap.max_send_wr, 0);
	CHECK_EQ(try_post(m.qp, IBV_WR_SEND), EINVAL);
}

TEST(message_longer_than_its_buffer_fails_both_ends, 2)
{
	struct matcher m = new_matcher(s);

	if (s->initiator) {
		meet(s);
		send_eager(&m, IBV_TMH_EAGER, 7, 101, IBV_WC_REM_INV_REQ_ERR);
		return;
	}
	add_tag(&m, 1, 7, ALL_BITS, slice(m.data, 0, 100));
	meet(s);
	expect_status(ibv_cq_ex_to_cq(m.cq), 1, IBV_WC_LOC_LEN_ERR);
	check_untouched(m.data);
}

static void offer(struct matcher *m, uint64_t tag, uint32_t len)
{
	write_header(m, IBV_TMH_RNDV, tag)->rvh = (struct ibv_rvh){
		.va = htobe64((uintptr_t)m->data->data),
		.rkey = htobe32(m->data->mr->rkey),
		.len = htobe32(len),
	};
	fill(m->data->data, len, MESSAGE(tag));
	perform(m->qp, IBV_WR_SEND, .local = whole(m->header));
}

static void expect_fin(struct side *s, struct matcher *m, struct buffer *fin)
{
	post_recv(m->qp, 1, whole(fin));
	CHECK_EQ(expect_wc(s->cq, 1).byte_len, fin->len);
	CHECK_EQ(fin->data[0], IBV_TMH_FIN);
	CHECK(!memcmp(fin->data + 1, m->header->data + 1, fin->len - 1));
}

/* More of them than the device's own send queue holds. */
TEST(rendezvous_is_fetched_and_finished, 2, .ours = true, .options = FAULTS)
{
	struct buffer *fin = new_buffer(s, sizeof(struct header));
	struct matcher m = new_matcher(s);

	for (uint64_t tag = 1; tag <= 200; tag++) {
		uint32_t len = LONG_LEN - (uint32_t)tag * 100;

		if (s->initiator) {
			meet(s);
			offer(&m, tag, len);
			expect_fin(s, &m, fin);
			continue;
		}
		add_tag(&m, tag, tag, ALL_BITS, whole(m.data));
		meet(s);
		CHECK_EQ(
			take(&m, tag, IBV_WC_TM_RECV, IBV_WC_TM_MATCH).info.tag,
			tag);
		CHECK_EQ(
			take(&m, tag, IBV_WC_TM_RECV, IBV_WC_TM_DATA_VALID).len,
			len);
		check_only(m.data, 0, len, MESSAGE(tag));
	}
}

TEST(rendezvous_too_long_is_left_to_the_application, 2)
{
	struct matcher m = new_matcher(s);
	const struct header *header = (void *)m.data->data;

	if (s->initiator) {
		meet(s);
		offer(&m, 7, 101);
		return;
	}
	add_tag(&m, 1, 7, ALL_BITS, slice(m.data, 0, 100));
	meet(s);
	CHECK_EQ(take(&m, 1, IBV_WC_TM_RECV, IBV_WC_TM_MATCH).status,
		 IBV_WC_TM_RNDV_INCOMPLETE);
	CHECK_EQ(be32toh(header->rvh.len), 101);
	check_blank(m.data->data + sizeof(*header), LONG_LEN - sizeof(*header));
	check_state(m.qp, IBV_QPS_RTS);
}
