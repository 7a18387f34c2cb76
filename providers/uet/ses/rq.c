// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Receive queues, shared or not. A QP holds one receive WQE at a time. */
#include "ses/private.h"

int uet_ses_add_srq(struct uet_ses *ses, struct uet_ses_srq *srq)
{
	return uet_ids_alloc(&ses->srqs, srq, ses->now_ns, &srq->num);
}

void uet_ses_remove_srq(struct uet_ses *ses, struct uet_ses_srq *srq)
{
	struct uet_ses_qp *qp;

	uet_ids_free(&ses->srqs, srq->num, ses->now_ns);
	uet_tags_destroy(srq);
	if (!srq->xrcd)
		return;

	/* No QP is tied to an XRC SRQ, yet one may be in mid-message to it. */
	list_for_each(&ses->qps, qp, all)
		if (qp->target.recv.srq == srq)
			qp->target.recv = (struct uet_ses_recv){ 0 };
}

static void check_limit(struct uet_ses_srq *srq, uint32_t left)
{
	if (left >= srq->limit)
		return;
	srq->limit = 0;
	if (srq->event)
		srq->event(srq, IBV_EVENT_SRQ_LIMIT_REACHED);
}

/*
 * Takes the next WQE of @srq, or of the QP's own queue if that is NULL. One
 * left over from a message that UC has dropped is used again.
 */
bool uet_rq_take(struct uet_ses_qp *qp, struct uet_ses_srq *srq)
{
	struct uet_ses_recv *recv = &qp->target.recv;
	struct uet_ses_wq *wq = srq ? &srq->wq : &qp->rq;
	uint32_t index =
		atomic_load_explicit(&wq->fetched, memory_order_relaxed);
	uint32_t posted = atomic_load(&wq->posted);
	const struct uetdv_recv_wqe *wqe;
	uint32_t max_sge;

	if (unlikely(recv->cq))
		return true;
	if (index == posted)
		return false;

	wqe = uet_ses_wqe(wq, index);
	max_sge = (uint32_t)((wq->stride - sizeof(*wqe)) / sizeof(*recv->sge));
	recv->cq = srq && srq->cq ? srq->cq : qp->recv_cq;
	recv->srq = srq;
	recv->pd = srq ? srq->pd : qp->pd;
	recv->wr_id = wqe->wr_id;
	recv->tag = 0;
	recv->app_context = 0;
	recv->wqe_index = index;
	recv->num_sge = wqe->num_sge;
	/* A malformed WQE has room for nothing, and so completes in error. */
	if (recv->num_sge > min_u32(max_sge, UET_MAX_SGE))
		recv->num_sge = 0;
	memcpy(recv->sge, wqe + 1, recv->num_sge * sizeof(*recv->sge));
	atomic_store_explicit(&wq->fetched, index + 1, memory_order_release);

	if (srq)
		check_limit(srq, posted - index - 1);
	return true;
}

uint64_t uet_rq_capacity(const struct uet_ses_recv *recv)
{
	uint64_t capacity = 0;

	for (uint32_t i = 0; i < recv->num_sge; i++)
		capacity += recv->sge[i].length;
	return capacity;
}

bool uet_rq_place(struct uet_ses_qp *qp, uint32_t offset, const void *data,
		  uint32_t len)
{
	const struct uet_ses_recv *recv = &qp->target.recv;
	const struct uet_sgl sgl = { recv->pd, recv->sge, recv->num_sge };

	return uet_sgl_write(qp->ses, &sgl, offset, data, len);
}

/* What a CQE says of the message, whichever WQE takes it. */
struct uetdv_cqe uet_rq_cqe(uint64_t header_data, uint32_t byte_len,
			    uint32_t src_qp)
{
	struct uetdv_cqe cqe = { .byte_len = byte_len, .src_qp = src_qp };

	if (header_data & UET_HD_IMM) {
		cqe.flags |= UETDV_CQE_WITH_IMM;
		cqe.imm_data = (uint32_t)header_data;
	}
	if (header_data & UET_HD_SOLICITED)
		cqe.flags |= UETDV_CQE_SOLICITED;
	return cqe;
}

void uet_rq_report(struct uet_ses_qp *qp, enum uetdv_cqe_opcode opcode,
		   struct uetdv_cqe *cqe)
{
	const struct uet_ses_recv *recv = &qp->target.recv;

	cqe->wr_id = recv->wr_id;
	cqe->tag = recv->tag;
	cqe->app_context = recv->app_context;
	cqe->wqe_index = recv->wqe_index;
	if (recv->srq) {
		cqe->flags |= UETDV_CQE_SRQ;
		cqe->srq_num = recv->srq->num;
	}
	uet_cq_push(qp, recv->cq, opcode, cqe);
}

void uet_rq_complete(struct uet_ses_qp *qp, enum uetdv_cqe_opcode opcode,
		     struct uetdv_cqe *cqe)
{
	struct uet_ses_recv *recv = &qp->target.recv;

	if (unlikely(!recv->cq))
		return;
	uet_rq_report(qp, opcode, cqe);
	recv->cq = NULL;
	recv->srq = NULL;
	recv->num_sge = 0;
}

void uet_rq_complete_in_error(struct uet_ses_qp *qp, enum ibv_wc_status status)
{
	uet_rq_complete(qp, UETDV_CQE_RECV,
			&(struct uetdv_cqe){ .syndrome = status });
}

void uet_rq_flush(struct uet_ses_qp *qp)
{
	while (uet_rq_take(qp, NULL))
		uet_rq_complete_in_error(qp, IBV_WC_WR_FLUSH_ERR);
}
