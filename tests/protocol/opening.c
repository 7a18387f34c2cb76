// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a PDC opens, and what opens none. */
#include "protocol/tap.h"

static void the_first_data_packet_opens_the_pdc(void **state)
{
	const struct packet *syn, *ack, *next;

	rig_start(NULL, UET_QP_RUD);
	run(SECOND);
	assert_int_equal(count(client, ANY) + usage(client).pdcs, 0);

	assert_in_range(transfer(UETDV_WQE_SEND, 0, 8), 1, ROUND_TRIP_NS);
	assert_int_equal(count(client, ANY), 1);
	assert_int_equal(count(server, ANY), 1);
	syn = nth(client, REQUEST, 0);
	ack = nth(server, ACK, 0);
	assert_int_equal(syn->pds.type, UET_PDS_RUD_REQ);
	assert_true(syn->pds.req.syn);
	assert_int_equal(syn->pds.req.psn & UET_PSN_MASK, FIRST_PSN);
	assert_int_equal(ack->pds.ack.cack_psn, syn->pds.req.psn);
	assert_int_equal(ack->pds.ack.dpdcid, syn->pds.req.spdcid);

	transfer(UETDV_WQE_SEND, 8, 8);
	next = last(client, REQUEST);
	assert_false(next->pds.req.syn);
	assert_int_equal(next->pds.req.dpdcid, ack->pds.ack.spdcid);
	assert_int_equal(counters(server)->pdcs_opened, 1);
}

static void each_direction_has_its_own_pdc(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	post(server, UETDV_WQE_RDMA_WRITE, 0, 8);
	complete_sends(server);
	assert_true(nth(server, REQUEST, 0)->pds.req.syn);
	assert_int_equal(usage(client).pdcs, 2);
	assert_int_equal(usage(client).peers, 1);
}

static void any_packet_can_open_it(void **state)
{
	const struct packet *first;

	rig_start(NULL, UET_QP_RUD);
	lose(client, REQUEST, 0, 2);
	assert_in_range(transfer(UETDV_WQE_SEND, 0, 4 * MTU), 1, PROBE_NS);
	first = nth(client, REQUEST, 0);
	for (uint32_t i = 0; i < 4; i++) {
		assert_true(nth(client, REQUEST, i)->pds.req.syn);
		assert_int_equal(nth(client, REQUEST, i)->pds.req.psn_offset,
				 i);
	}
	assert_int_equal(nth(server, ACK, 0)->pds.ack.cack_psn,
			 first->pds.req.psn - 1);
	assert_false(nth(client, REQUEST, 4)->pds.req.syn);
	assert_int_equal(counters(client)->retransmits, 2);
}

static void pdcids_and_start_psns_are_random(void **state)
{
	enum {
		RUNS = 8
	};
	struct uet_pds_req syns[RUNS];
	uint32_t tops = 0;

	for (int i = 0; i < RUNS; i++) {
		struct sim_config config = sim_config_software(2);

		config.seed = 100 + i;
		rig_start(&config, UET_QP_RUD);
		transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
		syns[i] = nth(client, REQUEST, 0)->pds.req;
		for (int j = 0; j < i; j++)
			assert_int_not_equal(syns[i].spdcid, syns[j].spdcid);
		tops += syns[i].psn != syns[0].psn;
		rig_stop(state);
	}
	assert_in_range(tops, RUNS / 2, RUNS);
}

static void a_duplicate_syn_is_acknowledged_and_not_executed(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	lose(server, ACK, 0, 1);
	transfer(UETDV_WQE_SEND, 0, 8);
	assert_true(nth(client, REQUEST, 1)->pds.req.syn);

	post_recv(server, 8, 8);
	inject(nth(client, REQUEST, 0));
	assert_int_equal(count(server, ACK), 3);
	assert_int_equal(last(server, ACK)->pds.ack.spdcid,
			 nth(server, ACK, 0)->pds.ack.spdcid);
	assert_int_equal(counters(server)->rx_duplicates, 2);
	assert_int_equal(counters(server)->pdcs_opened, 1);
	assert_no_completion(server);
}

static void a_syn_delayed_past_the_close_opens_nothing(void **state)
{
	const struct packet *syn;

	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_SEND, 0, 8);
	syn = nth(client, REQUEST, 0);
	run(2 * IDLE_NS);
	post_recv(server, 8, 8);
	tap_clear();
	inject(syn);
	assert_int_equal(usage(server).pdcs + count(server, ANY), 0);

	/* Nor does it displace the PDC that came after its own. */
	transfer(UETDV_WQE_RDMA_WRITE, 16, 8);
	inject(syn);
	transfer(UETDV_WQE_RDMA_WRITE, 24, 8);
	assert_int_equal(counters(server)->pdcs_opened, 2);
	assert_int_equal(counters(server)->rx_no_qp, 2);
	assert_no_completion(server);
}

static void a_peer_not_yet_in_rtr_stays_silent(void **state)
{
	rig_create(NULL, IBV_QPT_RC, UET_QP_RUD);
	sim_pair_qps(client->qp, FIRST_PSN, server->qp, 0);
	sim_start_qp(client->qp);
	sim_set_qp_state(server->qp, IBV_QPS_INIT);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 4 * MTU);
	run(SECOND);
	assert_int_equal(usage(server).pdcs + count(server, ANY), 0);
	assert_int_equal(counters(server)->rx_no_qp, count(client, REQUEST));

	sim_set_qp_state(server->qp, IBV_QPS_RTR);
	assert_in_range(complete_sends(client), 1, GIVE_UP_NS / 8);
	assert_copied(0, 4 * MTU);
	assert_int_equal(server->qp->events.count[IBV_EVENT_COMM_EST], 1);
}

static void only_the_connected_sender_opens_it(void **state)
{
	enum {
		WRONG = 8
	};
	struct packet syns[WRONG];

	rig_start(NULL, UET_QP_RUD);
	lose(client, ANY, 0, FOR_EVER);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	await(client, REQUEST);
	for (int i = 0; i < WRONG; i++)
		syns[i] = *nth(client, REQUEST, 0);
	syns[0].req.initiator ^= 1 << UET_INDEX_BITS;
	syns[1].req.job_id++;
	syns[2].req.resource_index ^= 1;
	syns[3].req.pid_on_fep ^= 1;
	syns[4].route.src.bytes[15] += 8;
	syns[5].route.sport ^= UET_PORT_PATHS;
	syns[6].pds.req.psn++;
	syns[7].pds.req.psn--;

	for (int i = 0; i < WRONG; i++) {
		inject(&syns[i]);
		assert_int_equal(counters(server)->rx_no_qp, i + 1);
	}
	assert_int_equal(usage(server).pdcs + count(server, ANY), 0);
	assert_untouched(server, 0, 8);

	inject(nth(client, REQUEST, 0));
	complete_sends(client);
	assert_copied(0, 8);
}

static void a_second_syn_in_one_life_opens_nothing(void **state)
{
	struct packet syn;

	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	syn = *nth(client, REQUEST, 0);
	syn.req.buffer_offset += 8;
	syn.pds.req.spdcid ^= 1;
	inject(&syn);
	syn.pds.req.psn++;
	inject(&syn);
	assert_int_equal(counters(server)->rx_no_qp, 2);
	assert_untouched(server, 8, 8);
}

/* A timeout of 20 is 4.3 s; one of 1 falls below the floor. */
static void a_dead_peer_is_given_up_as_the_qp_says(void **state)
{
	static const struct {
		uint8_t timeout;
		uint8_t retry_cnt;
		uint64_t ns;
	} cases[] = {
		{ 1, 0, GIVE_UP_NS },
		{ 20, 0, UINT64_C(4096) << 20 },
		{ 20, 3, UINT64_C(4096) << 22 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		rig_start(NULL, UET_QP_RUD);
		client->qp->ses.attr.timeout = cases[i].timeout;
		client->qp->ses.attr.retry_cnt = cases[i].retry_cnt;
		sim_host_kill(server->host);
		post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
		post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
		expect_send(client, IBV_WC_RETRY_EXC_ERR);
		expect_send(client, IBV_WC_WR_FLUSH_ERR);
		assert_in_range(net->now_ns - SIM_START_NS, cases[i].ns,
				cases[i].ns / 8 * 9);
		assert_int_equal(counters(client)->pdcs_failed, 1);
		rig_stop(state);
	}
}

static void a_timeout_of_zero_never_gives_up(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	client->qp->ses.attr.timeout = 0;
	lose(client, ANY, 0, FOR_EVER);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	run(100 * SECOND);
	assert_in_range(count(client, ANY), 100, 500);
	tap_heal();
	assert_in_range(complete_sends(client), 1, SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(the_first_data_packet_opens_the_pdc),
		SCENARIO(each_direction_has_its_own_pdc),
		SCENARIO(any_packet_can_open_it),
		SCENARIO(pdcids_and_start_psns_are_random),
		SCENARIO(a_duplicate_syn_is_acknowledged_and_not_executed),
		SCENARIO(a_syn_delayed_past_the_close_opens_nothing),
		SCENARIO(a_peer_not_yet_in_rtr_stays_silent),
		SCENARIO(only_the_connected_sender_opens_it),
		SCENARIO(a_second_syn_in_one_life_opens_nothing),
		SCENARIO(a_dead_peer_is_given_up_as_the_qp_says),
		SCENARIO(a_timeout_of_zero_never_gives_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
