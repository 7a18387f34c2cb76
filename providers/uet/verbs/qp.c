// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making and destroying QPs. */
#include "verbs/qp.h"

#include <stdlib.h>

#include "ses/matching.h"
#include "util/log.h"
#include "verbs/cq.h"
#include "verbs/srq.h"
#include "verbs/xrcd.h"

#define OP(name) (1U << IBV_WR_##name)
#define UD_OPCODES (OP(SEND) | OP(SEND_WITH_IMM))
#define UC_OPCODES                                                             \
	(UD_OPCODES | OP(RDMA_WRITE) | OP(RDMA_WRITE_WITH_IMM) | OP(BIND_MW) | \
	 OP(LOCAL_INV) | OP(SEND_WITH_INV))
#define RC_OPCODES                                             \
	(UC_OPCODES | OP(RDMA_READ) | OP(ATOMIC_CMP_AND_SWP) | \
	 OP(ATOMIC_FETCH_AND_ADD) | OP(ATOMIC_WRITE))

#define SUPPORTED_ATTRS                                \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | \
	 IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static void on_event(struct uet_ses_qp *ses, enum ibv_event_type type)
{
	struct uet_qp_core *core = container_of(ses, struct uet_qp_core, ses);
	struct uet_qp *qp;

	list_for_each(&core->handles, qp, on_core)
		uet_event_raise(&qp->async, type);
}

static struct uet_qp *alloc_handle(struct ibv_context *context,
				   enum ibv_qp_type type, void *qp_context)
{
	struct uet_qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;
	qp->ibv.context = context;
	qp->ibv.qp_context = qp_context;
	qp->ibv.qp_type = type;
	pthread_mutex_init(&qp->ibv.mutex, NULL);
	uet_event_source_init(&qp->async, &to_uet_context(context)->async);
	qp->async.event.element.qp = &qp->ibv;
	list_init(&qp->groups);
	return qp;
}

static void attach_handle(struct uet_qp *qp, struct uet_qp_core *core)
{
	qp->core = core;
	qp->sq.ses = &core->ses.sq;
	qp->rq.ses = &core->ses.rq;
	core->num_handles++;
	list_add_tail(&core->handles, &qp->on_core);
}

/* A send_ops_flags bit has the number of its opcode, with one exception. */
static uint64_t send_ops_flags(uint32_t opcodes)
{
	return (opcodes & ~OP(ATOMIC_WRITE)) |
	       (opcodes & OP(ATOMIC_WRITE) ? IBV_QP_EX_WITH_ATOMIC_WRITE : 0);
}

static int take_features(struct uet_qp *qp,
			 const struct ibv_qp_init_attr_ex *attr)
{
	switch (attr->qp_type) {
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		qp->opcodes = RC_OPCODES;
		break;
	case IBV_QPT_UC:
		qp->opcodes = UC_OPCODES;
		break;
	case IBV_QPT_UD:
		qp->opcodes = UD_OPCODES;
		break;
	case IBV_QPT_XRC_RECV:
		break;
	default:
		return EOPNOTSUPP;
	}
	if (attr->comp_mask & ~SUPPORTED_ATTRS)
		return EOPNOTSUPP;

	if (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) {
		if (attr->create_flags & ~IBV_QP_CREATE_BLOCK_SELF_MCAST_LB)
			return EOPNOTSUPP;
		qp->core->ses.block_own_multicast = attr->create_flags;
	}
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) {
		if (attr->send_ops_flags & ~send_ops_flags(qp->opcodes))
			return EOPNOTSUPP;
		uet_qp_set_wr_ops(&qp->ex);
	}
	return 0;
}

/* There is always room for a bind segment, or an atomic one and its SGE. */
static uint32_t send_wqe_size(const struct uet_qp *qp, uint32_t max_inline)
{
	uint32_t body = qp->sq.max_sge * sizeof(struct uetdv_data_seg);

	if (qp->ibv.qp_type != IBV_QPT_UD)
		body += sizeof(struct uetdv_atomic_seg);
	return ALIGN_UP(sizeof(struct uetdv_send_wqe) +
				max_u32(body, max_inline),
			UET_RING_ALIGN);
}

static int make_sq(struct uet_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		   const struct ibv_qp_cap *cap)
{
	uint32_t stride;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) ||
	    !BELONGS_TO(attr->pd, qp->ibv.context) ||
	    !BELONGS_TO(attr->send_cq, qp->ibv.context))
		return EINVAL;
	if (cap->max_send_wr > UET_MAX_WR || cap->max_send_sge > UET_MAX_SGE ||
	    cap->max_inline_data > UET_MAX_INLINE)
		return EINVAL;

	qp->ibv.pd = attr->pd;
	qp->ibv.send_cq = attr->send_cq;
	qp->core->ses.pd = protection_of(attr->pd);
	qp->core->ses.send_cq = &to_uet_cq(attr->send_cq)->ses;
	qp->object.uses[0] = &to_uet_pd(attr->pd)->object;
	qp->object.uses[1] = &to_uet_cq(attr->send_cq)->object;

	qp->wqe_flags = attr->sq_sig_all ? UETDV_WQE_SIGNALED : 0;
	qp->sq.max_sge = max_u32(cap->max_send_sge, 1);
	stride = send_wqe_size(qp, cap->max_inline_data);
	qp->max_inline =
		min_u32(stride - sizeof(struct uetdv_send_wqe), UET_MAX_INLINE);
	return uet_wq_init(&qp->sq, attr->pd, UET_RING_SQ, cap->max_send_wr,
			   stride);
}

static int use_srq(struct uet_qp *qp, struct ibv_srq *ibv_srq)
{
	struct uet_srq *srq = to_uet_srq(ibv_srq);

	if (ibv_srq->context != qp->ibv.context || srq->type == IBV_SRQT_XRC)
		return EINVAL;
	qp->ibv.srq = ibv_srq;
	qp->core->ses.srq = &srq->ses;
	qp->object.uses[3] = &srq->object;
	return 0;
}

static int make_rq(struct uet_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;

	if (!BELONGS_TO(attr->recv_cq, qp->ibv.context))
		return EINVAL;
	qp->ibv.recv_cq = attr->recv_cq;
	qp->core->ses.recv_cq = &to_uet_cq(attr->recv_cq)->ses;
	qp->object.uses[2] = &to_uet_cq(attr->recv_cq)->object;
	if (attr->srq)
		return use_srq(qp, attr->srq);

	if (cap->max_recv_wr > UET_MAX_WR || cap->max_recv_sge > UET_MAX_SGE)
		return EINVAL;
	qp->rq.max_sge = max_u32(cap->max_recv_sge, 1);
	return uet_wq_init(&qp->rq, attr->pd, UET_RING_RQ, cap->max_recv_wr,
			   recv_wqe_size(qp->rq.max_sge));
}

/* On a matching SRQ the send queue is the device's, for rendezvous. */
static int make_matching_queues(struct uet_qp *qp,
				const struct ibv_qp_init_attr_ex *attr)
{
	static const struct ibv_qp_cap cap = {
		.max_send_wr = UET_TAG_SQ_WRS,
		.max_send_sge = UET_MAX_TAG_SGE,
		.max_inline_data = UET_TAG_SQ_INLINE,
	};
	/* Even a post that fails would store the real ring's index. */
	static struct uet_ses_wq no_ring;
	int err =
		attr->qp_type == IBV_QPT_RC ? make_sq(qp, attr, &cap) : EINVAL;

	qp->sq.ses = &no_ring;
	qp->sq.max_sge = 0;
	qp->max_inline = 0;
	qp->opcodes = 0;
	return err ? err : make_rq(qp, attr);
}

static int make_queues(struct uet_qp *qp,
		       const struct ibv_qp_init_attr_ex *attr)
{
	int err;

	if (attr->qp_type == IBV_QPT_XRC_RECV) {
		if (!(attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) ||
		    !BELONGS_TO(attr->xrcd, qp->ibv.context))
			return EINVAL;
		qp->core->ses.xrcd = to_uet_xrcd(attr->xrcd)->domain;
		qp->object.uses[0] = &to_uet_xrcd(attr->xrcd)->object;
		return 0;
	}

	if (attr->qp_type != IBV_QPT_XRC_SEND &&
	    BELONGS_TO(attr->srq, qp->ibv.context) &&
	    to_uet_srq(attr->srq)->type == IBV_SRQT_TM)
		return make_matching_queues(qp, attr);

	err = make_sq(qp, attr, &attr->cap);
	if (!err && attr->qp_type != IBV_QPT_XRC_SEND)
		err = make_rq(qp, attr);
	return err;
}

/* Lets a poll find the QP from a CQE. */
static int enter_in_table(struct uet_qp *qp)
{
	struct uet_qp ***row = qp_table_row(qp->ibv.context, qp->ibv.qp_num);
	int err = 0;

	uet_objects_lock();
	if (!*row)
		*row = calloc(UET_QPN_FIELD_VALUES, sizeof(struct uet_qp *));
	if (*row)
		*qp_table_slot(qp->ibv.context, qp->ibv.qp_num) = qp;
	else
		err = ENOMEM;
	uet_objects_unlock();
	return err;
}

/* Lets ibv_open_qp() find it. */
static void enter_in_domain(struct uet_qp_core *core, struct ibv_xrcd *xrcd)
{
	struct uet_xrc_domain *domain = to_uet_xrcd(xrcd)->domain;

	uet_engine_enter(domain->engine);
	list_add_tail(&domain->qps, &core->on_domain);
	uet_engine_leave(domain->engine);
}

struct ibv_qp_cap uet_qp_cap(const struct uet_qp *qp)
{
	return (struct ibv_qp_cap){
		.max_send_wr = qp->sq.ses->entries,
		.max_recv_wr = qp->rq.ses->entries,
		.max_send_sge = qp->sq.max_sge,
		.max_recv_sge = qp->rq.max_sge,
		.max_inline_data = qp->max_inline,
	};
}

static void free_rings(struct uet_qp *qp)
{
	uet_ring_mem_free(&qp->sq.mem);
	uet_ring_mem_free(&qp->rq.mem);
}

struct ibv_qp *uet_create_qp_ex(struct ibv_context *context,
				struct ibv_qp_init_attr_ex *attr)
{
	struct uet_qp *qp =
		alloc_handle(context, attr->qp_type, attr->qp_context);
	struct uet_qp_core *core = calloc(1, sizeof(*core));
	int err = ENOMEM;

	if (!qp || !core)
		goto err_free;
	core->ses.type = attr->qp_type;
	core->ses.event = on_event;
	list_init(&core->handles);
	list_init(&core->on_domain);
	attach_handle(qp, core);

	err = take_features(qp, attr);
	if (!err)
		err = make_queues(qp, attr);
	if (!err)
		err = uet_object_add(context, &qp->object, UET_OBJECT_QP);
	if (err)
		goto err_rings;
	err = uet_engine_add_qp(engine_of(context), &core->ses);
	if (err)
		goto err_remove;

	qp->ibv.qp_num = core->ses.num;
	qp->ibv.handle = core->ses.num;
	if (attr->qp_type == IBV_QPT_XRC_RECV) {
		enter_in_domain(core, attr->xrcd);
	} else if (enter_in_table(qp)) {
		uet_destroy_qp(&qp->ibv);
		return fail_with(ENOMEM);
	}
	attr->cap = uet_qp_cap(qp);
	return &qp->ibv;

err_remove:
	uet_object_remove(context, &qp->object);
err_rings:
	free_rings(qp);
err_free:
	free(core);
	free(qp);
	return fail_with(err);
}

struct ibv_qp *uet_create_qp(struct ibv_pd *pd,
			     struct ibv_qp_init_attr *init_attr)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_context = init_attr->qp_context,
		.send_cq = init_attr->send_cq,
		.recv_cq = init_attr->recv_cq,
		.srq = init_attr->srq,
		.cap = init_attr->cap,
		.qp_type = init_attr->qp_type,
		.sq_sig_all = init_attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = uet_create_qp_ex(pd->context, &attr);

	init_attr->cap = attr.cap;
	return qp;
}

static int attach_by_number(struct uet_qp *qp, struct uet_xrc_domain *domain)
{
	struct uet_qp_core *core;

	uet_engine_enter(domain->engine);
	list_for_each(&domain->qps, core, on_domain) {
		if (core->ses.num == qp->ibv.qp_num) {
			attach_handle(qp, core);
			qp->ibv.state = core->ses.state;
			break;
		}
	}
	uet_engine_leave(domain->engine);
	if (core)
		return 0;
	uet_err("%s: this process has no XRC QP %#x in that domain, and domains are not shared between processes; create an XRC_RECV QP in each",
		qp->ibv.context->device->name, qp->ibv.qp_num);
	return EINVAL;
}

struct ibv_qp *uet_open_qp(struct ibv_context *context,
			   struct ibv_qp_open_attr *attr)
{
	const uint32_t needed = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
				IBV_QP_OPEN_ATTR_TYPE;
	bool has_context = attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT;
	struct uet_qp *qp;
	int err;

	if ((attr->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) != needed ||
	    attr->qp_type != IBV_QPT_XRC_RECV ||
	    !BELONGS_TO(attr->xrcd, context))
		return fail_with(EINVAL);
	qp = alloc_handle(context, attr->qp_type,
			  has_context ? attr->qp_context : NULL);
	if (!qp)
		return NULL;

	qp->ibv.qp_num = attr->qp_num;
	qp->ibv.handle = attr->qp_num;
	qp->object.uses[0] = &to_uet_xrcd(attr->xrcd)->object;
	err = uet_object_add(context, &qp->object, UET_OBJECT_QP);
	if (err)
		goto err_free;
	err = attach_by_number(qp, to_uet_xrcd(attr->xrcd)->domain);
	if (err)
		goto err_remove;
	return &qp->ibv;

err_remove:
	uet_object_remove(context, &qp->object);
err_free:
	free(qp);
	return fail_with(err);
}

struct ibv_qp_ex *uet_qp_to_qp_ex(struct ibv_qp *ibv)
{
	struct uet_qp *qp = to_uet_qp(ibv);

	return qp->ex.wr_start ? &qp->ex : NULL;
}

/* Whoever holds an event may use the QP until it acknowledges that. */
static void end_events(struct uet_qp *qp)
{
	struct uet_engine *engine = engine_of(qp->ibv.context);

	uet_engine_enter(engine);
	list_del(&qp->on_core);
	uet_engine_leave(engine);
	uet_event_source_destroy(&qp->async);
}

static void detach_handle(struct uet_qp *qp)
{
	struct uet_engine *engine = engine_of(qp->ibv.context);
	struct uet_qp_core *core = qp->core;
	bool last;

	uet_engine_enter(engine);
	last = !--core->num_handles;
	if (last) {
		list_del(&core->on_domain);
		uet_ses_remove_qp(&core->ses);
	}
	uet_engine_leave(engine);
	if (last)
		free(core);
}

int uet_destroy_qp(struct ibv_qp *ibv)
{
	struct uet_qp *qp = to_uet_qp(ibv);

	if (!list_empty(&qp->groups))
		return set_errno(EBUSY);
	end_events(qp);

	/*
	 * The CQEs go while the number is still ours. The child of a fork()
	 * cannot reset, as the queues' locks may be held by nobody there.
	 */
	if (uet_engine_is_dead(engine_of(ibv->context)))
		uet_cq_purge_qp(ibv);
	else if (ibv->send_cq)
		uet_qp_reset(qp);
	detach_handle(qp);
	free_rings(qp);
	uet_object_remove(ibv->context, &qp->object);
	free(qp);
	return 0;
}
