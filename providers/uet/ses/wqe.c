// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Checks a send WQE, which the application may have written by hand. */
#include "ses/private.h"

#define QP_BIT(type) (1U << (type))
#define RELIABLE (QP_BIT(IBV_QPT_RC) | QP_BIT(IBV_QPT_XRC_SEND))
#define CONNECTED (RELIABLE | QP_BIT(IBV_QPT_UC))

#define ANY_WQE_FLAGS \
	(UETDV_WQE_SIGNALED | UETDV_WQE_FENCE | UETDV_WQE_SOLICITED)
#define DATA_FLAGS (UETDV_WQE_INLINE | UETDV_WQE_WITH_IMM)

static const struct wqe_format {
	uint32_t qp_types;
	uint8_t opcode; /* NO_OP if nothing is sent */
	uint8_t prefix; /* bytes before the data segments */
	uint16_t flags;
	bool has_data;
	uint32_t access; /* that its data segments need */
} formats[] = {
	[UETDV_WQE_SEND] = { CONNECTED | QP_BIT(IBV_QPT_UD), UET_OP_SEND,
			     .flags = DATA_FLAGS | UETDV_WQE_WITH_INV,
			     .has_data = true },
	[UETDV_WQE_RDMA_WRITE] = { CONNECTED, UET_OP_WRITE, .flags = DATA_FLAGS,
				   .has_data = true },
	[UETDV_WQE_RDMA_READ] = { RELIABLE, UET_OP_READ, .has_data = true,
				  .access = IBV_ACCESS_LOCAL_WRITE },
	[UETDV_WQE_COMP_SWAP] = { RELIABLE, UET_OP_FETCHING_ATOMIC,
				  sizeof(struct uetdv_atomic_seg),
				  .has_data = true,
				  .access = IBV_ACCESS_LOCAL_WRITE },
	[UETDV_WQE_FETCH_ADD] = { RELIABLE, UET_OP_FETCHING_ATOMIC,
				  sizeof(struct uetdv_atomic_seg),
				  .has_data = true,
				  .access = IBV_ACCESS_LOCAL_WRITE },
	[UETDV_WQE_ATOMIC_WRITE] = { RELIABLE, UET_OP_ATOMIC,
				     sizeof(struct uetdv_atomic_seg),
				     .has_data = true },
	[UETDV_WQE_BIND_MW] = { CONNECTED, UET_OP_NO_OP,
				.prefix = sizeof(struct uetdv_bind_seg) },
	[UETDV_WQE_LOCAL_INV] = { CONNECTED, .opcode = UET_OP_NO_OP },
};

struct uet_sgl uet_wqe_sgl(const struct uet_ses_qp *qp,
			   const struct uet_flow *flow)
{
	const uint8_t *segments = flow->segments;

	return (struct uet_sgl){
		.pd = qp->pd,
		.sge = (const void *)(segments +
				      formats[flow->wqe.opcode].prefix),
		.num_sge = flow->wqe.num_sge,
	};
}

static bool well_formed(const struct uet_ses_qp *qp,
			const struct uetdv_send_wqe *wqe)
{
	const uint16_t imm_and_inv = UETDV_WQE_WITH_IMM | UETDV_WQE_WITH_INV;
	const struct wqe_format *format;
	size_t len;

	if (wqe->opcode >= ARRAY_SIZE(formats) || wqe->reserved)
		return false;
	format = &formats[wqe->opcode];
	if (!(format->qp_types & QP_BIT(qp->type)) ||
	    wqe->flags & ~(format->flags | ANY_WQE_FLAGS) ||
	    (wqe->flags & imm_and_inv) == imm_and_inv ||
	    (wqe->flags & UETDV_WQE_WITH_INV && qp->type == IBV_QPT_UD))
		return false;

	len = sizeof(*wqe) + format->prefix;
	if (wqe->flags & UETDV_WQE_INLINE)
		len += wqe->inline_len;
	else if (format->has_data)
		len += wqe->num_sge * sizeof(struct uetdv_data_seg);
	return len <= qp->sq.stride && wqe->num_sge <= UET_MAX_SGE;
}

static bool suits_mode(const struct uet_ses_qp *qp, const struct uet_flow *flow)
{
	return qp->attr.mode != UET_QP_RUDI || flow->opcode == UET_OP_READ ||
	       (flow->opcode == UET_OP_WRITE &&
		!(flow->wqe.flags & UETDV_WQE_WITH_IMM));
}

static uint64_t max_length(const struct uet_ses_qp *qp,
			   const struct uet_flow *flow)
{
	if (qp->type == IBV_QPT_UD)
		return flow->mtu;
	if (qp->attr.mode == UET_QP_RUDI)
		return (uint64_t)flow->mtu * UET_RUDI_MAX_PACKETS;
	return UET_MAX_MSG_SIZE;
}

/* Finds the length, and any bad key before a byte has left. */
static enum ibv_wc_status check_data(struct uet_ses_qp *qp,
				     struct uet_flow *flow)
{
	uint32_t access = formats[flow->wqe.opcode].access;
	struct uet_sgl sgl = uet_wqe_sgl(qp, flow);
	uint64_t length = 0;

	if (flow->wqe.flags & UETDV_WQE_INLINE) {
		length = flow->wqe.inline_len;
		sgl.num_sge = 0;
	} else if (flow->opcode == UET_OP_ATOMIC && !sgl.num_sge) {
		length = UET_ATOMIC_SIZE;
	}
	for (uint32_t i = 0; i < sgl.num_sge; i++)
		length += sgl.sge[i].length;
	if (length > max_length(qp, flow) ||
	    (uet_flow_is_atomic(flow) && length != UET_ATOMIC_SIZE))
		return IBV_WC_LOC_LEN_ERR;
	flow->length = (uint32_t)length;

	for (uint32_t i = 0; i < sgl.num_sge; i++) {
		const struct uetdv_data_seg *sge = &sgl.sge[i];
		struct uet_span span;

		if (sge->length &&
		    !uet_key_local(qp->ses, qp->pd, sge->lkey, sge->addr,
				   sge->length, access, &span))
			return IBV_WC_LOC_PROT_ERR;
	}
	return IBV_WC_SUCCESS;
}

static uint64_t header_data(const struct uet_ses_qp *qp,
			    const struct uet_flow *flow)
{
	const struct uetdv_send_wqe *wqe = &flow->wqe;
	uint64_t data = 0;

	if (wqe->flags & UETDV_WQE_WITH_IMM)
		data |= UET_HD_IMM | (uint32_t)wqe->imm_data;
	if (wqe->flags & UETDV_WQE_SOLICITED)
		data |= UET_HD_SOLICITED;
	if (wqe->flags & UETDV_WQE_WITH_INV)
		data |= UET_HD_INVALIDATE;
	if (flow->opcode == UET_OP_READ)
		data |= uet_hd_from_mtu(flow->mtu);
	if (qp->type == IBV_QPT_XRC_SEND)
		data |= (uint64_t)(wqe->dest & UET_HD_SRQ_MASK)
			<< UET_HD_SRQ_SHIFT;
	return data;
}

/* Fills in the message that flow->wqe asks for. */
enum ibv_wc_status uet_wqe_decode(struct uet_ses_qp *qp, struct uet_flow *flow)
{
	const struct uetdv_send_wqe *wqe = &flow->wqe;
	bool datagram = qp->type == IBV_QPT_UD;

	if (unlikely(!well_formed(qp, wqe)))
		return IBV_WC_LOC_QP_OP_ERR;
	flow->opcode =
		datagram ? UET_OP_DATAGRAM_SEND : formats[wqe->opcode].opcode;
	if (unlikely(!suits_mode(qp, flow)))
		return IBV_WC_LOC_QP_OP_ERR;

	flow->mtu = datagram ? qp->ses->config.max_payload : qp->attr.mtu;
	flow->header_data = header_data(qp, flow);
	if (wqe->opcode != UETDV_WQE_SEND) {
		flow->key = wqe->rkey;
		flow->addr = wqe->remote_addr;
	} else if (wqe->flags & UETDV_WQE_WITH_INV) {
		flow->key = wqe->rkey;
	}

	return formats[wqe->opcode].has_data ? check_data(qp, flow) :
					       IBV_WC_SUCCESS;
}
