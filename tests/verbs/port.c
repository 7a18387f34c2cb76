// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The port follows its interface, in a network of its own. */
#include "harness/transfer.h"

static enum ibv_port_state port_state(struct side *s)
{
	CHECK_OK(ibv_query_port(s->context, PORT, &s->port));
	return s->port.state;
}

/* The carrier may come up after the device was opened. */
static void start_quiet(struct side *s)
{
	struct ibv_async_event event;

	use_address(s, "::ffff:10.78.0.1");
	while (readable(s->context->async_fd, 100)) {
		CHECK_OK(ibv_get_async_event(s->context, &event));
		ibv_ack_async_event(&event);
	}
}

TEST(gid_0_is_the_first_ipv4_address, 1, .isolated = true)
{
	start_quiet(s);
	CHECK_EQ(find_gid(s, "::ffff:10.78.0.1"), 0);
	CHECK(find_gid(s, "fd78::1") > 0);
	CHECK_EQ(s->port.link_layer, IBV_LINK_LAYER_ETHERNET);
	CHECK_EQ(s->port.lid, 0);
	CHECK_EQ(s->port.active_mtu, IBV_MTU_1024);
}

TEST(carrier_goes_and_comes_back, 1, .isolated = true)
{
	struct connection c;

	start_quiet(s);
	run_ip("link set far down");
	expect_event(s, IBV_EVENT_PORT_ERR, NULL);
	CHECK_EQ(port_state(s), IBV_PORT_DOWN);
	run_ip("link set far up");
	expect_event(s, IBV_EVENT_PORT_ACTIVE, NULL);
	CHECK_EQ(port_state(s), IBV_PORT_ACTIVE);
	expect_no_event(s);
	c = new_connection(s, 64);
	check_traffic(c.qp, c.buffer, 1);
}

TEST(new_address_becomes_a_working_gid, 2, .isolated = true, .apart = true)
{
	const char *added = "::ffff:10.78.0.3";
	struct connection before, after;

	start_quiet(s);
	before = new_connection(s, 64);
	if (s->initiator)
		run_ip("address add 10.78.0.3/24 dev " ISOLATED_IF);
	expect_event(s, IBV_EVENT_GID_CHANGE, NULL);
	CHECK(find_gid(s, added) > 0);
	use_address(s, added);
	after = new_connection(s, 64);
	check_traffic(after.qp, after.buffer, 1);

	meet(s);
	if (s->initiator)
		run_ip("address del 10.78.0.3/24 dev " ISOLATED_IF);
	expect_event(s, IBV_EVENT_GID_CHANGE, NULL);
	CHECK_EQ(find_gid(s, added), -1);
	check_traffic(before.qp, before.buffer, 2);
}

TEST(connection_over_ipv6, 2, .isolated = true)
{
	struct connection c;

	use_address(s, s->initiator ? "fd78::1" : "fd78::2");
	c = new_connection(s, 100 * KIB);
	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++)
		transfer(s, &c, opcode, 0, c.buffer->len);
}

TEST(only_pkey_is_the_default, 1, .ours = true)
{
	struct ibv_qp *qp = new_qp(s);
	__be16 pkey = 0;

	CHECK_EQ(s->port.pkey_tbl_len, 1);
	CHECK_OK(ibv_query_pkey(s->context, PORT, 0, &pkey));
	CHECK_EQ(pkey, 0xffff);
	CHECK_EQ(ibv_get_pkey_index(s->context, PORT, pkey), 0);
	CHECK_EQ(ibv_query_pkey(s->context, PORT, 1, &pkey), -1);
	CHECK_EQ(ibv_get_pkey_index(s->context, PORT, htobe16(0x8001)), -1);

	s->attr.qp_state = IBV_QPS_INIT;
	s->attr.pkey_index = 1;
	CHECK_EQ(ibv_modify_qp(qp, &s->attr,
			       required_mask(IBV_QPT_RC, IBV_QPS_INIT)),
		 EINVAL);
}
