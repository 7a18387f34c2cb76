// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Registration: addresses, changes, device memory and on-demand paging. */
#include <sys/mman.h>

#include "harness/transfer.h"

#define LEN (16 * KIB)

TEST(remote_change_needs_local_write, 1)
{
	struct buffer *buffer = new_unregistered(s, LEN);

	CHECK(!ibv_reg_mr(s->pd, buffer->data, LEN, IBV_ACCESS_REMOTE_WRITE) &&
	      errno == EINVAL);
	CHECK(!ibv_reg_mr(s->pd, buffer->data, LEN, IBV_ACCESS_REMOTE_ATOMIC) &&
	      errno == EINVAL);
}

/* We copy with the CPU, so such a page would end the process. */
TEST(unreadable_page_is_refused, 1, .ours = true)
{
	struct buffer *buffer = new_unregistered(s, getpagesize());

	CHECK_OK(mprotect(buffer->data, buffer->len, PROT_NONE));
	CHECK(!ibv_reg_mr(s->pd, buffer->data, buffer->len, 0) &&
	      errno == EFAULT);
}

TEST(pages_are_checked_at_registration, 1)
{
	struct buffer *buffer = new_unregistered(s, 3 * getpagesize());
	uint8_t *middle = buffer->data + getpagesize();

	CHECK_OK(mprotect(middle, getpagesize(), PROT_READ));
	CHECK(!ibv_reg_mr(s->pd, buffer->data, buffer->len,
			  IBV_ACCESS_LOCAL_WRITE) &&
	      errno == EFAULT);
	CHECK_OK(destroy(s, own(s, OWN_MR,
				ibv_reg_mr(s->pd, buffer->data, buffer->len,
					   IBV_ACCESS_REMOTE_READ))));
	CHECK_OK(munmap(middle, getpagesize()));
	CHECK(!ibv_reg_mr(s->pd, buffer->data, buffer->len, 0) &&
	      errno == EFAULT);
	CHECK(!ibv_reg_mr(s->pd, buffer->data, SIZE_MAX - 1, 0));
}

/* Both keys take addresses from @base, and the virtual ones mean nothing. */
static void use_addresses_from(struct side *s, struct buffer *buffer,
			       uint64_t base)
{
	struct remote remote = swap_remote(s, base, buffer->mr->rkey),
		      virtual = share(s, buffer);
	struct ibv_sge first = { base, LEN / 2, buffer->mr->lkey };
	struct ibv_qp *qp = connected_qp(s);

	fill(buffer->data, LEN / 2, MESSAGE(s->index));
	perform(qp, IBV_WR_RDMA_WRITE, .local = first,
		.remote = beyond(remote, LEN / 2));
	meet(s);
	check_pattern(buffer->data + LEN / 2, LEN / 2, MESSAGE(!s->index));
	memset(buffer->data, BLANK, LEN / 2);
	perform(qp, IBV_WR_RDMA_READ, .local = first,
		.remote = beyond(remote, LEN / 2));
	check_pattern(buffer->data, LEN / 2, MESSAGE(s->index));

	expect_refusal(s, qp, IBV_WR_RDMA_WRITE, .local = first,
		       .remote = virtual);
	expect_refusal(s, connected_qp(s), IBV_WR_RDMA_WRITE, .local = first,
		       .remote = beyond(remote, LEN / 2 + 1));
	expect_refusal(s, connected_qp(s), IBV_WR_RDMA_WRITE, .local = first,
		       .remote = beyond(remote, -1));
}

static void use_iova(struct side *s, uint64_t iova)
{
	struct buffer *buffer = new_unregistered(s, LEN);

	buffer->mr = own(
		s, OWN_MR,
		ibv_reg_mr_iova(s->pd, buffer->data, LEN, iova, FULL_ACCESS));
	use_addresses_from(s, buffer, iova);
}

TEST(iova, 2)
{
	use_iova(s, 0xfedc000000000000 + MESSAGE(s->index));
}

TEST(iova_of_zero, 2)
{
	use_iova(s, 0);
}

TEST(zero_based, 2)
{
	use_addresses_from(
		s, new_region(s, LEN, FULL_ACCESS | IBV_ACCESS_ZERO_BASED), 0);
}

TEST(relaxed_ordering_is_accepted, 2)
{
	struct connection c = {
		.qp = connected_qp(s),
		.buffer = new_region(s, LEN,
				     FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING)
	};

	c.remote = share(s, c.buffer);
	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, LEN);
}

/* Once ibv_dereg_mr() returns, the memory is the application's again. */
static void deregister_under(struct side *s, enum ibv_wr_opcode opcode)
{
	struct connection c = new_connection(s, 2 * MIB);
	struct ibv_wc wc;

	for (int id = 0; s->initiator && id < 8; id++)
		post(c.qp, opcode, .id = id, .local = whole(c.buffer),
		     .remote = c.remote);
	meet(s);
	if (!s->initiator) {
		CHECK_OK(destroy(s, c.buffer->mr));
		CHECK_OK(mprotect(c.buffer->data, c.buffer->len, PROT_NONE));
	}
	meet(s);
	if (!s->initiator)
		return;
	post(c.qp, opcode, .local = whole(c.buffer), .remote = c.remote);
	do
		wc = next_wc(s->cq);
	while (wc.status == IBV_WC_SUCCESS);
	CHECK_EQ(wc.status, IBV_WC_REM_ACCESS_ERR);
}

TEST(deregistration_stops_writes, 2)
{
	deregister_under(s, IBV_WR_RDMA_WRITE);
}

TEST(deregistration_stops_reads, 2)
{
	deregister_under(s, IBV_WR_RDMA_READ);
}

/*
 * The owner is told that the READ is over, though its ACK may have been lost.
 */
TEST(region_may_go_as_soon_as_it_has_been_read, 2, .ours = true, .apart = true,
     .options = "loss=20")
{
	struct ibv_qp *qp = connected_qp(s);

	for (int n = 0; n < 40; n++) {
		struct buffer *buffer = new_buffer(s, 64);
		struct remote remote = share(s, buffer);

		if (s->initiator)
			perform(qp, IBV_WR_RDMA_READ, .local = whole(buffer),
				.remote = remote);
		meet(s);
		CHECK_OK(destroy(s, buffer->mr));
		expect_no_event(s);
	}
	check_state(qp, IBV_QPS_RTS);
}

static void reregister(struct ibv_mr *mr, int flags, struct ibv_pd *pd,
		       void *addr, int access)
{
	int err = ibv_rereg_mr(mr, flags, pd, addr, addr ? LEN : 0, access);

	skip_unless(!err || errno != EOPNOTSUPP, "re-registration");
	CHECK_OK(err);
}

TEST(reregistration_moves_the_region, 2)
{
	struct connection c = new_connection(s, LEN);
	struct buffer *old = c.buffer;
	uint64_t old_addr = c.remote.addr;

	c.buffer = new_unregistered(s, LEN);
	c.buffer->mr = old->mr;
	reregister(old->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
		   c.buffer->data, 0);
	CHECK(old->mr->addr == c.buffer->data && old->mr->length == LEN);
	c.remote = share(s, c.buffer);
	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, LEN);
	expect_refusal(s, c.qp, IBV_WR_RDMA_READ, .local = whole(c.buffer),
		       .remote = { old_addr, c.remote.rkey });
	check_untouched(old);
}

TEST(reregistration_changes_the_rights, 2)
{
	struct connection c = new_connection(s, LEN);

	reregister(c.buffer->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL,
		   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	c.remote = share(s, c.buffer);
	transfer(s, &c, IBV_WR_RDMA_READ, 0, LEN);
	expect_refusal(s, c.qp, IBV_WR_RDMA_WRITE, .local = whole(c.buffer),
		       .remote = c.remote);
}

TEST(reregistration_changes_the_pd, 2)
{
	struct ibv_pd *pd = own(s, OWN_PD, ibv_alloc_pd(s->context));
	struct connection c = new_connection(s, LEN);

	reregister(c.buffer->mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0);
	CHECK(c.buffer->mr->pd == pd);
	CHECK_EQ(destroy(s, pd), EBUSY);
	c.remote = share(s, c.buffer);
	expect_refusal(s, c.qp, IBV_WR_RDMA_WRITE,
		       .local = whole(new_buffer(s, LEN)), .remote = c.remote);
	s->init.pd = pd;
	c.qp = connected_qp(s);
	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, LEN);
}

TEST(device_memory, 2)
{
	struct ibv_alloc_dm_attr attr = { .length = LEN };
	struct connection c = new_connection(s, LEN);
	uint8_t *data = c.buffer->data;
	struct remote remote;
	struct ibv_mr *mr;
	struct ibv_dm *dm;

	skip_unless(s->device_ex.max_dm_size >= LEN, "device memory");
	dm = own(s, OWN_DM, ibv_alloc_dm(s->context, &attr));
	CHECK_OK(ibv_memcpy_to_dm(dm, 0, data, LEN));
	CHECK(ibv_memcpy_to_dm(dm, 8, data, LEN) &&
	      ibv_memcpy_from_dm(data, dm, -8, 16));
	CHECK(!ibv_reg_dm_mr(s->pd, dm, 8, LEN,
			     FULL_ACCESS | IBV_ACCESS_ZERO_BASED));
	mr = own(s, OWN_MR,
		 ibv_reg_dm_mr(s->pd, dm, KIB, LEN - 2 * KIB,
			       FULL_ACCESS | IBV_ACCESS_ZERO_BASED));
	CHECK_EQ(destroy(s, dm), EBUSY);
	remote = swap_remote(s, 0, mr->rkey);

	fill(data, 5000, MESSAGE(1));
	perform(c.qp, IBV_WR_RDMA_WRITE, .local = slice(c.buffer, 0, 5000),
		.remote = beyond(remote, 8));
	meet(s);
	CHECK_OK(ibv_memcpy_from_dm(data, dm, 0, LEN));
	check_only(c.buffer, KIB + 8, 5000, MESSAGE(1));
	meet(s);
	perform(c.qp, IBV_WR_RDMA_WRITE, .local = { 8, 5000, mr->lkey },
		.remote = c.remote);
	meet(s);
	check_only(c.buffer, 0, 5000, MESSAGE(1));
	expect_refusal(s, c.qp, IBV_WR_RDMA_READ,
		       .local = slice(c.buffer, 0, LEN - 2 * KIB),
		       .remote = beyond(remote, 1));

	attr.length = s->device_ex.max_dm_size + 1;
	CHECK(!ibv_alloc_dm(s->context, &attr));
}
