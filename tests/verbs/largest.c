// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Messages of 2 GiB, whose length fits no int. */
#include "harness/transfer.h"

TEST(two_gibibytes, 2, .ours = true, .apart = true)
{
	struct connection c = new_connection(s, 2048 * MIB);

	CHECK_EQ(s->port.max_msg_sz, c.buffer->len);
	transfer(s, &c, IBV_WR_SEND_WITH_IMM, 0, c.buffer->len);
	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, c.buffer->len);
	transfer(s, &c, IBV_WR_RDMA_READ, 0, c.buffer->len);
}
