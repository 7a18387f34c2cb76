// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Verbs PSNs, their wraps, and the lives of a QP. */
#include "protocol/tap.h"

static void assert_psns(uint32_t psn)
{
	assert_int_equal(uet_ses_qp_sq_psn(&client->qp->ses),
			 psn & UET_PSN_MASK);
	assert_int_equal(uet_ses_qp_rq_psn(&server->qp->ses),
			 psn & UET_PSN_MASK);
}

static void verbs_psns_count_request_packets(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	assert_psns(FIRST_PSN);
	transfer(UETDV_WQE_SEND, 0, 0);
	assert_psns(FIRST_PSN + 1);
	transfer(UETDV_WQE_RDMA_WRITE, 0, MTU + 1);
	assert_psns(FIRST_PSN + 3);
	transfer(UETDV_WQE_RDMA_READ, MTU, 3 * MTU);
	assert_psns(FIRST_PSN + 6);
	post_add(client, 0, 1);
	complete_sends(client);
	assert_psns(FIRST_PSN + 7);
	assert_int_equal(uet_ses_qp_sq_psn(&server->qp->ses), FIRST_PSN);
	assert_int_equal(uet_ses_qp_rq_psn(&client->qp->ses), FIRST_PSN);
}

static void rq_psn_stops_at_a_gap(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	lose(client, REQUEST, 2, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 5 * MTU);
	await(server, ACK);
	assert_int_equal(uet_ses_qp_sq_psn(&client->qp->ses), FIRST_PSN + 5);
	assert_int_equal(uet_ses_qp_rq_psn(&server->qp->ses), FIRST_PSN + 2);
}

static void cross(uint32_t boundary, uint32_t before, enum uet_qp_mode mode)
{
	rig_create(NULL, IBV_QPT_RC, mode);
	rig_connect(boundary - before);
	/* In place of the random top byte. */
	client->qp->ses.initiator.next_psn = boundary - before;
	lose(client, REQUEST, before - 1, 2);
	lose(server, READ_DATA, before - 1, 2);

	post_add(client, 0, 0);
	post(client, UETDV_WQE_RDMA_READ, MTU, 8 * MTU);
	transfer(UETDV_WQE_SEND, 16 * MTU, 8 * MTU);
	assert_copied(0, 8);
	assert_copied(MTU, 8 * MTU);
	assert_int_equal(nth(client, REQUEST, before)->pds.req.psn, boundary);
	assert_psns(boundary - before + 17);

	run(2 * IDLE_NS);
	transfer(UETDV_WQE_SEND, 8, 8);
	assert_psns(boundary - before + 18);
	rig_stop(NULL);
}

static void psns_wrap_at_24_31_and_32_bits_with_losses_astride(void **state)
{
	static const uint32_t boundaries[] = { 1U << 24, 1U << 31, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(boundaries); i++) {
		for (uint32_t before = 1; before < 16; before += 4) {
			cross(boundaries[i], before, UET_QP_RUD);
			cross(boundaries[i], before, UET_QP_ROD);
		}
	}
}

static void reconnect(void)
{
	sim_set_qp_state(client->qp, IBV_QPS_RESET);
	sim_set_qp_state(server->qp, IBV_QPS_RESET);
	rig_connect(FIRST_PSN);
	run(ROUND_TRIP_NS);
	tap_clear();
}

static void a_sender_learns_the_generation_as_it_opens(void **state)
{
	const struct packet *refusal;

	rig_start(NULL, UET_QP_RUD);
	reconnect();
	assert_in_range(transfer(UETDV_WQE_SEND, 0, 4 * MTU), 1,
			2 * ROUND_TRIP_NS);
	refusal = nth(server, ACK, 0);
	assert_int_equal(refusal->pds.ack.spdcid, 0);
	assert_int_equal(refusal->response.return_code, UET_RC_BAD_GENERATION);
	assert_int_equal(refusal->response.ri_generation, 1);
	assert_int_equal(count(client, REQUEST), 8);
	for (uint32_t i = 0; i < 8; i++)
		assert_int_equal(nth(client, REQUEST, i)->req.ri_generation,
				 i / 4);
	assert_int_equal(counters(server)->rx_bad_generation, 4);
}

static void a_wrong_guess_that_comes_late_is_dropped(void **state)
{
	struct packet guess;

	rig_start(NULL, UET_QP_RUD);
	reconnect();
	lose(client, REQUEST, 3, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 2 * MTU);
	run(2 * ROUND_TRIP_NS);
	guess = *nth(client, REQUEST, 1);
	inject(&guess);
	assert_untouched(server, MTU, MTU);
	complete_sends(client);
	assert_copied(0, 2 * MTU);
}

/* Each life uses the same verbs PSN, QP numbers and key. */
static void replay_across(uint32_t first_generation, uint32_t lives,
			  enum uet_qp_mode mode)
{
	struct sim_config config = sim_config_software(2);
	const struct packet *old[2];

	config.host.ses.first_generation = first_generation;
	rig_start(&config, mode);
	for (uint32_t i = 0; i < 2; i++) {
		transfer(UETDV_WQE_RDMA_WRITE, i * 8, 8);
		old[i] = last(client, REQUEST);
	}
	memset(server->mr->memory, 0, 16);
	while (lives--)
		reconnect();

	for (int opened = 0; opened < 2; opened++) {
		inject(old[0]);
		inject(old[1]);
		transfer(UETDV_WQE_RDMA_WRITE, 16 + opened * 8, 8);
	}
	assert_int_equal(*word_at(server, 0) | *word_at(server, 8), 0);
	rig_stop(NULL);
}

static void a_packet_from_an_earlier_life_touches_nothing(void **state)
{
	for (int mode = UET_QP_RUD; mode <= UET_QP_RUDI; mode++) {
		replay_across(0, 1, mode);
		replay_across(0, 256, mode);
		replay_across(255, 1, mode);
		replay_across(UINT32_MAX, 1, mode);
	}
}

static void a_reused_qp_number_is_a_new_life(void **state)
{
	const struct packet *old;
	uint32_t num, tries = 0;

	rig_start(NULL, UET_QP_RUD);
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	old = await(client, REQUEST);
	sim_set_qp_state(client->qp, IBV_QPS_RESET);

	num = server->qp->ses.num;
	do {
		uet_ses_remove_qp(&server->qp->ses);
		assert_int_equal(
			uet_ses_add_qp(server->host->ses, &server->qp->ses), 0);
	} while (++tries <= 4096 && server->qp->ses.num != num);
	assert_int_equal(tries, 4095);

	rig_connect(FIRST_PSN);
	inject(old);
	assert_int_equal(counters(server)->rx_bad_generation, 1);
	assert_untouched(server, 0, 8);
}

static void reset_the_server_alone(void)
{
	sim_set_qp_state(server->qp, IBV_QPS_RESET);
	server->qp->ses.attr.rq_psn = uet_ses_qp_sq_psn(&client->qp->ses);
	sim_start_qp(server->qp);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
}

static void an_open_pdc_does_not_reach_the_next_life(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	reset_the_server_alone();
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_untouched(server, 0, 8);
}

static void a_reopened_pdc_may_not_learn_a_new_generation(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	run(2 * IDLE_NS);
	reset_the_server_alone();
	assert_int_equal(expect_send(client, IBV_WC_RETRY_EXC_ERR).vendor_err,
			 UET_RC_BAD_GENERATION);
	assert_untouched(server, 0, 8);
}

static void rudi_may_not_learn_a_new_generation(void **state)
{
	rig_establish(NULL, UET_QP_RUDI);
	reset_the_server_alone();
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_untouched(server, 0, 8);
}

static void answers_to_an_earlier_life_complete_nothing(void **state)
{
	const struct packet *ack, *data;

	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_READ, 0, 8);
	ack = nth(server, ACK, 0);
	data = nth(server, READ_DATA, 0);
	reconnect();
	lose(client, REQUEST, 0, FOR_EVER);
	post(client, UETDV_WQE_RDMA_READ, 8, 8);
	inject(ack);
	inject(data);
	assert_no_completion(client);
	assert_untouched(client, 8, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(verbs_psns_count_request_packets),
		SCENARIO(rq_psn_stops_at_a_gap),
		SCENARIO(psns_wrap_at_24_31_and_32_bits_with_losses_astride),
		SCENARIO(a_sender_learns_the_generation_as_it_opens),
		SCENARIO(a_wrong_guess_that_comes_late_is_dropped),
		SCENARIO(a_packet_from_an_earlier_life_touches_nothing),
		SCENARIO(a_reused_qp_number_is_a_new_life),
		SCENARIO(an_open_pdc_does_not_reach_the_next_life),
		SCENARIO(a_reopened_pdc_may_not_learn_a_new_generation),
		SCENARIO(rudi_may_not_learn_a_new_generation),
		SCENARIO(answers_to_an_earlier_life_complete_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
