// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Operations on the tag list of a matching SRQ. */
#include "ses/matching.h"
#include "verbs/srq.h"

static int translate(struct uet_tag_op *op, const struct ibv_ops_wr *wr)
{
	*op = (struct uet_tag_op){
		.signaled = wr->flags & IBV_OPS_SIGNALED,
		.wr_id = wr->wr_id,
		.unexpected = wr->tm.unexpected_cnt,
	};
	switch (wr->opcode) {
	case IBV_WR_TAG_ADD:
		if ((uint32_t)wr->tm.add.num_sge > UET_MAX_TAG_SGE)
			return EINVAL;
		op->opcode = UET_TAG_ADD;
		op->recv_wr_id = wr->tm.add.recv_wr_id;
		op->tag = wr->tm.add.tag;
		op->mask = wr->tm.add.mask;
		op->num_sge = (uint32_t)wr->tm.add.num_sge;
		set_data_segs(op->sge, wr->tm.add.sg_list, op->num_sge);
		return 0;
	case IBV_WR_TAG_DEL:
		op->opcode = UET_TAG_DEL;
		op->handle = wr->tm.handle;
		return 0;
	case IBV_WR_TAG_SYNC:
		op->opcode = UET_TAG_SYNC;
		return 0;
	default:
		return EINVAL;
	}
}

int uet_post_srq_ops(struct ibv_srq *ibv, struct ibv_ops_wr *wr,
		     struct ibv_ops_wr **bad_wr)
{
	struct uet_engine *engine = engine_of(ibv->context);
	struct uet_srq *srq = to_uet_srq(ibv);
	struct uet_ses *ses = uet_engine_enter(engine);
	int err = 0;

	for (; wr; wr = wr->next) {
		struct uet_tag_op op;

		err = srq->type == IBV_SRQT_TM ? translate(&op, wr) : EINVAL;
		if (!err)
			err = uet_ses_tag_op(ses, &srq->ses, &op);
		if (err) {
			*bad_wr = wr;
			break;
		}
		if (op.opcode == UET_TAG_ADD)
			wr->tm.handle = op.handle;
	}
	uet_engine_leave(engine);
	return set_errno(err);
}
