// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Closing a PDC from either end, and reopening it unseen. */
#include "protocol/tap.h"

static void close_job(struct end *end)
{
	uet_pds_close_job(enter_pds(end), end->host->config.ses.job_id);
}

static void assert_closed_in_order(void)
{
	assert_int_equal(usage(client).pdcs + usage(server).pdcs, 0);
	assert_int_equal(counters(client)->pdcs_failed +
				 counters(server)->pdcs_failed,
			 0);
	assert_no_completion(client);
}

static void assert_reopens(void)
{
	tap_clear();
	assert_in_range(transfer(UETDV_WQE_SEND, 0, 8), 1, ROUND_TRIP_NS);
	assert_true(nth(client, REQUEST, 0)->pds.req.syn);
}

static void an_idle_pdc_closes_and_reopens(void **state)
{
	const struct packet *first, *close, *again;

	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_SEND, 8, 8);
	first = nth(client, REQUEST, 0);
	close = await(client, CP(CLOSE));
	assert_in_range(close->ns - first->ns, IDLE_NS, IDLE_NS + MS);
	assert_int_equal(close->pds.req.psn, first->pds.req.psn + 1);
	run(ROUND_TRIP_NS);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn,
			 close->pds.req.psn);
	assert_closed_in_order();

	assert_reopens();
	again = nth(client, REQUEST, 0);
	assert_int_not_equal(again->pds.req.spdcid, first->pds.req.spdcid);
	assert_int_equal(again->pds.req.psn,
			 close->pds.req.psn + UET_PDC_PSN_STEP);
	assert_int_equal(uet_ses_qp_sq_psn(&client->qp->ses), FIRST_PSN + 2);
	assert_int_equal(uet_ses_qp_rq_psn(&server->qp->ses), FIRST_PSN + 2);
}

static void traffic_puts_off_the_idle_close(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	for (int i = 0; i < 4; i++) {
		run(IDLE_NS - SECOND);
		transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	}
	assert_int_equal(count(client, CP(CLOSE)), 0);
}

/* QUIESCE, ACK wait and close-ACK wait in turn, each held up by a loss. */
static void close_waits_for_the_message_and_its_acks(void **state)
{
	const uint32_t len = MEMORY / 2;
	const struct packet *close;

	rig_establish(NULL, UET_QP_RUD);
	lose(client, REQUEST, len / MTU - 1, 1);
	lose(server, ACK, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, len);
	post(client, UETDV_WQE_RDMA_WRITE, len, 8);
	close_job(client);

	close = await(client, CP(CLOSE));
	assert_copied(0, len);
	assert_untouched(server, len, 8);
	expect_send(client, IBV_WC_SUCCESS);
	assert_int_equal(close->pds.req.psn,
			 nth(client, REQUEST, 0)->pds.req.psn + len / MTU);

	complete_sends(client);
	assert_copied(len, 8);
	assert_true(last(client, REQUEST)->pds.req.syn);
}

static void close_waits_for_read_data(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, READ_DATA, 1, 1);
	post(client, UETDV_WQE_RDMA_READ, 0, 2 * MTU);
	close_job(client);
	await(client, CP(CLOSE));
	assert_copied(0, 2 * MTU);
	complete_sends(client);
	run(ROUND_TRIP_NS);
	assert_closed_in_order();
}

static void close_waits_for_the_syn_to_be_answered(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	lose(client, REQUEST, 0, 2);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	close_job(client);
	complete_sends(client);
	run(2 * ROUND_TRIP_NS);
	assert_int_equal(count(client, CP(CLOSE)), 1);
	assert_closed_in_order();
}

static void the_target_asks_with_close_req(void **state)
{
	const struct packet *syn, *ask;

	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_WRITE, 8, 8);
	syn = nth(client, REQUEST, 0);
	close_job(server);
	run(2 * ROUND_TRIP_NS);
	ask = nth(server, CP(CLOSE_REQ), 0);
	assert_int_equal(ask->pds.req.psn, syn->pds.req.psn);
	assert_int_equal(nth(client, ACK, 0)->pds.ack.cack_psn,
			 ask->pds.req.psn);
	assert_int_equal(count(client, CP(CLOSE)), 1);
	assert_int_equal(counters(client)->rx_requests, 0);
	assert_closed_in_order();
	assert_reopens();
}

static void the_target_asks_in_its_acks_too(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, CP(CLOSE_REQ), 0, FOR_EVER);
	close_job(server);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	assert_int_equal(nth(server, ACK, 0)->pds.ack.req, UET_ACK_REQ_CLOSE);
	run(2 * ROUND_TRIP_NS);
	assert_closed_in_order();
}

/*
 * Bits 0 and 1 of @losses lose the client's first packets, 2 and 3 the
 * server's.
 */
static void close_with_losses(unsigned int closers, unsigned int losses,
			      enum uet_qp_mode mode)
{
	rig_establish(NULL, mode);
	for (uint32_t i = 0; i < 4; i++)
		if (losses >> i & 1)
			lose(i < 2 ? client : server, ANY, i % 2, 1);
	if (closers & 1)
		close_job(client);
	if (closers & 2)
		close_job(server);
	run(20 * MS);
	tap_heal();
	assert_closed_in_order();
	assert_reopens();
	rig_stop(NULL);
}

static void any_packet_of_a_close_may_be_lost(void **state)
{
	for (unsigned int closers = 1; closers <= 3; closers++)
		for (unsigned int losses = 0; losses < 16; losses++)
			close_with_losses(closers, losses,
					  losses % 3 ? UET_QP_RUD : UET_QP_ROD);
}

static void a_repeated_close_draws_a_nack_that_ends_it(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, ACK, 0, 1);
	close_job(client);
	run(20 * MS);
	assert_int_equal(count(client, CP(CLOSE)), 2);
	assert_int_equal(last(server, NACK)->pds.nack.nack_code,
			 UET_NACK_INV_DPDCID);
	assert_closed_in_order();
}

static void a_close_that_never_arrives_fails_nothing(void **state)
{
	const struct packet *close;

	rig_establish(NULL, UET_QP_RUD);
	lose(client, CP(CLOSE), 0, FOR_EVER);
	close_job(client);
	close = await(client, CP(CLOSE));
	assert_in_range(transfer(UETDV_WQE_SEND, 0, 8), GIVE_UP_NS - MS,
			GIVE_UP_NS / 8 * 9);

	/* It can only end the PDC that it was meant for. */
	inject(close);
	assert_int_equal(usage(server).pdcs, 1);
	transfer(UETDV_WQE_SEND, 8, 8);
	assert_int_equal(counters(client)->pdcs_opened, 2);
}

static void the_target_gives_up_on_a_dead_initiator(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	sim_host_kill(client->host);
	close_job(server);
	run(GIVE_UP_NS);
	assert_int_equal(usage(server).pdcs, 1);
	run(16 * GIVE_UP_NS);
	assert_int_equal(usage(server).pdcs, 0);
	assert_int_equal(server->qp->ses.state, IBV_QPS_RTS);
}

static void the_target_waits_for_an_initiator_that_it_holds_up(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	server->qp->ses.attr.min_rnr_timer = 0;
	post(client, UETDV_WQE_SEND, 0, 8);
	await(server, NACK);
	close_job(server);
	run(50 * GIVE_UP_NS);
	post_recv(server, 0, 8);
	complete_sends(client);
	expect_recv(server, IBV_WC_SUCCESS);
	run(2 * ROUND_TRIP_NS);
	assert_closed_in_order();
}

static void closing_a_job_closes_all_its_pdcs_and_no_other(void **state)
{
	struct sim_config config = sim_config_software(2);

	config.host.ses.job_id = 77;
	rig_establish(&config, UET_QP_RUD);
	post(server, UETDV_WQE_RDMA_WRITE, 8, 8);
	complete_sends(server);
	rig_new_qp(client, IBV_QPT_RC, UET_QP_ROD);
	rig_new_qp(server, IBV_QPT_RC, UET_QP_ROD);
	rig_connect(0);
	transfer(UETDV_WQE_RDMA_WRITE, 16, 8);

	uet_pds_close_job(enter_pds(client), 76);
	run(MS);
	assert_int_equal(usage(client).pdcs, 3);
	close_job(client);
	run(MS);
	assert_closed_in_order();
	assert_reopens();
}

static void a_stream_goes_on_through_many_closes(void **state)
{
	enum {
		MESSAGES = 300
	};

	rig_start(NULL, UET_QP_RUD);
	for (uint32_t i = 0; i < MESSAGES; i++) {
		post_recv(server, i * 8, 8);
		post(client, UETDV_WQE_SEND, i * 8, 8);
		run(ROUND_TRIP_NS / 2);
		close_job(i % 3 ? client : server);
		run(2 * ROUND_TRIP_NS);
	}
	complete_sends(client);
	for (uint32_t i = 0; i < MESSAGES; i++)
		expect_recv(server, IBV_WC_SUCCESS);
	assert_copied(0, MESSAGES * 8);
	/* Enough for the top byte of the start PSN to wrap. */
	assert_in_range(counters(client)->pdcs_opened, 257, MESSAGES);
}

static void destroying_an_idle_qp_closes_its_pdc(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	sim_destroy_qp(client->qp);
	run(ROUND_TRIP_NS);
	assert_int_equal(count(client, CP(CLOSE)), 1);
	assert_closed_in_order();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(an_idle_pdc_closes_and_reopens),
		SCENARIO(traffic_puts_off_the_idle_close),
		SCENARIO(close_waits_for_the_message_and_its_acks),
		SCENARIO(close_waits_for_read_data),
		SCENARIO(close_waits_for_the_syn_to_be_answered),
		SCENARIO(the_target_asks_with_close_req),
		SCENARIO(the_target_asks_in_its_acks_too),
		SCENARIO(any_packet_of_a_close_may_be_lost),
		SCENARIO(a_repeated_close_draws_a_nack_that_ends_it),
		SCENARIO(a_close_that_never_arrives_fails_nothing),
		SCENARIO(the_target_gives_up_on_a_dead_initiator),
		SCENARIO(the_target_waits_for_an_initiator_that_it_holds_up),
		SCENARIO(closing_a_job_closes_all_its_pdcs_and_no_other),
		SCENARIO(a_stream_goes_on_through_many_closes),
		SCENARIO(destroying_an_idle_qp_closes_its_pdc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
