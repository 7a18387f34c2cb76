// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* On-demand regions: a page that is missing fails the request, and no more. */
#include <pthread.h>
#include <sys/mman.h>

#include "harness/transfer.h"

#define LEN (256 * KIB)
#define HOLE (64 * KIB) /* its offset and its length */

static struct connection new_paged(struct side *s, bool implicit)
{
	unsigned int cap =
		implicit ? IBV_ODP_SUPPORT_IMPLICIT : IBV_ODP_SUPPORT;
	struct connection c = { .buffer = new_unregistered(s, LEN) };

	skip_unless(s->device_ex.odp_caps.general_caps & cap,
		    "on-demand paging");
	c.qp = connected_qp(s);
	c.buffer->mr = own(s, OWN_MR,
			   ibv_reg_mr(s->pd, implicit ? NULL : c.buffer->data,
				      implicit ? SIZE_MAX : LEN,
				      FULL_ACCESS | IBV_ACCESS_ON_DEMAND));
	c.remote = share(s, c.buffer);
	return c;
}

/*
 * A file that is too short: no page is there, yet nobody else gets the range.
 */
static void punch_hole(const struct buffer *buffer)
{
	int fd = memfd_create("empty", MFD_CLOEXEC);

	CHECK(mmap(buffer->data + HOLE, HOLE, PROT_READ | PROT_WRITE,
		   MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
	close(fd);
}

static void fill_hole(const struct buffer *buffer)
{
	CHECK(mmap(buffer->data + HOLE, HOLE, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) != MAP_FAILED);
	memset(buffer->data, BLANK, LEN);
}

static void follow_the_mapping(struct side *s, bool implicit)
{
	struct connection c = new_paged(s, implicit);

	for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ;
	     opcode++) {
		punch_hole(c.buffer);
		fill_hole(c.buffer);
		transfer(s, &c, opcode, 1, LEN - 2);
	}
}

TEST(explicit_region_follows_the_mapping, 2)
{
	follow_the_mapping(s, false);
}

TEST(implicit_region_follows_the_mapping, 2)
{
	follow_the_mapping(s, true);
}

static pthread_t first_thread;

static void *outlive_first_thread(void *side)
{
	CHECK_OK(pthread_join(first_thread, NULL));
	settle();
	follow_the_mapping(side, false);
	close_side(side);
	_exit(EXIT_SUCCESS);
}

TEST(first_thread_may_exit, 2, .apart = true)
{
	pthread_t thread;

	first_thread = pthread_self();
	CHECK_OK(pthread_create(&thread, NULL, outlive_first_thread, s));
	pthread_exit(NULL);
}

TEST(registration_and_prefetch, 1)
{
	struct connection c = new_paged(s, false);
	struct ibv_sge sge = whole(c.buffer);

	CHECK_OK(ibv_advise_mr(s->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
			       IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1));
	check_untouched(c.buffer);
	sge.length++;
	CHECK(ibv_advise_mr(s->pd, IBV_ADVISE_MR_ADVICE_PREFETCH,
			    IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1));

	CHECK_OK(mprotect(c.buffer->data, LEN, PROT_NONE));
	c.buffer->mr = own(s, OWN_MR,
			   ibv_reg_mr(s->pd, c.buffer->data, LEN,
				      FULL_ACCESS | IBV_ACCESS_ON_DEMAND));
	CHECK_OK(mprotect(c.buffer->data, LEN, PROT_READ | PROT_WRITE));
	check_traffic(c.qp, c.buffer, 1);
}

static const struct access {
	enum ibv_wr_opcode opcode;
	size_t offset, len;
} accesses[] = {
	{ IBV_WR_RDMA_WRITE, HOLE, 8 },
	{ IBV_WR_RDMA_WRITE, 0, LEN },
	{ IBV_WR_RDMA_READ, HOLE, 8 },
	{ IBV_WR_RDMA_READ, 0, LEN },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, HOLE, 8 },
};

static void meet_a_hole(struct side *s, bool at_initiator,
			enum ibv_wc_status status)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(accesses); i++) {
		const struct access *a = &accesses[i / 2];
		struct connection c = new_paged(s, i % 2);

		note("opcode %d, %zu bytes, implicit %zu", a->opcode, a->len,
		     i % 2);
		if (s->initiator == at_initiator)
			punch_hole(c.buffer);
		meet(s);
		if (s->initiator)
			perform_with(status, c.qp, a->opcode,
				     .local =
					     slice(c.buffer, a->offset, a->len),
				     .remote = beyond(c.remote, a->offset));
		meet(s);
	}
}

TEST(hole_at_the_target, 2)
{
	meet_a_hole(s, false, IBV_WC_REM_ACCESS_ERR);
}

TEST(hole_at_the_initiator, 2)
{
	meet_a_hole(s, true, IBV_WC_LOC_PROT_ERR);
}

TEST(hole_in_a_receive, 2)
{
	struct connection c = new_paged(s, false);

	if (s->initiator) {
		perform_with(IBV_WC_REM_OP_ERR, c.qp, IBV_WR_SEND,
			     .local = whole(c.buffer));
		return;
	}
	punch_hole(c.buffer);
	post_recv(c.qp, 1, whole(c.buffer));
	expect_status(s->cq, 1, IBV_WC_LOC_PROT_ERR);
}

TEST(page_that_was_unmapped, 2, .apart = true)
{
	struct connection c = new_paged(s, false);

	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, LEN);
	if (!s->initiator)
		CHECK_OK(munmap(c.buffer->data + HOLE, getpagesize()));
	expect_refusal(s, c.qp, IBV_WR_RDMA_WRITE, .local = whole(c.buffer),
		       .remote = c.remote);
}

TEST(page_that_is_read_only, 2)
{
	struct connection c = new_paged(s, true);

	if (!s->initiator)
		CHECK_OK(mprotect(c.buffer->data, LEN, PROT_READ));
	meet(s);
	if (s->initiator)
		perform(c.qp, IBV_WR_RDMA_READ, .local = whole(c.buffer),
			.remote = c.remote);
	expect_refusal(s, c.qp, IBV_WR_ATOMIC_FETCH_AND_ADD, .operand = 1,
		       .local = slice(c.buffer, 0, 8), .remote = c.remote);
	check_untouched(c.buffer);
}
