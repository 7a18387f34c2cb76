// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Memory windows, and invalidation. Both sides bind one; the target's is tried.
 */
#include "harness/transfer.h"

#define LEN (32 * KIB)
#define START (8 * KIB + 8)
#define SPAN (9 * KIB)

struct window {
	struct ibv_qp *qp;
	struct buffer *local;
	struct buffer *region; /* has no remote right of its own */
	struct ibv_mw *mw;
	uint32_t key;
	struct remote remote; /* the peer's window */
};

static struct window new_window(struct side *s, enum ibv_mw_type type)
{
	unsigned int cap = type == IBV_MW_TYPE_1 ?
				   IBV_DEVICE_MEM_WINDOW :
				   IBV_DEVICE_MEM_WINDOW_TYPE_2A |
					   IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct window w;

	skip_unless(s->device.device_cap_flags & cap, "windows of this type");
	w.qp = connected_qp(s);
	w.local = new_buffer(s, LEN);
	w.region =
		new_region(s, LEN, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	w.mw = own(s, OWN_MW, ibv_alloc_mw(s->pd, type));
	w.key = w.mw->rkey;
	w.remote = swap_remote(s, (uintptr_t)w.region->data + START, w.key);
	fill(w.local->data, LEN, MESSAGE(1));
	return w;
}

static struct ibv_mw_bind_info span_of(const struct window *w,
				       unsigned int access)
{
	return (struct ibv_mw_bind_info){ w->region->mr,
					  (uintptr_t)w->region->data + START,
					  SPAN, access };
}

static int post_bind(struct window *w, struct ibv_mw_bind_info info)
{
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = info };
	int err;

	if (w->mw->type == IBV_MW_TYPE_2) {
		w->key = ibv_inc_rkey(w->key);
		return try_post(w->qp, IBV_WR_BIND_MW, .mw = w->mw,
				.key = w->key, .bind = info);
	}
	err = ibv_bind_mw(w->qp, w->mw, &bind);
	w->key = w->mw->rkey;
	return err;
}

static void bind_window(struct side *s, struct window *w,
			struct ibv_mw_bind_info info)
{
	uint32_t old_key = w->key;

	CHECK_OK(post_bind(w, info));
	CHECK_EQ(expect_wc(s->cq, 0).opcode, IBV_WC_BIND_MW);
	CHECK(w->key != old_key);
	w->mw->rkey = w->key;
	w->remote = swap_remote(
		s, info.mw_access_flags & IBV_ACCESS_ZERO_BASED ? 0 : info.addr,
		w->key);
}

static struct window bound_window(struct side *s, enum ibv_mw_type type,
				  unsigned int access)
{
	struct window w = new_window(s, type);

	bind_window(s, &w, span_of(&w, access));
	return w;
}

static void write_through(struct side *s, const struct window *w,
			  struct ibv_qp *qp)
{
	meet(s);
	perform(qp, IBV_WR_RDMA_WRITE, .local = slice(w->local, 0, SPAN),
		.remote = w->remote);
	meet(s);
	check_only(w->region, START, SPAN, MESSAGE(1));
	meet(s);
}

static void write_is_refused(struct side *s, const struct window *w,
			     struct remote remote)
{
	expect_refusal(s, connected_qp(s), IBV_WR_RDMA_WRITE,
		       .local = slice(w->local, 0, SPAN), .remote = remote);
	check_untouched(w->region);
}

/* A window of type 2 would refuse any other QP, so these use its own. */
static void own_qp_is_refused(struct side *s, const struct window *w,
			      struct remote remote)
{
	expect_refusal(s, w->qp, IBV_WR_RDMA_WRITE,
		       .local = slice(w->local, 0, SPAN), .remote = remote);
	check_untouched(w->region);
}

#define BOTH_TYPES(name)                                         \
	static void name(struct side *s, enum ibv_mw_type type); \
	TEST(type_1_##name, 2)                                   \
	{                                                        \
		name(s, IBV_MW_TYPE_1);                          \
	}                                                        \
	TEST(type_2_##name, 2)                                   \
	{                                                        \
		name(s, IBV_MW_TYPE_2);                          \
	}                                                        \
	static void name(struct side *s, enum ibv_mw_type type)

BOTH_TYPES(grants_its_span)
{
	struct window w = bound_window(s, type, REMOTE_ACCESS);
	struct buffer *back = new_buffer(s, SPAN);

	perform(w.qp, IBV_WR_RDMA_WRITE, .local = slice(w.local, 0, SPAN),
		.remote = w.remote);
	perform(w.qp, IBV_WR_RDMA_READ, .local = whole(back),
		.remote = w.remote);
	check_only(back, 0, SPAN, MESSAGE(1));
	perform(w.qp, IBV_WR_ATOMIC_CMP_AND_SWP, .local = slice(back, 0, 8),
		.remote = w.remote);
	check_only(back, 0, 8, MESSAGE(1));
	meet(s);
	check_only(w.region, START, SPAN, MESSAGE(1));
}

BOTH_TYPES(grants_no_more)
{
	for (int offset = -1; offset <= 1; offset++) {
		struct window w = bound_window(s, type,
					       offset ? REMOTE_ACCESS :
							IBV_ACCESS_REMOTE_READ);

		own_qp_is_refused(s, &w, beyond(w.remote, offset));
	}
}

BOTH_TYPES(grants_nothing_until_bound)
{
	struct window w = new_window(s, type);

	own_qp_is_refused(s, &w, w.remote);
}

BOTH_TYPES(holds_its_region_until_freed)
{
	struct window w = bound_window(s, type, REMOTE_ACCESS);

	CHECK_EQ(destroy(s, w.region->mr), EBUSY);
	write_through(s, &w, w.qp);
	CHECK_OK(destroy(s, w.mw));
	own_qp_is_refused(s, &w, w.remote);
	CHECK_OK(destroy(s, w.region->mr));
}

BOTH_TYPES(key_is_no_lkey)
{
	struct window w = bound_window(s, type, REMOTE_ACCESS);

	perform_with(IBV_WC_LOC_PROT_ERR, w.qp, IBV_WR_SEND,
		     .local = { (uintptr_t)w.region->data + START, 8, w.key });
}

/* A device may see what is wrong while posting, or only later. */
static void bind_fails(struct side *s, struct window *w,
		       struct ibv_mw_bind_info info)
{
	if (post_bind(w, info))
		return;
	expect_status(s->cq, 0, IBV_WC_MW_BIND_ERR);
	check_state(w->qp, IBV_QPS_ERR);
}

BOTH_TYPES(bind_checks_the_region)
{
	struct ibv_pd *other = own(s, OWN_PD, ibv_alloc_pd(s->context));
	const struct {
		struct ibv_pd *pd;
		size_t len;
		unsigned int access;
	} regions[] = {
		{ s->pd, LEN, FULL_ACCESS },
		{ s->pd, LEN, IBV_ACCESS_MW_BIND },
		{ s->pd, START + SPAN - 1, FULL_ACCESS | IBV_ACCESS_MW_BIND },
		{ other, LEN, FULL_ACCESS | IBV_ACCESS_MW_BIND },
	};

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++) {
		struct window w = new_window(s, type);

		note("region %zu", i);
		w.region->mr =
			own(s, OWN_MR,
			    ibv_reg_mr(regions[i].pd, w.region->data,
				       regions[i].len, regions[i].access));
		bind_fails(s, &w, span_of(&w, IBV_ACCESS_REMOTE_WRITE));
	}
}

TEST(type_1_serves_any_qp_of_its_pd, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_1, REMOTE_ACCESS);

	CHECK_OK(destroy(s, w.qp));
	write_through(s, &w, connected_qp(s));
}

TEST(type_1_rebinding_revokes_the_old_key, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_1, REMOTE_ACCESS);
	struct ibv_mw_bind_info none = span_of(&w, 0);
	struct remote first = w.remote, second;

	bind_window(s, &w, span_of(&w, REMOTE_ACCESS));
	second = w.remote;
	write_through(s, &w, w.qp);
	write_is_refused(s, &w, first);

	none.length = 0;
	bind_window(s, &w, none);
	write_is_refused(s, &w, second);
	write_is_refused(s, &w, w.remote);
	CHECK_OK(destroy(s, w.region->mr));
}

TEST(type_2_serves_only_its_qp, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_2, REMOTE_ACCESS);

	write_is_refused(s, &w, w.remote);
	write_through(s, &w, w.qp);
}

TEST(type_2b_lets_its_qp_go, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_2, REMOTE_ACCESS);

	skip_unless(s->device.device_cap_flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		    "windows of type 2B");
	CHECK_OK(destroy(s, w.qp));
	write_is_refused(s, &w, w.remote);
}

TEST(type_2_may_be_zero_based, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_2,
				       REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED);

	write_through(s, &w, w.qp);
	own_qp_is_refused(s, &w, beyond(w.remote, 1));
}

TEST(type_2_cannot_be_bound_twice, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_2, REMOTE_ACCESS);

	bind_fails(s, &w, span_of(&w, REMOTE_ACCESS));
}

TEST(local_invalidate_frees_the_window, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_2, REMOTE_ACCESS);

	perform(w.qp, IBV_WR_LOCAL_INV, .key = w.key);
	bind_window(s, &w, span_of(&w, REMOTE_ACCESS));
	write_through(s, &w, w.qp);
	perform(w.qp, IBV_WR_LOCAL_INV, .key = w.key);
	own_qp_is_refused(s, &w, w.remote);
	CHECK_OK(destroy(s, w.region->mr));
}

TEST(local_invalidate_checks_its_key, 2)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2;
	     type++) {
		struct window w = bound_window(s, type, REMOTE_ACCESS);

		perform_with(IBV_WC_MW_BIND_ERR, w.qp, IBV_WR_LOCAL_INV,
			     .key = type == IBV_MW_TYPE_1 ?
					    w.key :
					    ibv_inc_rkey(w.key));
		check_state(w.qp, IBV_QPS_ERR);
	}
}

TEST(send_with_invalidate_follows_the_write, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_2, REMOTE_ACCESS);
	struct buffer *message = new_buffer(s, SPAN);

	if (s->initiator) {
		post(w.qp, IBV_WR_RDMA_WRITE, .unsignalled = true,
		     .local = slice(w.local, 0, SPAN), .remote = w.remote);
		perform(w.qp, IBV_WR_SEND_WITH_INV, .key = w.remote.rkey,
			.local = slice(w.local, 0, SPAN));
	} else {
		struct ibv_wc wc;

		post_recv(w.qp, 1, whole(message));
		wc = expect_wc(s->cq, 1);
		CHECK_EQ(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM),
			 IBV_WC_WITH_INV);
		CHECK_EQ(wc.invalidated_rkey, w.key);
		check_only(message, 0, SPAN, MESSAGE(1));
		check_only(w.region, START, SPAN, MESSAGE(1));
	}
	own_qp_is_refused(s, &w, w.remote);
}

/* Devices differ in the status. None may succeed, or touch the window. */
TEST(send_with_invalidate_cannot_reach_type_1, 2)
{
	struct window w = bound_window(s, IBV_MW_TYPE_1, REMOTE_ACCESS);

	if (s->initiator)
		post(w.qp, IBV_WR_SEND_WITH_INV, .key = w.remote.rkey);
	else
		post_recv(w.qp, 0, NO_DATA);
	CHECK(next_wc(s->cq).status != IBV_WC_SUCCESS);
	write_through(s, &w, connected_qp(s));
}
