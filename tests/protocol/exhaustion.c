// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Running out of PDCs, and of PDCIDs. */
#include "protocol/tap.h"

static void start_with_room_for(struct end *end, uint32_t max_pdcs)
{
	rig_create(NULL, IBV_QPT_RC, UET_QP_RUD);
	end->host->config.ses.pds.max_pdcs = max_pdcs;
	rig_restart(end);
	rig_connect(FIRST_PSN);
}

static void connect_another(void)
{
	rig_new_qp(client, IBV_QPT_RC, UET_QP_RUD);
	rig_new_qp(server, IBV_QPT_RC, UET_QP_RUD);
	rig_connect(FIRST_PSN);
}

static void take_turns_at_two_pdcs(struct end *limited)
{
	enum {
		PAIRS = 5
	};
	struct sim_qp *qps[PAIRS][2];

	start_with_room_for(limited, 2);
	for (int i = 0; i < PAIRS; i++) {
		connect_another();
		qps[i][0] = client->qp;
		qps[i][1] = server->qp;
	}
	for (uint32_t i = 0; i < 4 * PAIRS; i++) {
		client->qp = qps[i % PAIRS][0];
		server->qp = qps[i % PAIRS][1];
		assert_in_range(transfer(UETDV_WQE_SEND, i * 8, 8), 1, 3 * MS);
		assert_in_range(usage(limited).pdcs, 1, 2);
	}
	assert_int_equal(counters(client)->pdcs_failed, 0);
}

static void an_initiator_closes_an_idle_pdc_to_make_room(void **state)
{
	take_turns_at_two_pdcs(client);
	assert_int_equal(count(server, NACK), 0);
}

static void a_target_refuses_and_asks_for_a_close(void **state)
{
	const struct uet_pds_nack *nack;

	take_turns_at_two_pdcs(server);
	nack = &nth(server, NACK, 0)->pds.nack;
	assert_int_equal(nack->nack_code, UET_NACK_NO_PDC_AVAIL);
	assert_int_equal(counters(server)->rx_no_room, count(server, NACK));
	assert_int_not_equal(count(server, CP(CLOSE_REQ)), 0);
}

static void a_tombstone_gives_way_at_once(void **state)
{
	start_with_room_for(server, 1);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	sim_destroy_qp(server->qp);
	connect_another();
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 8, 8), 1, ROUND_TRIP_NS);
}

static void fail_for_want_of_a_pdc(struct end *limited)
{
	start_with_room_for(limited, 0);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 2 * MTU);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	expect_send(client, IBV_WC_WR_FLUSH_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, GIVE_UP_NS,
			GIVE_UP_NS / 8 * 9);
	assert_in_range(count(client, ANY), 0, 50);
	assert_untouched(server, 0, 2 * MTU);
}

static void an_initiator_with_no_pdc_fails_in_bounded_time(void **state)
{
	fail_for_want_of_a_pdc(client);
}

static void a_target_with_no_pdc_is_given_up(void **state)
{
	fail_for_want_of_a_pdc(server);
}

/* Opens and closes PDCs that send nothing, until there is no id for one. */
static uint32_t use_up_pdcids(struct end *end)
{
	const struct uet_pdc_attr attr = { .route = end->qp->ses.attr.route };
	struct uet_pds *pds = enter_pds(end);
	struct uet_pdc *pdc;
	uint32_t used = 0;

	while (used <= UINT16_MAX &&
	       (pdc = uet_pdc_open(pds, &attr, UET_MODE_RUD, 0))) {
		uet_pdc_release(pdc);
		used++;
	}
	return used;
}

static void wait_out_the_quarantine(struct end *end)
{
	rig_start(NULL, UET_QP_RUD);
	client->qp->ses.attr.timeout = 20;
	assert_int_equal(use_up_pdcids(end), UINT16_MAX);
	assert_int_equal(usage(end).pdcs, 0);
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, 8), LIFETIME_NS,
			LIFETIME_NS + 300 * MS);
}

static void an_initiator_waits_for_a_pdcid_to_leave_quarantine(void **state)
{
	wait_out_the_quarantine(client);
	assert_int_equal(count(client, ANY), 1);
}

static void a_target_refuses_until_a_pdcid_leaves_quarantine(void **state)
{
	wait_out_the_quarantine(server);
	assert_int_equal(last(server, NACK)->pds.nack.nack_code,
			 UET_NACK_NO_PDC_AVAIL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(an_initiator_closes_an_idle_pdc_to_make_room),
		SCENARIO(a_target_refuses_and_asks_for_a_close),
		SCENARIO(a_tombstone_gives_way_at_once),
		SCENARIO(an_initiator_with_no_pdc_fails_in_bounded_time),
		SCENARIO(a_target_with_no_pdc_is_given_up),
		SCENARIO(an_initiator_waits_for_a_pdcid_to_leave_quarantine),
		SCENARIO(a_target_refuses_until_a_pdcid_leaves_quarantine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
