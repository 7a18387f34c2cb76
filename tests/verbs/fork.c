// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A child drops the inherited device, leaves its parent alone, and may open its
 * own.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "harness/transfer.h"

static pid_t start_child(void (*child)(struct side *s), struct side *s)
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	if (!pid) {
		alarm(patience_ms() / 1000 + 1);
		child(s);
		_exit(EXIT_SUCCESS);
	}
	return pid;
}

static void wait_for_child(pid_t pid)
{
	int status;

	CHECK_EQ(waitpid(pid, &status, 0), pid);
	CHECK_OK(status);
}

/* Forks again and again, while the device is busy with traffic both ways. */
static void fork_under_traffic(struct side *s, void (*child)(struct side *s))
{
	struct connection c = new_connection(s, 2 * MIB);

	for (int n = 0; n < 8; n++) {
		fill(c.buffer->data, MIB, MESSAGE(n));
		post_recv(c.qp, 0, slice(c.buffer, MIB, MIB));
		meet(s);
		post(c.qp, IBV_WR_SEND, .local = slice(c.buffer, 0, MIB));
		wait_for_child(start_child(child, s));
		expect_wc(s->cq, 0);
		expect_wc(s->cq, 0);
		check_pattern(c.buffer->data + MIB, MIB, MESSAGE(n));
	}
}

static void close_inherited(struct side *s)
{
	s->num_peers = 0;
	close_side(s);
}

TEST(child_destroys_what_it_inherited, 2, .ours = true, .apart = true)
{
	fork_under_traffic(s, close_inherited);
}

static void open_anew(struct side *s)
{
	struct side own_side = {};
	struct connection c;

	open_side(&own_side);
	c = new_connection(&own_side, 64 * KIB);
	check_traffic(c.qp, c.buffer, 1);
	close_side(&own_side);
}

TEST(child_opens_its_own_device, 2, .ours = true, .apart = true)
{
	fork_under_traffic(s, open_anew);
}

/* The usual way out, which runs the library's destructors. */
static void leave_by_exit(struct side *s)
{
	close_inherited(s);
	exit(EXIT_SUCCESS);
}

TEST(child_exits_normally, 2, .ours = true, .apart = true)
{
	fork_under_traffic(s, leave_by_exit);
}

static void check_no_udp_socket(struct side *s)
{
	for (int fd = 0; fd < 1024; fd++) {
		socklen_t len = sizeof(int);
		int domain;

		if (fd > STDERR_FILENO &&
		    !getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &len))
			CHECK(domain != AF_INET && domain != AF_INET6);
	}
}

/* Or a long-lived child would keep the ports after its parent had gone. */
TEST(child_holds_no_port, 2, .ours = true, .apart = true)
{
	fork_under_traffic(s, check_no_udp_socket);
}

static struct connection inherited;

static void write_to_peer(struct side *s)
{
	struct ibv_wc wc = { .status = IBV_WC_GENERAL_ERR };

	fill(inherited.buffer->data, inherited.buffer->len, MESSAGE(1));
	try_post(inherited.qp, IBV_WR_RDMA_WRITE,
		 .local = whole(inherited.buffer), .remote = inherited.remote);
	settle();
	ibv_poll_cq(s->cq, 1, &wc);
	CHECK(wc.status != IBV_WC_SUCCESS);
}

TEST(inherited_qp_sends_nothing, 2, .ours = true, .apart = true)
{
	inherited = new_connection(s, 64);
	wait_for_child(start_child(write_to_peer, s));
	meet(s);
	check_untouched(inherited.buffer);
	check_traffic(inherited.qp, inherited.buffer, 2);
}

static void destroy_then_drain(struct side *s)
{
	CHECK_OK(destroy(s, inherited.qp));
	expect_no_wc(s->cq);
}

/* Polling one would reach for the QP that it names. */
TEST(inherited_qp_takes_its_completions_with_it, 1, .ours = true)
{
	inherited = new_connection(s, 64);
	post_recv(inherited.qp, 1, NO_DATA);
	CHECK_OK(set_state(inherited.qp, IBV_QPS_ERR));
	wait_for_child(start_child(destroy_then_drain, s));
	expect_flushed(s->cq, 1);
}

static void flush_inherited(struct side *s)
{
	set_state(inherited.qp, IBV_QPS_ERR);
}

/* The child shares the channel's descriptor. */
TEST(child_raises_no_event_in_the_parent, 1, .ours = true)
{
	inherited = new_connection(s, 64);
	post_recv(inherited.qp, 0, NO_DATA);
	CHECK_OK(ibv_req_notify_cq(s->cq, 0));
	wait_for_child(start_child(flush_inherited, s));
	CHECK(!readable(s->channel->fd, 0));
}

static void create_on_inherited(struct side *s)
{
	struct ibv_qp *qp;

	start_log();
	qp = ibv_create_qp_ex(s->context, &s->init);
	end_log(s);
	CHECK(!qp && strstr(s->log, "fork()"));
}

TEST(child_is_told_why_it_gets_no_qp, 1, .ours = true)
{
	wait_for_child(start_child(create_on_inherited, s));
}

static void sleep_until_killed(struct side *s)
{
	pause();
}

/* The registered pages are now shared, to be copied on the first write. */
TEST(remote_writes_reach_the_parent, 2, .apart = true)
{
	struct connection c = new_connection(s, 64 * KIB);
	pid_t child = start_child(sleep_until_killed, s);

	transfer(s, &c, IBV_WR_RDMA_WRITE, 0, c.buffer->len);
	transfer(s, &c, IBV_WR_RDMA_READ, 0, c.buffer->len);
	CHECK_OK(kill(child, SIGKILL));
	CHECK_EQ(waitpid(child, NULL, 0), child);
}
