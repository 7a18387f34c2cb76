// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Answers READs. Nothing is copied until a piece is sent, and the key is
 * checked each time, so a pending READ costs one flow.
 */
#include "ses/private.h"

/* The ACK that frees a READ may be overtaken by the one that follows it. */
#define MAX_READS_PER_QP (2 * UET_MAX_RD_ATOMIC)
#define MAX_READS 65536

/*
 * Writes a response with @len bytes from @offset, or with zeros and an error.
 */
enum uet_return_code uet_read_build(struct uet_ses_qp *qp,
				    const struct uet_flow *flow,
				    uint32_t offset, uint32_t len, uint8_t *buf)
{
	uint8_t *data = buf + UET_SES_RESPONSE_DATA_LEN;
	struct uet_ses_response hdr = {
		.opcode = UET_RESPONSE_W_DATA,
		.message_id = flow->message_id,
		.job_id = qp->ses->config.job_id,
		.modified_length = flow->length,
		.read_request_message_id = flow->message_id,
		.payload_length = (uint16_t)len,
		.message_offset = offset,
	};
	struct uet_span span;

	hdr.return_code =
		uet_key_remote(qp, flow->pd, flow->key, flow->addr + offset,
			       len, IBV_ACCESS_REMOTE_READ, &span);
	if (hdr.return_code == UET_RC_OK &&
	    !uet_span_read(qp->ses, &span, data, len))
		hdr.return_code = UET_RC_AT_NO_TRANS;
	if (unlikely(hdr.return_code != UET_RC_OK))
		memset(data, 0, len);
	uet_ses_response_build(buf, UET_HDR_RESPONSE_DATA, &hdr);
	return hdr.return_code;
}

bool uet_read_has_room(const struct uet_ses_qp *qp)
{
	return qp->target.num_reads < MAX_READS_PER_QP &&
	       qp->ses->num_reads < MAX_READS;
}

void uet_read_queue(struct uet_ses_qp *qp, struct uet_flow *flow)
{
	struct uet_ses_target *target = &qp->target;
	struct uet_pds_msg *msg = &flow->msg;

	msg->next_hdr = UET_HDR_RESPONSE_DATA;
	msg->len =
		(uint16_t)(UET_SES_RESPONSE_DATA_LEN + uet_flow_piece(flow, 0));
	msg->last_len = (uint16_t)(UET_SES_RESPONSE_DATA_LEN +
				   uet_flow_piece(flow, msg->packets - 1));
	list_add_tail(&target->reads, &flow->node);
	if (!target->next_read)
		target->next_read = flow;
	target->num_reads++;
	qp->ses->num_reads++;
}

struct uet_pds_msg *uet_read_next(void *owner)
{
	struct uet_ses_target *target = &((struct uet_ses_qp *)owner)->target;
	struct uet_flow *flow = target->next_read;

	if (!flow)
		return NULL;
	target->next_read =
		list_entry_or_null(&target->reads, flow->node.next, flow, node);
	flow->msg.more = target->next_read;
	return &flow->msg;
}

void uet_read_build_piece(void *owner, struct uet_pds_msg *msg, uint32_t index,
			  uint8_t *buf)
{
	struct uet_flow *flow = container_of(msg, struct uet_flow, msg);
	enum uet_return_code code =
		uet_read_build(owner, flow, index * flow->mtu,
			       uet_flow_piece(flow, index), buf);

	/*
	 * A piece that goes again may only have lost its ACK, and the region be
	 * rightly gone. If it is still needed, the initiator sees the error.
	 */
	if (index < flow->pieces)
		return;
	flow->pieces = index + 1;
	if (unlikely(code != UET_RC_OK))
		uet_target_fail(owner, code);
}

static void free_read(struct uet_ses_qp *qp, struct uet_flow *flow)
{
	list_del(&flow->node);
	uet_pool_put(&qp->ses->flows, flow);
	qp->target.num_reads--;
	qp->ses->num_reads--;
}

void uet_read_acked(void *owner, uint32_t psn)
{
	struct uet_ses_qp *qp = owner;
	struct uet_flow *flow, *next;

	list_for_each_safe(&qp->target.reads, flow, next, node) {
		if (flow == qp->target.next_read ||
		    uet_psn_before(psn,
				   flow->msg.first_psn + flow->msg.packets))
			break;
		free_read(qp, flow);
	}
}

void uet_read_drop_all(struct uet_ses_qp *qp)
{
	struct uet_flow *flow, *next;

	list_for_each_safe(&qp->target.reads, flow, next, node)
		free_read(qp, flow);
	qp->target.next_read = NULL;
}
