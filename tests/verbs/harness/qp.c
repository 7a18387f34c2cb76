// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making and connecting queue pairs. */
#include "test.h"

void default_qp_settings(struct side *s)
{
	s->init = (struct ibv_qp_init_attr_ex){
		.qp_context = s,
		.qp_type = IBV_QPT_RC,
		.send_cq = s->cq,
		.recv_cq = s->cq,
		.cap = { .max_send_wr = 128, .max_recv_wr = 128, .max_send_sge = 4,
			 .max_recv_sge = 4, .max_inline_data = 64, },
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = s->pd,
	};
	s->attr = (struct ibv_qp_attr){
		.port_num = PORT,
		.qp_access_flags = REMOTE_ACCESS,
		.qkey = QKEY,
		.path_mtu = s->port.active_mtu,
		.sq_psn = 0x123456 + 0x1000 * s->index,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12, /* 0.64 ms */
		.timeout = 17, /* 0.5 s */
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 64,
			     .sl = setting("VERBS_TEST_SL", 0),
			     .grh.sgid_index = setting("VERBS_TEST_GID", 0), },
	};
}

static uint64_t send_ops(enum ibv_qp_type type)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type == IBV_QPT_UD)
		return ops;
	ops |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
	       IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV |
	       IBV_QP_EX_WITH_SEND_WITH_INV;
	if (type == IBV_QPT_UC)
		return ops;
	return ops | IBV_QP_EX_WITH_RDMA_READ |
	       IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
	       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
}

struct ibv_qp *new_qp(struct side *s)
{
	struct ibv_qp_init_attr_ex init;
	struct ibv_qp *qp;

	if (setting("VERBS_TEST_WR_API", 0) &&
	    s->init.qp_type != IBV_QPT_XRC_RECV)
		s->init.send_ops_flags |= send_ops(s->init.qp_type);
	init = s->init;
	if (init.send_ops_flags)
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	qp = ibv_create_qp_ex(s->context, &init);
	skip_unless(qp || errno != EOPNOTSUPP, "this kind of QP");
	return own_object(s, OWN_QP, qp);
}

int required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	int mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT)
		return mask | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR) {
		if (type != IBV_QPT_UD)
			mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				IBV_QP_RQ_PSN;
		if (type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV)
			mask |= IBV_QP_MAX_DEST_RD_ATOMIC |
				IBV_QP_MIN_RNR_TIMER;
		return mask;
	}
	if (type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND)
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	if (type == IBV_QPT_XRC_RECV)
		mask |= IBV_QP_TIMEOUT;
	return mask | IBV_QP_SQ_PSN;
}

void raise_qp(struct side *s, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = s->attr;

	for (attr.qp_state = qp->state + 1; attr.qp_state <= state;
	     attr.qp_state++)
		CHECK_OK(ibv_modify_qp(
			qp, &attr, required_mask(qp->qp_type, attr.qp_state)));
}

int set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}

struct ibv_qp_attr query_qp(struct ibv_qp *qp)
{
	int mask = IBV_QP_CAP;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		mask |= required_mask(qp->qp_type, state);
	CHECK_OK(ibv_query_qp(qp, &attr, mask, &init));
	return attr;
}

void introduce(struct side *s, struct ibv_qp *qp)
{
	struct ibv_global_route *grh = &s->attr.ah_attr.grh;
	struct {
		union ibv_gid gid;
		uint32_t qpn, psn;
	} mine = { .qpn = qp->qp_num, .psn = s->attr.sq_psn }, theirs;

	CHECK_OK(ibv_query_gid(s->context, PORT, grh->sgid_index, &mine.gid));
	exchange(s, &mine, &theirs, sizeof(mine));
	grh->dgid = theirs.gid;
	s->attr.dest_qp_num = theirs.qpn;
	s->attr.rq_psn = theirs.psn;
}

void connect_qp(struct side *s, struct ibv_qp *qp)
{
	introduce(s, qp);
	raise_qp(s, qp, IBV_QPS_RTS);
	swap(s, 0);
}

struct ibv_qp *connected_qp(struct side *s)
{
	struct ibv_qp *qp = new_qp(s);

	connect_qp(s, qp);
	return qp;
}

uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}
