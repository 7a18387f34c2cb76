// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Cuts a flow into request packets, and reads one back. */
#include "ses/private.h"
#include "util/bytes.h"

static uint8_t atomic_opcode(const struct uet_flow *flow)
{
	switch (flow->wqe.opcode) {
	case UETDV_WQE_COMP_SWAP:
		return UET_AMO_CSWAP;
	case UETDV_WQE_FETCH_ADD:
		return UET_AMO_SUM;
	default:
		return UET_AMO_WRITE;
	}
}

/* What follows the request header in packet @index. */
static uint32_t body_len(const struct uet_flow *flow, uint32_t index)
{
	uint8_t opcode;

	if (flow->opcode == UET_OP_READ)
		return 0;
	if (likely(!uet_flow_is_atomic(flow)))
		return uet_flow_piece(flow, index);
	opcode = atomic_opcode(flow);
	return uet_ses_atomic_len(opcode) +
	       (opcode == UET_AMO_CSWAP ? 0 : UET_ATOMIC_SIZE);
}

void uet_request_plan(struct uet_flow *flow)
{
	uint32_t packets = uet_packets_for(flow->length, flow->mtu);

	flow->msg = (struct uet_pds_msg){
		.packets = packets,
		.available = packets,
		.len = (uint16_t)(UET_SES_REQ_STD_LEN + body_len(flow, 0)),
		.last_len = (uint16_t)(UET_SES_REQ_STD_LEN +
				       body_len(flow, packets - 1)),
		.next_hdr = UET_HDR_REQUEST_STD,
		.wants_response = flow->opcode == UET_OP_FETCHING_ATOMIC,
	};
}

static bool gather(struct uet_ses_qp *qp, const struct uet_flow *flow,
		   uint32_t offset, uint8_t *buf, uint32_t len)
{
	struct uet_sgl sgl;

	if (flow->wqe.flags & UETDV_WQE_INLINE) {
		memcpy(buf, (const uint8_t *)flow->segments + offset, len);
		return true;
	}
	sgl = uet_wqe_sgl(qp, flow);
	return uet_sgl_read(qp->ses, &sgl, offset, buf, len);
}

static bool build_atomic(struct uet_ses_qp *qp, const struct uet_flow *flow,
			 struct uet_ses_req *req, uint8_t *buf)
{
	const size_t narrow = UET_SES_OPERAND_LEN - UET_ATOMIC_SIZE;
	const struct uetdv_atomic_seg *seg = flow->segments;
	struct uet_ses_atomic atomic = {
		.opcode = atomic_opcode(flow),
		.datatype = UET_AMO_UINT64,
	};
	uint64_t operand = seg->operand;

	if (flow->opcode == UET_OP_ATOMIC && flow->wqe.num_sge &&
	    !gather(qp, flow, 0, (uint8_t *)&operand, sizeof(operand)))
		return false;

	put_be64(atomic.compare_value + narrow, seg->compare);
	put_be64(atomic.swap_value + narrow, operand);
	buf += uet_ses_atomic_build(buf, &atomic);
	if (atomic.opcode == UET_AMO_CSWAP)
		req->request_length = 2 * UET_SES_OPERAND_LEN;
	else
		put_be64(buf, operand);
	return true;
}

void uet_request_build(struct uet_ses_qp *qp, struct uet_flow *flow,
		       uint32_t dest_qpn, uint32_t index, uint8_t *buf)
{
	uint32_t generation = qp->initiator.generation;
	uint32_t len = uet_flow_piece(flow, index);
	uint8_t *body = buf + UET_SES_REQ_STD_LEN;
	struct uet_ses_req req = {
		.opcode = flow->opcode,
		.rel = true,
		.hd = !index && flow->header_data,
		.eom = index + 1 == flow->msg.packets,
		.som = !index,
		.message_id = flow->message_id,
		.ri_generation = (uint8_t)generation,
		.job_id = qp->ses->config.job_id,
		.pid_on_fep = uet_qpn_pid(dest_qpn),
		.resource_index = uet_qpn_index(dest_qpn),
		.buffer_offset = flow->addr,
		.initiator = qp->num,
		.match_bits = uet_match_bits(flow->key, generation),
		.header_data = flow->header_data,
		.payload_length = (uint16_t)len,
		.message_offset = index * flow->mtu,
		.request_length = flow->length,
	};

	if (qp->attr.mode == UET_QP_RUDI)
		req.match_bits |= UET_KEY_IDEMPOTENT_SAFE;

	if (unlikely(uet_flow_is_atomic(flow)))
		req.ie = !build_atomic(qp, flow, &req, body);
	else if (flow->opcode != UET_OP_READ)
		req.ie = !gather(qp, flow, req.message_offset, body, len);
	if (unlikely(req.ie)) {
		/* The PSN is spent, so the packet goes, marked as worthless. */
		memset(body, 0, body_len(flow, index));
		if (!flow->status)
			flow->status = IBV_WC_LOC_PROT_ERR;
		qp->initiator.halted = true;
	}
	uet_ses_req_build(buf, UET_HDR_REQUEST_STD, &req);
}

/* Only the standard form names both its sender and its message. */
bool uet_request_parse(struct uet_ses *ses, struct uet_request *req,
		       const struct uet_pds_packet *packet)
{
	if (unlikely(packet->hdr.next_hdr != UET_HDR_REQUEST_STD ||
		     !uet_ses_req_parse(&req->hdr, UET_HDR_REQUEST_STD,
					packet->data, packet->len) ||
		     req->hdr.version)) {
		ses->counters->rx_malformed++;
		return false;
	}
	if (!req->hdr.hd)
		req->hdr.header_data = 0;
	req->packet = packet;
	req->data = packet->data + UET_SES_REQ_STD_LEN;
	req->len = packet->len - UET_SES_REQ_STD_LEN;
	return true;
}
