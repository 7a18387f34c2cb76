// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Executes RUDI requests. Each packet stands alone and may come twice, so only
 * WRITE and READ are allowed, and only on regions that permit it.
 */
#include "ses/private.h"

static void send_response(struct uet_ses_qp *qp, const struct uet_request *req,
			  const struct uet_pds_response *response)
{
	struct uet_pds *pds = qp->ses->pds;
	uint8_t *buf = uet_pds_reserve_rudi_response(
		pds, req->packet, uet_qpn_pid(qp->num), response->next_hdr,
		response->len);

	if (buf) {
		memcpy(buf, response->bytes, response->len);
		uet_pds_commit(pds);
	}
}

static uint32_t piece_len(const struct uet_request *req)
{
	const struct uet_ses_req *hdr = &req->hdr;

	if (hdr->opcode == UET_OP_WRITE)
		return req->len;
	return hdr->som ? min_u32(hdr->request_length,
				  uet_hd_mtu(hdr->header_data)) :
			  hdr->payload_length;
}

/* Checks the whole message, so that a bad one touches nothing. */
static enum uet_return_code check(struct uet_ses_qp *qp,
				  const struct uet_request *req,
				  uint32_t access, struct uet_span *span)
{
	const struct uet_ses_req *hdr = &req->hdr;
	uint32_t len = piece_len(req);

	if (hdr->ie)
		return UET_RC_INITIATOR_ERR;
	if ((hdr->opcode != UET_OP_WRITE && hdr->opcode != UET_OP_READ) ||
	    hdr->header_data & UET_HD_IMM || qp->type != IBV_QPT_RC)
		return UET_RC_UNSUPPORTED_OP;
	if ((uint64_t)hdr->message_offset + len > hdr->request_length ||
	    (hdr->opcode == UET_OP_READ && len > qp->ses->config.max_payload))
		return UET_RC_UNSUPPORTED_SIZE;
	if (!(qp->attr.access & access))
		return UET_RC_PERM_VIOLATION;
	if (!(hdr->match_bits & UET_KEY_IDEMPOTENT_SAFE))
		return UET_RC_BAD_MKEY;
	return uet_key_remote(qp, qp->pd, uet_req_key(hdr), hdr->buffer_offset,
			      hdr->request_length,
			      access | UET_ACCESS_IDEMPOTENT, span);
}

static void send_data(struct uet_ses_qp *qp, const struct uet_request *req)
{
	const struct uet_flow flow = {
		.message_id = req->hdr.message_id,
		.length = req->hdr.request_length,
		.key = uet_req_key(&req->hdr),
		.addr = req->hdr.buffer_offset,
		.pd = qp->pd,
	};
	struct uet_pds *pds = qp->ses->pds;
	uint32_t len = piece_len(req);
	uint8_t *buf = uet_pds_reserve_rudi_response(
		pds, req->packet, uet_qpn_pid(qp->num), UET_HDR_RESPONSE_DATA,
		UET_SES_RESPONSE_DATA_LEN + len);

	if (buf) {
		uet_read_build(qp, &flow, req->hdr.message_offset, len, buf);
		uet_pds_commit(pds);
	}
}

void uet_idempotent_receive(struct uet_ses *ses, const struct uet_request *req)
{
	struct uet_ses_qp *qp = uet_accept_find_qp(ses, req);
	bool read = req->hdr.opcode == UET_OP_READ;
	struct uet_pds_response response;
	enum uet_return_code code;
	struct uet_span span;

	if (!qp)
		return;
	if (uet_req_generation(&req->hdr) != qp->generation) {
		response = uet_accept_refusal(qp, req);
		send_response(qp, req, &response);
		return;
	}

	code = check(qp, req,
		     read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE,
		     &span);
	if (code == UET_RC_OK && read) {
		send_data(qp, req);
		return;
	}
	if (code == UET_RC_OK && req->len) {
		span.addr += req->hdr.message_offset;
		if (!uet_span_write(ses, &span, req->data, req->len))
			code = UET_RC_AT_NO_TRANS;
	}
	uet_target_respond(&response, &req->hdr, code);
	send_response(qp, req, &response);
}
