// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Executes the requests that reach a connected QP. */
#include "ses/private.h"

/* Not an error: the message cannot start yet, and delivery says why. */
#define NOT_READY UET_RC_NULL

void uet_target_respond(struct uet_pds_response *response,
			const struct uet_ses_req *req,
			enum uet_return_code code)
{
	const struct uet_ses_response hdr = {
		.opcode =
			code == UET_RC_OK ? UET_RESPONSE_DEFAULT : UET_RESPONSE,
		.return_code = code,
		.message_id = req->message_id,
		.ri_generation = req->ri_generation,
		.job_id = req->job_id,
		.modified_length = code == UET_RC_OK ? req->request_length : 0,
	};

	response->next_hdr = UET_HDR_RESPONSE;
	response->dispensable = req->opcode == UET_OP_READ;
	response->len = (uint8_t)uet_ses_response_build(response->bytes,
							UET_HDR_RESPONSE, &hdr);
}

static void end_flow(struct uet_ses_qp *qp)
{
	struct uet_flow *flow = qp->target.flow;

	/* A READ lives on until its data is acknowledged. */
	if (flow && !list_linked(&flow->node))
		uet_pool_put(&qp->ses->flows, flow);
	qp->target.flow = NULL;
}

static void forget_pdc(struct uet_ses_qp *qp)
{
	struct uet_ses_target *target = &qp->target;

	target->next_psn = uet_pdc_expected_psn(target->pdc);
	target->pdc = NULL;
	end_flow(qp);
	uet_read_drop_all(qp);
}

void uet_target_disconnect(struct uet_ses_qp *qp)
{
	if (!qp->target.pdc)
		return;
	uet_pdc_release(qp->target.pdc);
	forget_pdc(qp); /* a target's PDC stays, as a tombstone */
}

/* As on hardware, a responder learns nothing of its requester's fate. */
static void closed(void *owner, bool failed)
{
	forget_pdc(owner);
}

/* Moves the QP to ERR, with an event unless a completion tells the cause. */
void uet_target_fail(struct uet_ses_qp *qp, enum uet_return_code code)
{
	if (qp->target.error)
		return;
	qp->target.error = code;
	uet_qp_fail(qp, IBV_QPS_ERR);

	switch (code) {
	case UET_RC_TOO_LONG:
		uet_rq_complete_in_error(qp, IBV_WC_LOC_LEN_ERR);
		break;
	case UET_RC_HOST_UNSUCCESS_CMPL:
		uet_rq_complete_in_error(qp, IBV_WC_LOC_PROT_ERR);
		break;
	case UET_RC_BAD_MKEY:
	case UET_RC_BAD_ADDR:
	case UET_RC_OP_VIOLATION:
	case UET_RC_AT_NO_TRANS:
	case UET_RC_AMO_UNALIGNED:
		uet_qp_raise(qp, IBV_EVENT_QP_ACCESS_ERR);
		break;
	default:
		uet_qp_raise(qp, IBV_EVENT_QP_REQ_ERR);
	}
}

static enum uet_return_code not_ready(struct uet_delivery *delivery,
				      uint8_t nack_code, uint8_t vendor_code)
{
	delivery->nack_code = nack_code;
	delivery->vendor_code = vendor_code;
	return NOT_READY;
}

static enum uet_return_code no_receive(const struct uet_ses_qp *qp,
				       struct uet_delivery *delivery)
{
	return not_ready(delivery, UET_NACK_NO_RESOURCE,
			 qp->attr.min_rnr_timer);
}

/* Checks the whole range at the start, so that a bad one touches nothing. */
static enum uet_return_code
check_rma(struct uet_ses_qp *qp, const struct uet_flow *flow, uint32_t access)
{
	struct uet_span span;

	if (!(qp->attr.access & access))
		return UET_RC_PERM_VIOLATION;
	return uet_key_remote(qp, flow->pd, flow->key, flow->addr, flow->length,
			      access, &span);
}

/* A packet of the wrong size has taken its PSN, so it is not just dropped. */
static enum uet_return_code misfit(struct uet_ses_qp *qp)
{
	qp->ses->counters->rx_malformed++;
	return UET_RC_UNSUPPORTED_SIZE;
}

static enum uet_return_code begin_read(struct uet_ses_qp *qp,
				       struct uet_flow *flow,
				       struct uet_delivery *delivery)
{
	enum uet_return_code code = check_rma(qp, flow, IBV_ACCESS_REMOTE_READ);

	if (code != UET_RC_OK)
		return code;
	if (uet_flow_piece(flow, 0) > qp->ses->config.max_payload)
		return misfit(qp);
	if (!uet_read_has_room(qp))
		return not_ready(delivery, UET_NACK_NO_SES_MSG_AVAIL, 0);
	uet_read_queue(qp, flow);
	return UET_RC_OK;
}

/* Finds what the message needs, before any of it is executed. */
static enum uet_return_code begin(struct uet_ses_qp *qp, struct uet_flow *flow,
				  const struct uet_request *req,
				  struct uet_delivery *delivery)
{
	struct uet_ses_srq *srq = qp->srq;
	enum uet_return_code code;

	flow->pd = qp->pd;
	if (qp->type == IBV_QPT_XRC_RECV) {
		srq = uet_ids_find(&qp->ses->srqs,
				   uet_hd_srq(flow->header_data));
		if (!srq || srq->xrcd != qp->xrcd)
			return UET_RC_BAD_INDEX;
		flow->pd = srq->pd;
	}

	switch (flow->opcode) {
	case UET_OP_SEND:
		if (uet_qp_matches_tags(qp) ? !uet_tags_begin(qp, flow, req) :
					      !uet_rq_take(qp, srq))
			return no_receive(qp, delivery);
		if (flow->length - flow->skip >
		    uet_rq_capacity(&qp->target.recv))
			return UET_RC_TOO_LONG;
		return UET_RC_OK;
	case UET_OP_WRITE:
		code = check_rma(qp, flow, IBV_ACCESS_REMOTE_WRITE);
		if (code == UET_RC_OK && flow->header_data & UET_HD_IMM &&
		    !uet_rq_take(qp, srq))
			return no_receive(qp, delivery);
		return code;
	}

	if (!uet_qp_is_reliable(qp))
		return UET_RC_UNSUPPORTED_OP;
	switch (flow->opcode) {
	case UET_OP_READ:
		return begin_read(qp, flow, delivery);
	case UET_OP_FETCHING_ATOMIC:
		if (!delivery->may_guarantee)
			return not_ready(delivery, UET_NACK_NO_GTD_DEL_AVAIL,
					 0);
		return UET_RC_OK;
	case UET_OP_ATOMIC:
		return UET_RC_OK;
	default:
		return UET_RC_UNSUPPORTED_OP;
	}
}

static bool is_atomic(const struct uet_ses_req *hdr)
{
	return hdr->opcode == UET_OP_ATOMIC ||
	       hdr->opcode == UET_OP_FETCHING_ATOMIC;
}

/* The first packet tells how the message is cut: the ends need not agree. */
static bool describe(struct uet_flow *flow, const struct uet_request *req)
{
	const struct uet_ses_req *hdr = &req->hdr;

	*flow = (struct uet_flow){
		.opcode = hdr->opcode,
		.message_id = hdr->message_id,
		.length = hdr->request_length,
		.mtu = hdr->opcode == UET_OP_READ ?
			       uet_hd_mtu(hdr->header_data) :
		       hdr->eom ? UET_MAX_MSG_SIZE :
				  req->len,
		.key = uet_req_key(hdr),
		.addr = hdr->buffer_offset,
		.header_data = hdr->header_data,
		.request_psn = req->packet->hdr.req.psn,
	};
	list_init(&flow->node);
	if (flow->mtu < UET_MIN_MTU || flow->length > UET_MAX_MSG_SIZE)
		return false;
	flow->msg.packets = uet_packets_for(flow->length, flow->mtu);
	return true;
}

/* Whether @req is exactly packet @index of @flow. */
static bool fits(const struct uet_flow *flow, const struct uet_request *req,
		 uint32_t index)
{
	const struct uet_ses_req *hdr = &req->hdr;

	if (index >= flow->msg.packets || hdr->opcode != flow->opcode ||
	    hdr->message_id != flow->message_id || hdr->som != !index ||
	    hdr->eom != (index + 1 == flow->msg.packets) ||
	    hdr->message_offset != index * flow->mtu)
		return false;
	if (is_atomic(hdr))
		return hdr->som && hdr->eom;
	return req->len ==
	       (hdr->opcode == UET_OP_READ ? 0 : uet_flow_piece(flow, index));
}

static enum uet_return_code place(struct uet_ses_qp *qp,
				  const struct uet_flow *flow,
				  const struct uet_request *req)
{
	uint32_t offset = req->hdr.message_offset;
	enum uet_return_code code;
	struct uet_span span;

	if (unlikely(req->hdr.ie))
		return UET_RC_INITIATOR_ERR;
	if (flow->discard || flow->opcode == UET_OP_READ)
		return UET_RC_OK;
	if (flow->opcode == UET_OP_SEND) {
		uint32_t skip = offset ? 0 : flow->skip;

		if (uet_rq_place(qp, offset + skip - flow->skip,
				 req->data + skip, req->len - skip))
			return UET_RC_OK;
		/* With no receive to fail, its XRC SRQ has gone. */
		return qp->target.recv.cq ? UET_RC_HOST_UNSUCCESS_CMPL :
					    UET_RC_BAD_INDEX;
	}

	code = uet_key_remote(qp, flow->pd, flow->key, flow->addr + offset,
			      req->len, IBV_ACCESS_REMOTE_WRITE, &span);
	if (code == UET_RC_OK &&
	    !uet_span_write(qp->ses, &span, req->data, req->len))
		return UET_RC_AT_NO_TRANS;
	return code;
}

static enum uet_return_code finish(struct uet_ses_qp *qp,
				   const struct uet_flow *flow)
{
	bool send = flow->opcode == UET_OP_SEND;
	enum uetdv_cqe_opcode opcode =
		send ? UETDV_CQE_RECV : UETDV_CQE_RECV_RDMA_WITH_IMM;
	struct uetdv_cqe cqe;

	if (flow->discard || !(send || (flow->opcode == UET_OP_WRITE &&
					flow->header_data & UET_HD_IMM)))
		return UET_RC_OK;
	if (unlikely(!qp->target.recv.cq))
		return UET_RC_BAD_INDEX; /* its XRC SRQ has gone */

	cqe = uet_rq_cqe(flow->header_data, flow->length, qp->attr.dest_qpn);
	if (unlikely(send && flow->header_data & UET_HD_INVALIDATE)) {
		if (!uet_key_invalidate(qp, flow->key, true)) {
			uet_rq_complete_in_error(qp, IBV_WC_MW_BIND_ERR);
			uet_target_fail(qp, UET_RC_BAD_MKEY); /* UC too */
			return UET_RC_BAD_MKEY;
		}
		cqe.flags |= UETDV_CQE_WITH_INV;
		cqe.imm_data = flow->key;
	}
	if (unlikely(flow->match))
		opcode = uet_tags_finish(flow, &cqe);
	uet_rq_complete(qp, opcode, &cqe);
	return UET_RC_OK;
}

static enum uet_return_code execute(struct uet_ses_qp *qp,
				    const struct uet_request *req,
				    struct uet_delivery *delivery)
{
	struct uet_flow *flow = qp->target.flow;
	enum uet_return_code code = UET_RC_OK;
	uint32_t index;

	if (!flow) {
		flow = uet_pool_get(&qp->ses->flows);
		if (unlikely(!flow))
			return not_ready(delivery, UET_NACK_NO_SES_MSG_AVAIL,
					 0);
		qp->target.flow = flow;
		if (unlikely(!describe(flow, req)))
			return misfit(qp);
	}
	index = req->packet->hdr.req.psn - flow->request_psn;
	if (unlikely(!fits(flow, req, index)))
		return misfit(qp);

	if (!index && !req->hdr.ie)
		code = begin(qp, flow, req, delivery);
	if (unlikely(code != UET_RC_OK))
		return code;
	if (is_atomic(&req->hdr) && !req->hdr.ie)
		return uet_atomic_execute(qp, flow->pd, req,
					  delivery->response);

	code = place(qp, flow, req);
	flow->msg.available = index + 1; /* each piece of a READ is asked for */
	return code == UET_RC_OK && req->hdr.eom ? finish(qp, flow) : code;
}

/*
 * Only a packet of the message in progress can be placed out of turn, and not
 * its last: nothing else is sure to leave what verbs order would.
 */
static enum uet_verdict execute_early(struct uet_ses_qp *qp,
				      const struct uet_request *req)
{
	const struct uet_flow *flow = qp->target.flow;

	if (flow && !req->hdr.eom && !qp->target.error &&
	    fits(flow, req, req->packet->hdr.req.psn - flow->request_psn) &&
	    place(qp, flow, req) == UET_RC_OK)
		return UET_EXECUTED;
	return UET_HOLD;
}

/* UC drops the message, and tells its sender nothing. */
static void discard(struct uet_ses_qp *qp, enum uet_return_code code)
{
	if (code == NOT_READY)
		qp->ses->counters->rx_not_ready++;
	if (code == UET_RC_TOO_LONG || code == UET_RC_HOST_UNSUCCESS_CMPL)
		uet_target_fail(qp, code); /* our own receive is at fault */
	if (qp->target.flow)
		qp->target.flow->discard = true;
}

static enum uet_verdict deliver(void *owner,
				const struct uet_pds_packet *packet,
				struct uet_delivery *delivery)
{
	struct uet_ses_qp *qp = owner;
	enum uet_return_code code;
	struct uet_request req;

	if (!uet_request_parse(qp->ses, &req, packet))
		return UET_DROPPED;
	/* A first guess at the generation may arrive after the right one. */
	if (unlikely(uet_req_generation(&req.hdr) != qp->generation ||
		     uet_qpn(req.hdr.pid_on_fep, req.hdr.resource_index) !=
			     qp->num)) {
		qp->ses->counters->rx_bad_generation++;
		return UET_DROPPED;
	}
	if (unlikely(delivery->early))
		return execute_early(qp, &req);

	code = qp->target.error ? qp->target.error :
				  execute(qp, &req, delivery);
	if (unlikely(code != UET_RC_OK && !uet_qp_is_reliable(qp))) {
		discard(qp, code);
		code = UET_RC_OK;
	}
	if (code != UET_RC_OK || req.hdr.eom)
		end_flow(qp);
	if (unlikely(code == NOT_READY))
		return UET_NOT_READY;

	if (code == UET_RC_OK && delivery->response->next_hdr != UET_HDR_NONE)
		return UET_GUARANTEED;
	uet_target_respond(delivery->response, &req.hdr, code);
	if (likely(code == UET_RC_OK)) {
		delivery->ends_message = req.hdr.eom;
		return UET_EXECUTED;
	}
	/* The initiator's own error is none of this QP's. */
	if (code != UET_RC_INITIATOR_ERR)
		uet_target_fail(qp, code);
	return UET_FAILED;
}

static enum uet_answer no_response(void *owner, struct uet_pds_msg *msg,
				   uint32_t index,
				   const struct uet_pds_packet *packet)
{
	return UET_ANSWER_NONE;
}

/* Read data always has a place to go, so this initiator is none of ours. */
static uint64_t never_ready(void *owner, struct uet_pds_msg *msg,
			    uint8_t vendor_code)
{
	return UET_NEVER;
}

static bool expects_nothing(void *owner)
{
	return false;
}

const struct uet_pdc_ops uet_target_ops = {
	.next_message = uet_read_next,
	.build = uet_read_build_piece,
	.response = no_response,
	.not_ready = never_ready,
	.acked = uet_read_acked,
	.deliver = deliver,
	.expects_data = expects_nothing,
	.closed = closed,
};
