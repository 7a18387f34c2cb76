// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Objects that hold others, and the domains that they live in. */
#include "harness/transfer.h"

static struct ibv_pd *new_pd(struct side *s)
{
	return own(s, OWN_PD, ibv_alloc_pd(s->context));
}

static void check_held_by(struct side *s, void *object, void *user)
{
	CHECK_EQ(destroy(s, object), EBUSY);
	CHECK_OK(destroy(s, user));
	CHECK_OK(destroy(s, object));
}

TEST(pd_is_busy, 1)
{
	struct buffer *buffer = new_unregistered(s, 64);
	struct ibv_pd *pd;

	introduce(s, new_qp(s));
	pd = new_pd(s);
	AT(check_held_by(s, pd,
			 own(s, OWN_MR, ibv_reg_mr(pd, buffer->data, 64, 0))));
	pd = new_pd(s);
	AT(check_held_by(s, pd,
			 own(s, OWN_MW, ibv_alloc_mw(pd, IBV_MW_TYPE_1))));
	pd = new_pd(s);
	AT(check_held_by(s, pd,
			 own(s, OWN_AH, ibv_create_ah(pd, &s->attr.ah_attr))));
	s->init.pd = new_pd(s);
	AT(check_held_by(s, s->init.pd, new_qp(s)));
	s->pd = new_pd(s);
	AT(check_held_by(s, s->pd, new_srq(s, 4)));
}

TEST(cq_srq_and_channel_are_busy, 1)
{
	s->init.send_cq = new_cq(s, 4);
	AT(check_held_by(s, s->init.send_cq, new_qp(s)));
	default_qp_settings(s);
	s->init.recv_cq = new_cq(s, 4);
	AT(check_held_by(s, s->init.recv_cq, new_qp(s)));
	default_qp_settings(s);
	s->init.srq = new_srq(s, 4);
	AT(check_held_by(s, s->init.srq, new_qp(s)));
	AT(check_held_by(s, s->channel, s->cq));
}

TEST(busy_objects_go_on_working, 2)
{
	struct connection c = new_connection(s, 64);

	CHECK_EQ(destroy(s, s->pd), EBUSY);
	CHECK_EQ(destroy(s, s->cq), EBUSY);
	CHECK_EQ(destroy(s, s->channel), EBUSY);
	check_traffic(c.qp, c.buffer, 1);
}

TEST(unread_event_goes_with_its_qp, 2)
{
	struct ibv_qp *qp = connected_qp(s);
	struct buffer *buffer = new_buffer(s, 8);

	if (s->initiator) {
		perform_with(IBV_WC_REM_ACCESS_ERR, qp, IBV_WR_RDMA_WRITE,
			     .local = whole(buffer));
		return;
	}
	CHECK(readable(s->context->async_fd, patience_ms()));
	CHECK_OK(destroy(s, qp));
	expect_no_event(s);
}

/* A parent domain shares the keys of the PD that it was made from. */
TEST(parent_and_thread_domains, 2)
{
	struct ibv_td *td =
		ibv_alloc_td(s->context, &(struct ibv_td_init_attr){});
	struct ibv_parent_domain_init_attr attr = { .pd = s->pd, .td = td };
	struct connection c;

	skip_unless(td || errno != EOPNOTSUPP, "thread domains");
	own(s, OWN_TD, td);
	s->init.pd = own(s, OWN_PD, ibv_alloc_parent_domain(s->context, &attr));
	c = new_connection(s, 20 * KIB);
	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++)
		transfer(s, &c, opcode, 0, c.buffer->len);
	CHECK_EQ(destroy(s, td), EBUSY);
	CHECK_EQ(destroy(s, s->init.pd), EBUSY);
}

TEST(closing_one_context_spares_another, 2)
{
	struct connection c = new_connection(s, 64), own_loop;
	struct side other = {};

	open_side(&other);
	own_loop = new_connection(&other, 64);
	check_traffic(own_loop.qp, own_loop.buffer, 1);
	close_side(&other);
	check_traffic(c.qp, c.buffer, 2);
}
