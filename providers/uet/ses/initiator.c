// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A connected QP's own PDC: feeds it flows, and takes what comes back. */
#include "ses/private.h"
#include "util/bytes.h"

#define TIMEOUT_UNIT_NS 4096
#define RNR_RETRY_FOR_EVER 7

static struct uet_flow *flow_of(struct uet_pds_msg *msg)
{
	return container_of(msg, struct uet_flow, msg);
}

static void await_data(struct uet_ses_qp *qp, struct uet_flow *flow)
{
	flow->awaits_data = true;
	qp->initiator.fetching++;
	if (!flow->msg.wants_response)
		list_add_tail(&qp->initiator.reads, &flow->read_node);
}

static void got_data(struct uet_ses_qp *qp, struct uet_flow *flow)
{
	flow->awaits_data = false;
	qp->initiator.fetching--;
}

static struct uet_pds_msg *next_message(void *owner)
{
	struct uet_ses_qp *qp = owner;
	struct uet_ses_initiator *initiator = &qp->initiator;
	struct uet_flow *flow;

	while ((flow = uet_sq_fetch(qp)) && !flow->msg.packets)
		uet_sq_retire(qp);
	if (!flow)
		return NULL;

	flow->message_id = initiator->next_message_id++;
	flow->msg.more = uet_sq_has_work(qp);
	flow->msg.wants_response |= qp->attr.mode == UET_QP_RUDI;
	initiator->next_psn += flow->msg.packets;
	if (flow->opcode == UET_OP_READ ||
	    flow->opcode == UET_OP_FETCHING_ATOMIC)
		await_data(qp, flow);
	return &flow->msg;
}

static void build(void *owner, struct uet_pds_msg *msg, uint32_t index,
		  uint8_t *buf)
{
	struct uet_ses_qp *qp = owner;

	uet_request_build(qp, flow_of(msg), qp->attr.dest_qpn, index, buf);
}

static enum ibv_wc_status status_of(uint8_t return_code)
{
	switch (return_code) {
	case UET_RC_BAD_GENERATION:
		return IBV_WC_RETRY_EXC_ERR; /* the QP that we knew is gone */
	case UET_RC_BAD_MKEY:
	case UET_RC_BAD_ADDR:
	case UET_RC_OP_VIOLATION:
	case UET_RC_AT_NO_TRANS:
		return IBV_WC_REM_ACCESS_ERR;
	case UET_RC_UNSUPPORTED_OP:
	case UET_RC_UNSUPPORTED_SIZE:
	case UET_RC_AMO_UNSUPPORTED_OP:
	case UET_RC_AMO_UNSUPPORTED_DT:
	case UET_RC_AMO_UNSUPPORTED_SIZE:
	case UET_RC_AMO_UNALIGNED:
	case UET_RC_PERM_VIOLATION:
	case UET_RC_BAD_INDEX:
	case UET_RC_TOO_LONG:
		return IBV_WC_REM_INV_REQ_ERR;
	default:
		return IBV_WC_REM_OP_ERR;
	}
}

static enum uet_answer fail(struct uet_ses_qp *qp, struct uet_flow *flow,
			    enum ibv_wc_status status, uint8_t return_code)
{
	if (!flow->status) {
		flow->status = status;
		flow->vendor_err = return_code;
	}
	qp->initiator.halted = true;
	return UET_ANSWER_ERROR;
}

/*
 * Only the first PDC of a life may learn the peer's generation. Afterwards,
 * another means another life, which our messages were not meant for.
 */
static enum uet_answer learn_generation(struct uet_ses_qp *qp,
					struct uet_flow *flow,
					uint32_t generation)
{
	struct uet_ses_initiator *initiator = &qp->initiator;

	if (generation == initiator->generation)
		return UET_ANSWER_NONE; /* it answers our earlier guess */
	if (initiator->opened && uet_qp_is_reliable(qp))
		return fail(qp, flow, status_of(UET_RC_BAD_GENERATION),
			    UET_RC_BAD_GENERATION);
	initiator->generation = generation;
	return UET_ANSWER_RESEND;
}

/* A response, parsed. */
struct response {
	struct uet_ses_response hdr;
	const uint8_t *data;
	uint32_t len;
};

static bool parse_response(struct uet_ses *ses, struct response *resp,
			   const struct uet_pds_packet *packet)
{
	uint32_t hdr_len = uet_ses_response_parse(
		&resp->hdr, packet->hdr.next_hdr, packet->data, packet->len);

	resp->data = packet->data + hdr_len;
	resp->len = packet->len - hdr_len;
	if (!hdr_len || resp->hdr.payload_length != resp->len) {
		ses->counters->rx_malformed++;
		return false;
	}
	return true;
}

static bool is_piece(const struct uet_flow *flow, uint32_t index,
		     const struct response *resp)
{
	return resp->hdr.opcode == UET_RESPONSE_W_DATA &&
	       resp->hdr.read_request_message_id == flow->message_id &&
	       resp->hdr.message_offset == index * flow->mtu &&
	       resp->len == uet_flow_piece(flow, index);
}

static void place(struct uet_ses_qp *qp, struct uet_flow *flow,
		  const struct response *resp)
{
	struct uet_sgl sgl = uet_wqe_sgl(qp, flow);
	uint8_t code = resp->hdr.return_code;
	const void *data = resp->data;
	uint64_t value;

	if (flow->opcode == UET_OP_FETCHING_ATOMIC) {
		value = get_be64(data);
		data = &value;
	}
	if (unlikely(code != UET_RC_OK))
		fail(qp, flow, status_of(code), code);
	else if (!flow->status &&
		 !uet_sgl_write(qp->ses, &sgl, resp->hdr.message_offset, data,
				resp->len))
		fail(qp, flow, IBV_WC_LOC_PROT_ERR, 0);
}

static enum uet_answer response(void *owner, struct uet_pds_msg *msg,
				uint32_t index,
				const struct uet_pds_packet *packet)
{
	struct uet_flow *flow = flow_of(msg);
	struct uet_ses_qp *qp = owner;
	struct response resp;
	uint8_t code;

	if (!parse_response(qp->ses, &resp, packet))
		return UET_ANSWER_NONE;
	code = resp.hdr.return_code;
	if (resp.hdr.opcode == UET_NO_RESPONSE || code == UET_RC_NULL)
		return UET_ANSWER_NONE;
	if (code == UET_RC_BAD_GENERATION)
		return learn_generation(qp, flow, resp.hdr.modified_length);
	if (code != UET_RC_OK)
		return fail(qp, flow, status_of(code), code);

	qp->initiator.opened = true;
	if (!flow->awaits_data || !msg->wants_response)
		return UET_ANSWER_OK;
	if (!is_piece(flow, index, &resp))
		return fail(qp, flow, IBV_WC_BAD_RESP_ERR, 0);
	place(qp, flow, &resp);
	if (++flow->pieces == msg->packets)
		got_data(qp, flow);
	return UET_ANSWER_OK;
}

/* The delay that an InfiniBand RNR timer code stands for. */
static uint64_t rnr_delay_ns(uint8_t code)
{
	unsigned int step = code % 32 ? code % 32 : 32;
	uint64_t base_us = step % 2 && step > 1 ? 15 : 10;

	return (base_us << step / 2) * NSEC_PER_USEC;
}

static uint64_t not_ready(void *owner, struct uet_pds_msg *msg,
			  uint8_t vendor_code)
{
	struct uet_flow *flow = flow_of(msg);
	struct uet_ses_qp *qp = owner;

	if (uet_qp_is_reliable(qp) &&
	    qp->attr.rnr_retry != RNR_RETRY_FOR_EVER &&
	    flow->rnr_rounds++ >= qp->attr.rnr_retry) {
		fail(qp, flow, IBV_WC_RNR_RETRY_EXC_ERR, 0);
		return UET_NEVER;
	}
	return rnr_delay_ns(vendor_code);
}

static void acked(void *owner, uint32_t psn)
{
	struct uet_ses_qp *qp = owner;

	qp->initiator.acked_psn = psn;
	uet_sq_retire(qp);
}

/* Read data comes back in the order of the READs, one piece a PSN. */
static enum uet_verdict deliver(void *owner,
				const struct uet_pds_packet *packet,
				struct uet_delivery *delivery)
{
	struct uet_ses_qp *qp = owner;
	struct uet_flow *flow =
		list_first(&qp->initiator.reads, struct uet_flow, read_node);
	uint32_t psn = packet->hdr.req.psn;
	struct response resp;
	uint32_t index;

	if (!parse_response(qp->ses, &resp, packet))
		return UET_DROPPED;
	if (!flow) {
		qp->ses->counters->rx_malformed++;
		return UET_DROPPED;
	}
	if (!flow->data_started && !delivery->early) {
		flow->data_started = true;
		flow->data_psn = psn;
	}

	index = psn - flow->data_psn;
	if (delivery->early &&
	    (!flow->data_started || index >= flow->msg.packets - 1 ||
	     !is_piece(flow, index, &resp)))
		return UET_HOLD;
	if (index >= flow->msg.packets || !is_piece(flow, index, &resp)) {
		fail(qp, flow, IBV_WC_BAD_RESP_ERR, 0);
		uet_sq_retire(qp);
		return UET_DROPPED;
	}

	place(qp, flow, &resp);
	if (index + 1 == flow->msg.packets) {
		list_del(&flow->read_node);
		got_data(qp, flow);
		delivery->ends_message = true;
	}
	if (!flow->awaits_data || flow->status)
		uet_sq_retire(qp);
	return UET_EXECUTED;
}

static bool expects_data(void *owner)
{
	const struct uet_ses_qp *qp = owner;

	return !list_empty(&qp->initiator.reads);
}

/* Nothing more will be heard of the flows that have started. */
static void give_up(struct uet_ses_qp *qp)
{
	struct uet_ses_initiator *initiator = &qp->initiator;
	struct uet_flow *flow;

	/* An unreliable send succeeds whether or not anybody was there. */
	list_for_each(&initiator->flows, flow, node) {
		if (uet_qp_is_reliable(qp))
			fail(qp, flow, IBV_WC_RETRY_EXC_ERR, 0);
		flow->msg.packets = 0;
	}
	uet_sq_retire(qp);
}

static void closed(void *owner, bool failed)
{
	struct uet_ses_qp *qp = owner;
	struct uet_ses_initiator *initiator = &qp->initiator;
	bool accepted = uet_pdc_accepted(initiator->pdc);

	initiator->pdc = NULL;
	initiator->opened |= accepted;
	if (accepted || failed)
		initiator->next_psn += UET_PDC_PSN_STEP;
	if (failed)
		give_up(qp);
	if (uet_sq_has_work(qp))
		uet_sq_stall(qp);
}

void uet_ses_renew_pdc(struct uet_ses_qp *qp)
{
	struct uet_pdc *pdc = qp->initiator.pdc;

	if (!pdc)
		return;
	closed(qp, false);
	uet_pdc_release(pdc);
}

static const struct uet_pdc_ops initiator_ops = {
	.next_message = next_message,
	.build = build,
	.response = response,
	.not_ready = not_ready,
	.acked = acked,
	.deliver = deliver,
	.expects_data = expects_data,
	.closed = closed,
};

static uint64_t give_up_ns(const struct uet_ses_qp *qp)
{
	uint64_t floor_ns = qp->ses->config.min_give_up_ns;

	/* It fails nothing, and only holds up the completions. */
	if (!uet_qp_is_reliable(qp))
		return floor_ns / 4;
	if (!qp->attr.timeout)
		return UET_NEVER;
	return max_u64(floor_ns,
		       ((uint64_t)TIMEOUT_UNIT_NS << qp->attr.timeout) *
			       (qp->attr.retry_cnt + 1));
}

static bool open_pdc(struct uet_ses_qp *qp)
{
	static const enum uet_pds_mode modes[] = {
		[UET_QP_RUD] = UET_MODE_RUD,
		[UET_QP_ROD] = UET_MODE_ROD,
		[UET_QP_RUDI] = UET_MODE_RUDI,
	};
	struct uet_ses_initiator *initiator = &qp->initiator;
	struct uet_ses *ses = qp->ses;
	struct uet_pdc_attr attr =
		uet_qp_pdc_attr(qp, &initiator_ops, give_up_ns(qp));

	initiator->pdc = uet_pdc_open(ses->pds, &attr, modes[qp->attr.mode],
				      initiator->next_psn);
	if (initiator->pdc) {
		initiator->acked_psn = initiator->next_psn;
		initiator->stalled_ns = UET_NEVER;
		return true;
	}

	initiator->stalled_ns = min_u64(initiator->stalled_ns, ses->now_ns);
	if (ses->now_ns - initiator->stalled_ns >= attr.give_up_ns &&
	    uet_sq_fetch(qp))
		give_up(qp);
	uet_sq_starve(qp);
	return false;
}

void uet_initiator_kick(struct uet_ses_qp *qp)
{
	if (!qp->initiator.pdc && (!uet_sq_has_work(qp) || !open_pdc(qp)))
		return;
	if (qp->target.pdc)
		uet_pdc_note_reply(qp->target.pdc);
	uet_pdc_note_reply(qp->initiator.pdc);
	uet_pdc_wake(qp->initiator.pdc);
}
