// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Several devices in a process, and a device that is short of descriptors. */
#include <sys/resource.h>

#include "harness/transfer.h"

/* Both ends of a connection, driven by one thread. */
static void join(struct side sides[2], struct ibv_qp *qps[2])
{
	for (int i = 0; i < 2; i++) {
		qps[i] = new_qp(&sides[i]);
		introduce(&sides[i], qps[i]);
	}
	for (int i = 0; i < 2; i++) {
		sides[i].attr.dest_qp_num = qps[!i]->qp_num;
		raise_qp(&sides[i], qps[i], IBV_QPS_RTS);
	}
}

TEST(two_talk_and_outlive_each_other, 1, .ours = true, .link = "udp:lo udp:lo")
{
	struct side sides[2] = {};
	struct buffer *buffers[2];
	struct ibv_qp *qps[2];

	for (int i = 0; i < 2; i++) {
		setenv("VERBS_TEST_DEVICE", i ? "uet1" : "uet0", 1);
		open_side(&sides[i]);
		buffers[i] = new_buffer(&sides[i], 100 * KIB);
	}
	join(sides, qps);
	for (int n = 0; n < 40; n++) {
		int from = n % 2, to = !from;

		fill(buffers[from]->data, 100 * KIB, MESSAGE(n));
		post_recv(qps[to], n, whole(buffers[to]));
		perform(qps[from], IBV_WR_SEND, .local = whole(buffers[from]));
		expect_wc(sides[to].cq, n);
		check_pattern(buffers[to]->data, 100 * KIB, MESSAGE(n));
	}
	close_side(&sides[1]);
	check_traffic(connected_qp(&sides[0]), buffers[0], 1);
	close_side(&sides[0]);
}

static int lowest_free_descriptor(void)
{
	int fd = dup(STDOUT_FILENO);

	CHECK_OK(close(fd));
	return fd;
}

/* Returns the limit that there was. */
static rlim_t limit_descriptors(rlim_t count)
{
	struct rlimit limit;
	rlim_t old;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	old = limit.rlim_cur;
	limit.rlim_cur = count;
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	return old;
}

static bool gets_a_qp(struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC };
	bool made;

	if (!context)
		return false;
	init.send_cq = init.recv_cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	made = ibv_create_qp(ibv_alloc_pd(context), &init);
	CHECK_OK(ibv_close_device(context));
	return made;
}

TEST(each_shortage_of_descriptors_gives_one_line, 1, .ours = true,
     .link = "udp:lo")
{
	struct ibv_device *device = s->context->device;
	bool made = false;

	close_side(s);
	for (int spare = 0; !made; spare++) {
		int first_free;
		rlim_t old;

		note("%d to spare", spare);
		CHECK(spare < 32);
		start_log();
		first_free = lowest_free_descriptor();
		old = limit_descriptors(first_free + spare);
		made = gets_a_qp(device);
		limit_descriptors(old);
		CHECK_EQ(lowest_free_descriptor(), first_free);
		end_log(s);
		if (!made &&
		    (!strstr(s->log, "ulimit -n") || strchr(s->log, '\n')[1]))
			FAIL("it logged \"%s\"", s->log);
	}
}

TEST(port_catches_up_after_a_shortage, 2, .isolated = true, .apart = true)
{
	rlim_t old;

	use_address(s, "::ffff:10.78.0.1");
	if (s->initiator) {
		meet(s);
		run_ip("address add 10.78.0.3/24 dev " ISOLATED_IF);
		meet(s);
		return;
	}
	start_log();
	old = limit_descriptors(lowest_free_descriptor());
	meet(s);
	meet(s);
	WAIT_UNTIL(lseek(STDERR_FILENO, 0, SEEK_CUR) > 0);
	limit_descriptors(old);
	end_log(s);
	CHECK(find_gid(s, "::ffff:10.78.0.3") > 0);
}
