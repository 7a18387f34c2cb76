// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ROD: one path, and going back to a gap. */
#include "protocol/tap.h"

static uint32_t psn_of(uint32_t n)
{
	return nth(client, REQUEST, n)->pds.req.psn;
}

static uint32_t paths_used(const struct end *from, enum kind kind)
{
	uint32_t paths = 0;

	for (uint32_t i = 0; i < count(from, kind); i++)
		paths |= 1U << path_of(nth(from, kind, i));
	return __builtin_popcount(paths);
}

static void rod_keeps_one_path_where_rud_takes_many(void **state)
{
	for (int mode = UET_QP_RUD; mode <= UET_QP_ROD; mode++) {
		bool rod = mode == UET_QP_ROD;
		uint8_t type = rod ? UET_PDS_ROD_REQ : UET_PDS_RUD_REQ;

		rig_start(NULL, mode);
		transfer(UETDV_WQE_RDMA_WRITE, 0, MEMORY / 2);
		transfer(UETDV_WQE_RDMA_READ, MEMORY / 2, MEMORY / 2);
		assert_int_equal(nth(client, REQUEST, 0)->pds.type, type);
		assert_int_equal(nth(server, READ_DATA, 0)->pds.type, type);
		assert_int_equal(paths_used(client, REQUEST) == 1, rod);
		assert_int_equal(paths_used(server, READ_DATA) == 1, rod);
		rig_stop(state);
	}
}

static void a_gap_draws_one_nack_and_all_after_it_is_resent(void **state)
{
	const struct uet_pds_nack *nack;

	rig_establish(NULL, UET_QP_ROD);
	lose(client, REQUEST, 3, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8 * MTU);
	nack = &await(server, NACK)->pds.nack;
	assert_int_equal(nack->nack_code, UET_NACK_ROD_OOO);
	assert_int_equal(nack->nack_psn, psn_of(4));
	assert_int_equal(nack->payload, psn_of(3));
	assert_int_equal(usage(server).held_packets, 0);
	assert_untouched(server, 3 * MTU, 5 * MTU);

	assert_in_range(complete_sends(client), 1, 2 * ROUND_TRIP_NS);
	assert_copied(0, 8 * MTU);
	assert_int_equal(count(server, NACK), 1);
	assert_int_equal(count(client, ANY), 13);
	for (uint32_t i = 0; i < 5; i++)
		assert_int_equal(psn_of(8 + i), psn_of(3 + i));
}

static void further_nacks_about_one_gap_are_ignored(void **state)
{
	struct packet nack;

	rig_establish(NULL, UET_QP_ROD);
	lose(client, REQUEST, 0, 1);
	lose(server, ACK, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 4 * MTU);
	nack = *await(server, NACK);
	run(ROUND_TRIP_NS / 2);
	for (uint32_t i = 1; i < 4; i++) {
		nack.pds.nack.nack_psn = psn_of(i);
		inject(&nack);
	}
	complete_sends(client);
	assert_int_equal(counters(client)->retransmits, 4);
}

static void a_gap_lost_twice_is_reported_twice(void **state)
{
	rig_establish(NULL, UET_QP_ROD);
	lose(client, REQUEST, 0, 1);
	lose(client, REQUEST, 4, 1);
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, 4 * MTU), 1,
			3 * ROUND_TRIP_NS);
	assert_int_equal(count(server, NACK), 2);
}

static void a_lost_nack_is_made_up_for(void **state)
{
	rig_establish(NULL, UET_QP_ROD);
	lose(client, REQUEST, 1, 1);
	lose(server, NACK, 0, 1);
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, 4 * MTU), 1,
			2 * PROBE_NS);
	assert_int_equal(counters(client)->retransmits, 3);
}

static void read_data_goes_back_too(void **state)
{
	rig_establish(NULL, UET_QP_ROD);
	lose(server, READ_DATA, 1, 1);
	assert_in_range(transfer(UETDV_WQE_RDMA_READ, 0, 4 * MTU), 1,
			3 * ROUND_TRIP_NS);
	assert_int_equal(nth(client, NACK, 0)->pds.nack.nack_code,
			 UET_NACK_ROD_OOO);
	assert_int_equal(counters(server)->retransmits, 3);
}

static void a_dead_path_is_left(void **state)
{
	rig_establish(NULL, UET_QP_ROD);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	net->faults.dead_paths = 1U << path_of(nth(client, REQUEST, 0));
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, MEMORY), 1, 10 * MS);
	assert_int_equal(paths_used(client, REQUEST), 2);
}

static void it_survives_reordering_and_loss(void **state)
{
	rig_start(NULL, UET_QP_ROD);
	net->faults = (struct sim_faults){
		.loss = 0.02,
		.duplication = 0.02,
		.reordering = 0.02,
		.reorder_ns = 50 * US,
	};
	assert_in_range(transfer(UETDV_WQE_SEND, 0, MEMORY / 2), 1, 20 * MS);
	assert_in_range(transfer(UETDV_WQE_RDMA_READ, MEMORY / 2, MEMORY / 2),
			1, 20 * MS);
}

static void a_nack_for_a_packet_that_waits_to_be_resent_is_ignored(void **state)
{
	struct packet nack;
	uint32_t tries = 0;

	rig_establish(NULL, UET_QP_ROD);
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, MEMORY);
	nack = *await(server, NACK);
	while (!last(client, REQUEST)->pds.req.retx)
		nack.pds.nack.nack_psn =
			max_u32(nack.pds.nack.nack_psn,
				await(client, REQUEST)->pds.req.psn);
	client->host->config.wake_ns = 0;
	inject(&nack);
	complete_sends(client);
	for (uint32_t i = 0; i < count(client, REQUEST); i++)
		tries += psn_of(i) == psn_of(0);
	assert_int_equal(tries, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(rod_keeps_one_path_where_rud_takes_many),
		SCENARIO(a_gap_draws_one_nack_and_all_after_it_is_resent),
		SCENARIO(further_nacks_about_one_gap_are_ignored),
		SCENARIO(a_gap_lost_twice_is_reported_twice),
		SCENARIO(a_lost_nack_is_made_up_for),
		SCENARIO(read_data_goes_back_too),
		SCENARIO(a_dead_path_is_left),
		SCENARIO(it_survives_reordering_and_loss),
		SCENARIO(
			a_nack_for_a_packet_that_waits_to_be_resent_is_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
