// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting one request, through either interface. */
#include "test.h"

#define MAX_INLINE_PIECES 32

static int count_sges(const struct ibv_sge *sge)
{
	return sge->addr || sge->length || sge->lkey;
}

static int post_classic(struct ibv_qp *qp, const struct work *work)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = work->id,
		.opcode = work->opcode,
		.send_flags = work->flags,
		.sg_list = work->list,
		.num_sge = work->num_sge,
		.imm_data = work->imm,
		.wr.rdma = { work->remote.addr, work->remote.rkey },
		.qp_type.xrc.remote_srqn = work->dest,
	};
	bool adds = work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

	if (adds || work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.compare_add = adds ? work->operand : work->compare;
		wr.wr.atomic.swap = adds ? 0 : work->operand;
		wr.wr.atomic.rkey = work->remote.rkey;
	} else if (work->opcode == IBV_WR_BIND_MW) {
		wr.bind_mw.mw = work->mw;
		wr.bind_mw.rkey = work->key;
		wr.bind_mw.bind_info = work->bind;
	} else if (work->key) {
		wr.invalidate_rkey = work->key;
	}
	if (qp->qp_type == IBV_QPT_UD) {
		wr.wr.ud.ah = work->ah;
		wr.wr.ud.remote_qpn = work->dest;
		wr.wr.ud.remote_qkey = work->qkey;
	}
	return ibv_post_send(qp, &wr, &bad);
}

/* Returns whether the operation takes data. */
static bool start_operation(struct ibv_qp_ex *qp, const struct work *work)
{
	uint32_t rkey = work->remote.rkey;
	uint64_t addr = work->remote.addr;

	switch (work->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		return true;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, work->imm);
		return true;
	case IBV_WR_SEND_WITH_INV:
		ibv_wr_send_inv(qp, work->key);
		return true;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, rkey, addr);
		return true;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, rkey, addr, work->imm);
		return true;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, rkey, addr);
		return true;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, rkey, addr, work->operand);
		return true;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, rkey, addr, work->compare,
				      work->operand);
		return true;
	case IBV_WR_ATOMIC_WRITE:
		ibv_wr_atomic_write(qp, rkey, addr, &work->operand);
		return false;
	case IBV_WR_BIND_MW:
		ibv_wr_bind_mw(qp, work->mw, work->key, &work->bind);
		return false;
	case IBV_WR_LOCAL_INV:
		ibv_wr_local_inv(qp, work->key);
		return false;
	default:
		FAIL("opcode %d has no builder", work->opcode);
	}
}

static void set_data(struct ibv_qp_ex *qp, const struct work *work)
{
	struct ibv_data_buf pieces[MAX_INLINE_PIECES];
	const struct ibv_sge *sge = work->list;

	if (!(work->flags & IBV_SEND_INLINE)) {
		if (work->num_sge == 1)
			ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
		else
			ibv_wr_set_sge_list(qp, work->num_sge, sge);
		return;
	}
	CHECK(work->num_sge <= MAX_INLINE_PIECES);
	for (int i = 0; i < work->num_sge; i++)
		pieces[i] =
			(struct ibv_data_buf){ (void *)(uintptr_t)sge[i].addr,
					       sge[i].length };
	if (work->num_sge == 1)
		ibv_wr_set_inline_data(qp, pieces->addr, pieces->length);
	else
		ibv_wr_set_inline_data_list(qp, work->num_sge, pieces);
}

static int post_extended(struct ibv_qp *base, const struct work *work)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(base);

	CHECK(qp);
	ibv_wr_start(qp);
	qp->wr_id = work->id;
	qp->wr_flags = work->flags & ~IBV_SEND_INLINE;
	if (start_operation(qp, work))
		set_data(qp, work);
	if (base->qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, work->ah, work->dest, work->qkey);
	else if (base->qp_type == IBV_QPT_XRC_SEND)
		ibv_wr_set_xrc_srqn(qp, work->dest);
	return ibv_wr_complete(qp);
}

int try_work(struct ibv_qp *qp, struct work work)
{
	const struct side *s = qp->qp_context;

	if (!work.list) {
		work.list = &work.local;
		work.num_sge = count_sges(&work.local);
	}
	if (!work.unsignalled)
		work.flags |= IBV_SEND_SIGNALED;
	return s->init.send_ops_flags ? post_extended(qp, &work) :
					post_classic(qp, &work);
}

int try_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { id, NULL, &sge, count_sges(&sge) };

	return ibv_post_recv(qp, &wr, &bad);
}

int try_srq_recv(struct ibv_srq *srq, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { id, NULL, &sge, count_sges(&sge) };

	return ibv_post_srq_recv(srq, &wr, &bad);
}
