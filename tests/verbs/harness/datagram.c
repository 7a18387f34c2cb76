// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "datagram.h"

#include "transfer.h"

struct endpoint new_endpoint(struct side *s)
{
	size_t room = mtu_bytes(s->port.active_mtu) + 1;
	struct endpoint e = {
		.out = new_buffer(s, room),
		.in = new_buffer(s, GRH_LEN + room),
		.qkey = QKEY,
	};

	s->init.qp_type = IBV_QPT_UD;
	s->init.recv_cq = new_cq(s, 256);
	e.qp = connected_qp(s);
	e.ah = own_object(s, OWN_AH, ibv_create_ah(s->pd, &s->attr.ah_attr));
	e.dest = s->attr.dest_qp_num;
	return e;
}

static enum ibv_wr_opcode opcode_of(uint64_t n)
{
	return n % 2 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
}

void send_datagram(const struct endpoint *e, uint64_t n, size_t len,
		   unsigned int flags)
{
	fill(e->out->data, len, MESSAGE(n));
	perform(e->qp, opcode_of(n), .imm = ~n, .flags = flags,
		.local = len ? slice(e->out, 0, len) : NO_DATA, .ah = e->ah,
		.dest = e->dest, .qkey = e->qkey);
}

void await_datagram(const struct endpoint *e)
{
	if (e->qp->srq)
		post_srq_recv(e->qp->srq, 0, whole(e->in));
	else
		post_recv(e->qp, 0, whole(e->in));
}

struct ibv_wc take_datagram(const struct endpoint *e, uint64_t n, size_t len,
			    struct ibv_grh *grh)
{
	struct ibv_wc wc = take_wc(e->qp->recv_cq, 0, IBV_WC_SUCCESS);

	check_receive(&wc, opcode_of(n), GRH_LEN + len, ~n);
	CHECK(wc.wc_flags & IBV_WC_GRH);
	CHECK_EQ(wc.qp_num, e->qp->qp_num);
	CHECK_EQ(wc.pkey_index, 0);
	if (grh)
		memcpy(grh, e->in->data, GRH_LEN);
	memset(e->in->data, BLANK, GRH_LEN);
	compare_only(e->in, GRH_LEN, len, MESSAGE(n));
	return wc;
}
