// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A receiver with no receive posted. */
#include "protocol/tap.h"

static void start(enum uet_qp_mode mode, uint8_t rnr_retry, uint8_t timer)
{
	rig_establish(NULL, mode);
	client->qp->ses.attr.rnr_retry = rnr_retry;
	server->qp->ses.attr.min_rnr_timer = timer;
}

static void a_receive_posted_a_second_late_is_filled_once(void **state)
{
	for (int mode = UET_QP_RUD; mode <= UET_QP_ROD; mode++) {
		start(mode, 7, 20);
		post(client, UETDV_WQE_SEND, 0, 8 * MTU);
		run(SECOND);
		assert_no_completion(client);
		/* While it waits, a round costs one packet. */
		assert_int_equal(count(client, ANY),
				 8 + count(server, NACK) - 1);
		assert_int_equal(usage(server).held_packets, 0);

		post_recv(server, 0, 8 * MTU);
		post_recv(server, 8 * MTU, 8 * MTU);
		assert_in_range(complete_sends(client), 1, 11 * MS);
		expect_recv(server, IBV_WC_SUCCESS);
		assert_copied(0, 8 * MTU);
		run(SECOND);
		assert_no_completion(server);
		rig_stop(state);
	}
}

static void endless_retries_outlast_the_timeout(void **state)
{
	start(UET_QP_RUD, 7, 0);
	post(client, UETDV_WQE_SEND, 0, 8);
	run(2 * IDLE_NS);
	post_recv(server, 0, 8);
	complete_sends(client);
}

static void rnr_retry_counts_rounds_and_not_packets(void **state)
{
	for (uint8_t retries = 0; retries < 7; retries++) {
		start(UET_QP_RUD, retries, 12);
		post(client, UETDV_WQE_SEND, 0, 8 * MTU);
		post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
		expect_send(client, IBV_WC_RNR_RETRY_EXC_ERR);
		expect_send(client, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(count(server, NACK), retries + 1);
		assert_int_equal(server->qp->ses.state, IBV_QPS_RTS);
		assert_untouched(server, 0, 8 * MTU);
		rig_stop(state);
	}
}

static void a_duplicated_nack_is_no_round(void **state)
{
	const struct packet *nack;

	start(UET_QP_RUD, 1, 12);
	post(client, UETDV_WQE_SEND, 0, 8);
	nack = await(server, NACK);
	inject(nack);
	post_recv(server, 0, 8);

	/* This copy comes while the one retry is under way. */
	await(client, REQUEST);
	inject(nack);
	complete_sends(client);
}

static void each_message_has_its_own_retries(void **state)
{
	start(UET_QP_RUD, 1, 12);
	for (uint32_t i = 0; i < 4; i++)
		post(client, UETDV_WQE_SEND, i * 8, 8);
	for (uint32_t i = 0; i < 4; i++) {
		await(server, NACK);
		post_recv(server, i * 8, 8);
	}
	complete_sends(client);
	assert_copied(0, 32);
}

static void the_wait_is_the_receivers_timer(void **state)
{
	static const struct {
		uint8_t code;
		uint64_t us;
	} timers[] = { { 0, 655360 }, { 1, 10 },   { 2, 20 },	  { 3, 30 },
		       { 12, 640 },   { 13, 960 }, { 31, 491520 } };

	for (size_t i = 0; i < ARRAY_SIZE(timers); i++) {
		const struct packet *nack;

		start(UET_QP_RUD, 7, timers[i].code);
		client->host->config.wake_ns = 0;
		post(client, UETDV_WQE_SEND, 0, 8);
		nack = await(server, NACK);
		assert_int_equal(nack->pds.nack.nack_code,
				 UET_NACK_NO_RESOURCE);
		assert_int_equal(nack->pds.nack.vendor_code, timers[i].code);
		assert_int_equal((await(client, REQUEST)->ns - nack->ns) / US,
				 timers[i].us +
					 2 * net->config.fabric.link_ns / US);
		rig_stop(state);
	}
}

static void what_came_before_completes_and_what_follows_waits(void **state)
{
	start(UET_QP_RUD, 7, 20);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	post(client, UETDV_WQE_RDMA_READ, 8, 8);
	post_add(client, 32, 0);
	post(client, UETDV_WQE_SEND, 16, 8);
	post(client, UETDV_WQE_RDMA_WRITE, 24, 8);
	run(2 * ROUND_TRIP_NS);
	for (int i = 0; i < 3; i++)
		expect_send(client, IBV_WC_SUCCESS);
	assert_in_range(net->now_ns - SIM_START_NS, 1, MS);
	run(SECOND);
	assert_untouched(server, 16, 16);
	post_recv(server, 16, 8);
	complete_sends(client);
	assert_copied(0, 32);
}

static void an_ack_never_names_the_refused_packet(void **state)
{
	start(UET_QP_RUD, 7, 20);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	post(client, UETDV_WQE_SEND, 8, 8);
	run(ROUND_TRIP_NS);
	assert_int_equal(ack_psn(nth(server, ACK, 0)),
			 nth(client, REQUEST, 0)->pds.req.psn);
}

static void a_lost_nack_is_made_up_for(void **state)
{
	start(UET_QP_RUD, 0, 12);
	lose(server, NACK, 0, 2);
	post(client, UETDV_WQE_SEND, 0, 8);
	expect_send(client, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, 1, 5 * MS);
}

static void
a_write_with_immediate_needs_a_receive_before_it_writes(void **state)
{
	struct uetdv_data_seg sge;

	start(UET_QP_RUD, 7, 12);
	sge = sim_seg(client->mr, 0, 2 * MTU);
	post_wqe(client,
		 (struct uetdv_send_wqe){
			 .opcode = UETDV_WQE_RDMA_WRITE,
			 .num_sge = 1,
			 .flags = UETDV_WQE_WITH_IMM,
			 .imm_data = 0xfeed,
			 .rkey = server->mr->ses.key,
			 .remote_addr = server->mr->ses.iova,
		 },
		 &sge, sizeof(sge));
	run(10 * MS);
	assert_untouched(server, 0, 2 * MTU);
	post_recv(server, 0, 0);
	assert_int_equal(expect_recv(server, IBV_WC_SUCCESS).imm_data, 0xfeed);
	assert_copied(0, 2 * MTU);
}

static void a_thousand_sends_wait_for_their_receives(void **state)
{
	enum {
		SENDS = 1000
	};

	rig_start(NULL, UET_QP_RUD);
	for (uint32_t i = 0; i < SENDS; i++)
		post(client, UETDV_WQE_SEND, i * 8, 8);
	for (uint32_t i = 0; i < SENDS; i++) {
		if (i % 100 == 0)
			run(10 * MS);
		post_recv(server, i * 8, 8);
	}
	complete_sends(client);
	for (uint32_t i = 0; i < SENDS; i++)
		expect_recv(server, IBV_WC_SUCCESS);
	assert_copied(0, SENDS * 8);
}

static void a_receiver_that_dies_in_the_wait_is_given_up(void **state)
{
	start(UET_QP_RUD, 7, 12);
	post(client, UETDV_WQE_SEND, 0, 8);
	await(server, NACK);
	sim_host_kill(server->host);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, GIVE_UP_NS,
			GIVE_UP_NS / 8 * 9);
}

static void what_came_before_recovers_from_loss_meanwhile(void **state)
{
	for (uint8_t retries = 0; retries < 8; retries += 7) {
		start(UET_QP_RUD, retries, 12);
		lose(server, ACK, 0, 2);
		lose(server, READ_DATA, 0, 1);
		post_add(client, 0, 0);
		post(client, UETDV_WQE_RDMA_READ, 8, 8);
		post(client, UETDV_WQE_SEND, 16, 8);
		expect_send(client, IBV_WC_SUCCESS);
		expect_send(client, IBV_WC_SUCCESS);
		assert_in_range(net->now_ns - SIM_START_NS, 1, 5 * MS);
		assert_copied(0, 16);

		post_recv(server, 16, 8);
		expect_send(client, retries ? IBV_WC_SUCCESS :
					      IBV_WC_RNR_RETRY_EXC_ERR);
		rig_stop(state);
	}
}

/* Returns the ACK that SACKs 16 packets, which the server has since dropped. */
static const struct packet *refuse_with_packets_held(void)
{
	const struct packet *ack;

	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_SEND, 0, 8);
	post(client, UETDV_WQE_RDMA_WRITE, MTU, 16 * MTU);
	ack = await(server, ACK);
	assert_true(sacks(ack, nth(client, REQUEST, 1)->pds.req.psn));
	await(server, NACK);
	run(ROUND_TRIP_NS);
	assert_int_equal(usage(server).held_packets, 0);
	post_recv(server, 0, 8);
	return ack;
}

static void a_sack_that_the_nack_overtook_is_not_believed(void **state)
{
	start(UET_QP_RUD, 7, 12);
	inject(refuse_with_packets_held());
	complete_sends(client);
	assert_copied(MTU, 16 * MTU);
	assert_int_equal(counters(client)->timeouts, 0);
}

static void with_the_nack_lost_one_timeout_takes_back_every_sack(void **state)
{
	start(UET_QP_RUD, 7, 12);
	lose(server, NACK, 0, 1);
	refuse_with_packets_held();
	complete_sends(client);
	assert_copied(MTU, 16 * MTU);
	assert_int_equal(counters(client)->timeouts, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_receive_posted_a_second_late_is_filled_once),
		SCENARIO(endless_retries_outlast_the_timeout),
		SCENARIO(rnr_retry_counts_rounds_and_not_packets),
		SCENARIO(a_duplicated_nack_is_no_round),
		SCENARIO(each_message_has_its_own_retries),
		SCENARIO(the_wait_is_the_receivers_timer),
		SCENARIO(what_came_before_completes_and_what_follows_waits),
		SCENARIO(an_ack_never_names_the_refused_packet),
		SCENARIO(a_lost_nack_is_made_up_for),
		SCENARIO(
			a_write_with_immediate_needs_a_receive_before_it_writes),
		SCENARIO(a_thousand_sends_wait_for_their_receives),
		SCENARIO(a_receiver_that_dies_in_the_wait_is_given_up),
		SCENARIO(what_came_before_recovers_from_loss_meanwhile),
		SCENARIO(a_sack_that_the_nack_overtook_is_not_believed),
		SCENARIO(with_the_nack_lost_one_timeout_takes_back_every_sack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
