// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A crowd of PDCs to one process, which share a window. */
#include "protocol/tap.h"

#define BUFFER_BYTES 212992

static void start(void)
{
	struct sim_config config = sim_config_software(2);

	config.host.ses.pds.rx_capacity = BUFFER_BYTES;
	config.host.rx_buffer = BUFFER_BYTES;
	rig_establish(&config, UET_QP_RUD);
}

/* Posts a WRITE on each of @qps new QPs, and returns their CQ. */
static struct sim_cq *post_crowd(uint32_t qps, uint32_t len, bool peers_ready)
{
	struct sim_cq *cq = sim_create_cq(client->host, qps);
	struct sim_qp_init near = { .depth = 1, .send_cq = cq };
	struct sim_qp_init far = { .depth = 1, .send_cq = server->send_cq };

	for (uint32_t i = 0; i < qps; i++) {
		struct sim_qp *qp = sim_create_qp(client->host, &near);
		struct sim_qp *peer = sim_create_qp(server->host, &far);

		sim_pair_qps(qp, 0, peer, 0);
		sim_start_qp(qp);
		if (peers_ready)
			sim_start_qp(peer);
		assert_true(sim_post(qp, UETDV_WQE_RDMA_WRITE, 0,
				     sim_seg(client->mr, 0, len), server->mr,
				     0));
	}
	return cq;
}

static void expect_crowd(struct sim_cq *cq, uint32_t qps,
			 enum ibv_wc_status status)
{
	struct uetdv_cqe cqe;

	for (uint32_t i = 0; i < qps; i++) {
		assert_true(sim_wait(cq, &cqe, 2 * GIVE_UP_NS));
		assert_int_equal(uetdv_get_cqe_syndrome(&cqe), status);
	}
}

static void silent_qps_do_not_hold_up_a_live_one(void **state)
{
	const uint32_t qps = 500;
	struct sim_cq *cq;

	start();
	cq = post_crowd(qps, MTU, false);
	while (net->now_ns - SIM_START_NS < GIVE_UP_NS / 8 * 9) {
		run(100 * MS);
		assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, MEMORY), 1,
				10 * MS);
	}
	expect_crowd(cq, qps, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, GIVE_UP_NS,
			GIVE_UP_NS / 4 * 5);
}

static void a_slow_peer_is_not_swamped_and_given_up(void **state)
{
	const uint32_t qps = 4000;

	start();
	/* Together they take longer than any one may go unanswered. */
	server->host->config.rx_packet_ns = GIVE_UP_NS / qps / 2 * 3;
	sim_host_stall(server->host, 300 * MS);
	expect_crowd(post_crowd(qps, 8, true), qps, IBV_WC_SUCCESS);
	assert_in_range(counters(client)->retransmits, 1, 4 * qps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(silent_qps_do_not_hold_up_a_live_one),
		SCENARIO(a_slow_peer_is_not_swamped_and_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
