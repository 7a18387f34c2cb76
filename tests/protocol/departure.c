// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A peer that goes: killed, restarted, destroyed, or leaving in good order. */
#include "protocol/tap.h"

static void a_target_restarted_in_mid_transfer_fails_it_at_once(void **state)
{
	uint64_t restart_ns;

	rig_establish(NULL, UET_QP_RUD);
	post(client, UETDV_WQE_RDMA_WRITE, 0, MEMORY);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	await(server, ACK);
	rig_restart(server);
	restart_ns = net->now_ns;
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	expect_send(client, IBV_WC_WR_FLUSH_ERR);
	assert_in_range(net->now_ns - restart_ns, 1, 5 * MS);
	assert_int_equal(nth(server, NACK, 0)->pds.nack.nack_code,
			 UET_NACK_INV_DPDCID);
	assert_untouched(server, 0, MEMORY);

	sim_set_qp_state(client->qp, IBV_QPS_RESET);
	rig_connect(FIRST_PSN);
	transfer(UETDV_WQE_SEND, 0, MEMORY);
}

static void a_target_that_dies_owing_read_data_is_given_up(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, READ_DATA, 0, FOR_EVER);
	post(client, UETDV_WQE_RDMA_READ, 0, MTU);
	run(ROUND_TRIP_NS);
	assert_int_equal(usage(client).scoreboard_blocks, 0);
	rig_restart(server);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, 1, GIVE_UP_NS / 8 * 9);
}

static void a_target_drops_the_reads_of_a_restarted_initiator(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	post(client, UETDV_WQE_RDMA_READ, 0, MEMORY);
	await(server, READ_DATA);
	rig_restart(client);
	run(5 * MS);
	assert_int_equal(usage(server).pdcs +
				 uet_ses_flows_in_use(server->host->ses),
			 0);
	assert_untouched(client, 0, MEMORY);

	sim_set_qp_state(server->qp, IBV_QPS_RESET);
	rig_connect(FIRST_PSN);
	transfer(UETDV_WQE_RDMA_READ, 0, MEMORY);
}

static uint16_t old_pdcid, new_pdcid;

static void reuse_the_pdcid(struct packet *packet)
{
	if (packet->kind == REQUEST) {
		new_pdcid = packet->pds.req.spdcid;
		packet->pds.req.spdcid = old_pdcid;
	} else if (packet->kind == ACK) {
		packet->pds.ack.dpdcid = new_pdcid;
	}
}

static void a_restarted_initiator_may_draw_the_same_pdcid(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	old_pdcid = nth(client, REQUEST, 0)->pds.req.spdcid;

	rig_restart(client);
	rig_new_qp(server, IBV_QPT_RC, UET_QP_RUD);
	rig_connect(FIRST_PSN + 1000);
	alter(reuse_the_pdcid);
	assert_in_range(transfer(UETDV_WQE_SEND, 8, 8), 1, ROUND_TRIP_NS);
	assert_int_equal(usage(server).pdcs, 2);
}

static void a_tombstone_repeats_the_last_ack(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, ACK, 0, 1);
	post_recv(server, 0, 8);
	post(client, UETDV_WQE_SEND, 0, 8);
	expect_recv(server, IBV_WC_SUCCESS);
	sim_destroy_qp(server->qp);
	assert_in_range(complete_sends(client), PROBE_NS / 2, 2 * PROBE_NS);

	/* It asks to be closed, so it need not wait out its time. */
	run(2 * ROUND_TRIP_NS);
	assert_int_equal(usage(client).pdcs + usage(server).pdcs, 0);
}

static void a_tombstone_keeps_a_fetched_value(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	*word_at(server, 0) = 40;
	lose(server, ACK, 0, 1);
	post_add(client, 8, 2);
	await(server, ACK);
	sim_destroy_qp(server->qp);
	complete_sends(client);
	assert_int_equal(*word_at(client, 8), 40);
	assert_int_equal(*word_at(server, 0), 42);
}

static void a_tombstone_executes_nothing_and_expires(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	sim_destroy_qp(server->qp);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	run(LIFETIME_NS - MS);
	assert_int_equal(usage(server).pdcs, 1);
	assert_int_equal(counters(server)->rx_no_qp, count(client, REQUEST));
	run(2 * MS);
	assert_int_equal(usage(server).pdcs, 0);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_untouched(server, 0, 8);
}

static void lingering_repeats_an_ack_until_it_is_confirmed(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, ACK, 0, 2);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	await(server, ACK);
	for (int round = 0; round < 2; round++) {
		assert_no_completion(client);
		assert_int_equal(uet_pds_linger(enter_pds(server)), 1);
		run(ROUND_TRIP_NS);
	}
	assert_int_equal(complete_sends(client), 0);
	assert_int_equal(count(server, CP(CLEAR_REQ)), 2);
	assert_int_equal(last(client, CP(CLEAR))->pds.req.payload,
			 nth(client, REQUEST, 0)->pds.req.psn);
	assert_int_equal(uet_pds_linger(enter_pds(server)), 0);
}

static void
an_initiator_that_leaves_first_spares_its_target_the_wait(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	assert_int_equal(uet_pds_linger(enter_pds(client)), 0);
	await(client, CP(CLEAR));
	sim_host_kill(client->host);
	run(ROUND_TRIP_NS);
	assert_int_equal(uet_pds_linger(enter_pds(server)), 0);
}

static void nobody_lingers_over_an_old_ack(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	run(LIFETIME_NS);
	assert_int_equal(uet_pds_linger(enter_pds(server)), 0);
	run(ROUND_TRIP_NS);
	assert_int_equal(count(server, ANY), 0);
}

static void a_tombstone_lingers_too(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, ACK, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	await(server, ACK);
	sim_destroy_qp(server->qp);
	assert_int_equal(uet_pds_linger(enter_pds(server)), 1);
	assert_in_range(complete_sends(client), 1, ROUND_TRIP_NS);
}

static void a_tombstone_does_not_vouch_for_what_it_threw_away(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(client, REQUEST, 1, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 3 * MTU);
	await(server, ACK);
	sim_destroy_qp(server->qp);
	uet_pds_linger(enter_pds(server));
	assert_int_equal(await(server, ACK)->pds.ack.ack_psn_offset, 0);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
}

static void a_tombstone_does_not_keep_a_read_waiting(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, READ_DATA, 0, 1);
	post(client, UETDV_WQE_RDMA_READ, 0, 8);
	await(server, READ_DATA);
	sim_set_qp_state(server->qp, IBV_QPS_ERR);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, 1, GIVE_UP_NS / 8 * 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_target_restarted_in_mid_transfer_fails_it_at_once),
		SCENARIO(a_target_that_dies_owing_read_data_is_given_up),
		SCENARIO(a_target_drops_the_reads_of_a_restarted_initiator),
		SCENARIO(a_restarted_initiator_may_draw_the_same_pdcid),
		SCENARIO(a_tombstone_repeats_the_last_ack),
		SCENARIO(a_tombstone_keeps_a_fetched_value),
		SCENARIO(a_tombstone_executes_nothing_and_expires),
		SCENARIO(lingering_repeats_an_ack_until_it_is_confirmed),
		SCENARIO(
			an_initiator_that_leaves_first_spares_its_target_the_wait),
		SCENARIO(nobody_lingers_over_an_old_ack),
		SCENARIO(a_tombstone_lingers_too),
		SCENARIO(a_tombstone_does_not_vouch_for_what_it_threw_away),
		SCENARIO(a_tombstone_does_not_keep_a_read_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
