// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Multicast, in a network of its own. */
#include "harness/datagram.h"

#define MULTICAST_QPN 0xffffff

static struct endpoint group_sender(struct side *s, const union ibv_gid *group)
{
	struct endpoint e = new_endpoint(s);
	struct ibv_ah_attr attr = s->attr.ah_attr;

	attr.grh.dgid = *group;
	e.ah = own(s, OWN_AH, ibv_create_ah(s->pd, &attr));
	e.dest = MULTICAST_QPN;
	return e;
}

/*
 * The initiator sends; each QP of either side gets one copy if it is a member.
 */
static void send_to_group(struct side *s, const struct endpoint *sender,
			  const struct endpoint *qps, unsigned int members,
			  uint64_t n)
{
	uint32_t sender_qpn = s->initiator ? sender->qp->qp_num : 0;

	sender_qpn |= swap(s, sender_qpn);
	if (s->initiator)
		send_datagram(sender, n, 500, 0);
	for (unsigned int i = 0; i < members; i++) {
		CHECK_EQ(expect_datagram(&qps[i], n, 500, NULL).src_qp,
			 sender_qpn);
		await_datagram(&qps[i]);
	}
	for (unsigned int i = 0; i < 2; i++)
		expect_no_wc(qps[i].qp->recv_cq);
	meet(s);
}

static void attach_and_detach(struct side *s, const char *group_address,
			      const char *other_address)
{
	union ibv_gid group = gid_of(group_address),
		      other = gid_of(other_address);
	struct endpoint sender, stranger, qps[2];

	sender = group_sender(s, &group);
	stranger = group_sender(s, &other);
	for (int i = 0; i < 2; i++) {
		qps[i] = new_endpoint(s);
		await_datagram(&qps[i]);
		await_datagram(&qps[i]);
		CHECK_OK(ibv_attach_mcast(qps[i].qp, &group, 0));
	}
	CHECK_OK(ibv_attach_mcast(qps[0].qp, &group, 0));
	send_to_group(s, &sender, qps, 2, 1);
	send_to_group(s, &stranger, qps, 0, 2);

	CHECK_EQ(destroy(s, qps[1].qp), EBUSY);
	CHECK_EQ(ibv_detach_mcast(qps[1].qp, &other, 0), EINVAL);
	CHECK_OK(ibv_detach_mcast(qps[1].qp, &group, 0));
	send_to_group(s, &sender, qps, 1, 3);

	CHECK_OK(ibv_detach_mcast(qps[0].qp, &group, 0));
	send_to_group(s, &sender, qps, 0, 4);
}

TEST(ipv4_group, 2, .isolated = true)
{
	use_address(s, s->initiator ? "::ffff:10.78.0.1" : "::ffff:10.78.0.2");
	attach_and_detach(s, "::ffff:239.78.0.1", "::ffff:239.78.0.2");
}

TEST(ipv6_group, 2, .isolated = true)
{
	use_address(s, s->initiator ? "fd78::1" : "fd78::2");
	attach_and_detach(s, "ff05::78:1", "ff05::78:2");
}

TEST(sender_hears_itself_unless_it_blocks_that, 1, .isolated = true)
{
	union ibv_gid group = gid_of("::ffff:239.78.0.1");
	struct endpoint hearing, blocking;

	use_address(s, "::ffff:10.78.0.1");
	hearing = group_sender(s, &group);
	s->init.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	s->init.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
	blocking = group_sender(s, &group);
	CHECK_OK(ibv_attach_mcast(hearing.qp, &group, 0));
	CHECK_OK(ibv_attach_mcast(blocking.qp, &group, 0));

	await_datagram(&hearing);
	await_datagram(&blocking);
	send_datagram(&blocking, 1, 100, 0);
	expect_datagram(&hearing, 1, 100, NULL);
	await_datagram(&hearing);
	send_datagram(&hearing, 2, 100, 0);
	expect_datagram(&hearing, 2, 100, NULL);
	expect_datagram(&blocking, 2, 100, NULL);

	CHECK_OK(ibv_detach_mcast(hearing.qp, &group, 0));
	CHECK_OK(ibv_detach_mcast(blocking.qp, &group, 0));
}

/* More than the kernel lets one socket join. */
TEST(every_group_can_be_joined, 2, .isolated = true, .apart = true)
{
	union ibv_gid group = gid_of("::ffff:239.78.1.0");
	int groups = s->device.max_mcast_grp;
	struct endpoint member, sender;

	use_address(s, "::ffff:10.78.0.1");
	member = new_endpoint(s);
	CHECK(groups <= UINT8_MAX);
	for (int n = 0; !s->initiator && n <= groups; n++) {
		group.raw[15] = n;
		CHECK_EQ(ibv_attach_mcast(member.qp, &group, 0),
			 n < groups ? 0 : ENOMEM);
	}
	for (int n = 0; n < groups; n++) {
		group.raw[15] = n;
		if (!s->initiator)
			await_datagram(&member);
		sender = group_sender(s, &group);
		if (s->initiator) {
			send_datagram(&sender, n, 100, 0);
		} else {
			expect_datagram(&member, n, 100, NULL);
			CHECK_OK(ibv_detach_mcast(member.qp, &group, 0));
		}
	}
}

TEST(only_ud_qps_join_and_only_groups, 1, .isolated = true)
{
	union ibv_gid group = gid_of("::ffff:239.78.0.1"),
		      host = gid_of("::ffff:10.78.0.2");

	use_address(s, "::ffff:10.78.0.1");
	CHECK_EQ(ibv_attach_mcast(new_qp(s), &group, 0), EINVAL);
	CHECK_EQ(ibv_attach_mcast(new_endpoint(s).qp, &host, 0), EINVAL);
}
