// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each operation, at the lengths where segmentation changes. */
#include "harness/transfer.h"

static void around_the_mtu(struct side *s, enum ibv_wr_opcode opcode)
{
	for (enum ibv_mtu each = IBV_MTU_256; each <= s->port.active_mtu;
	     each++) {
		size_t mtu = mtu_bytes(each);
		const size_t lengths[] = { 0,	    1,		 8,
					   16,	    17,		 mtu - 1,
					   mtu,	    mtu + 1,	 2 * mtu - 1,
					   2 * mtu, 2 * mtu + 1, 17 * mtu + 3 };
		struct connection c;

		s->attr.path_mtu = each;
		c = new_connection(s, 18 * mtu);
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
			transfer(s, &c, opcode, i, lengths[i]);
	}
}

TEST(sends, 2)
{
	around_the_mtu(s, IBV_WR_SEND);
}

TEST(sends_with_immediate, 2)
{
	around_the_mtu(s, IBV_WR_SEND_WITH_IMM);
}

TEST(writes, 2)
{
	around_the_mtu(s, IBV_WR_RDMA_WRITE);
}

TEST(writes_with_immediate, 2)
{
	around_the_mtu(s, IBV_WR_RDMA_WRITE_WITH_IMM);
}

TEST(reads, 2)
{
	around_the_mtu(s, IBV_WR_RDMA_READ);
}

TEST(messages_fill_their_regions, 2)
{
	struct connection c = new_connection(s, MIB + 1);

	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++)
		transfer(s, &c, opcode, 0, c.buffer->len);
}

/* More packets than any window, or than 16 bits can count. */
TEST(messages_of_very_many_packets, 2, .ours = true, .apart = true)
{
	struct connection c;

	s->attr.path_mtu = IBV_MTU_256;
	c = new_connection(s, 17 * MIB);
	transfer(s, &c, IBV_WR_SEND, 1, c.buffer->len - 2);
	transfer(s, &c, IBV_WR_RDMA_READ, 1, c.buffer->len - 2);
}

TEST(qp_connected_to_itself, 1)
{
	struct connection c = new_connection(s, 64 * KIB);
	size_t half = c.buffer->len / 2;

	check_traffic(c.qp, c.buffer, 1);
	fill(c.buffer->data, half, MESSAGE(2));
	perform(c.qp, IBV_WR_RDMA_WRITE, .local = slice(c.buffer, 0, half),
		.remote = beyond(c.remote, half));
	memset(c.buffer->data, BLANK, half);
	perform(c.qp, IBV_WR_RDMA_READ, .local = slice(c.buffer, 0, half),
		.remote = beyond(c.remote, half));
	check_pattern(c.buffer->data, half, MESSAGE(2));
}
