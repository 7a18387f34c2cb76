// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RUDI: at least once, with no state at the target. */
#include "protocol/tap.h"

static void each_packet_has_its_own_response_and_leaves_no_state(void **state)
{
	rig_start(NULL, UET_QP_RUDI);
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, 3 * MTU), 1,
			ROUND_TRIP_NS);
	assert_in_range(transfer(UETDV_WQE_RDMA_READ, 3 * MTU, 3 * MTU - 1), 1,
			ROUND_TRIP_NS);
	run(2 * IDLE_NS);
	assert_int_equal(count(client, ANY), 6);
	assert_int_equal(count(server, ANY), 6);
	for (uint32_t i = 0; i < 6; i++) {
		const struct packet *request = nth(client, REQUEST, i);
		const struct packet *response = nth(server, RUDI_RESPONSE, i);

		assert_int_equal(request->pds.type, UET_PDS_RUDI_REQ);
		assert_int_equal(response->pds.rudi.pkt_id,
				 request->pds.rudi.pkt_id);
		assert_int_equal(response->body_len != 0, i >= 3);
	}
	assert_int_equal(counters(server)->pdcs_opened, 0);
	assert_int_equal(usage(client).pdcs, 0);
}

static void only_an_unanswered_packet_is_resent(void **state)
{
	rig_establish(NULL, UET_QP_RUDI);
	lose(client, REQUEST, 1, 1);
	lose(server, RUDI_RESPONSE, 2, 1);
	assert_in_range(transfer(UETDV_WQE_RDMA_READ, 0, 8 * MTU), 1, PROBE_NS);
	assert_int_equal(count(client, ANY), 10);
	assert_true(nth(client, REQUEST, 8)->pds.rudi.retx);
	assert_int_equal(nth(client, REQUEST, 8)->pds.rudi.pkt_id,
			 nth(client, REQUEST, 1)->pds.rudi.pkt_id);
	assert_true(last(server, RUDI_RESPONSE)->pds.rudi.retx);
}

static void a_lost_tail_is_resent_on_a_timeout(void **state)
{
	rig_establish(NULL, UET_QP_RUDI);
	lose(client, REQUEST, 1, 3);
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, 4 * MTU), PROBE_NS,
			2 * PROBE_NS);
	assert_int_equal(count(client, ANY), 7);
}

static void a_duplicate_is_executed_again_and_completes_once(void **state)
{
	rig_establish(NULL, UET_QP_RUDI);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	*word_at(server, 0) = 0;
	inject(nth(client, REQUEST, 0));
	assert_copied(0, 8);
	assert_int_equal(counters(client)->rx_duplicates, 1);
	assert_no_completion(client);
}

static void a_region_must_allow_it(void **state)
{
	rig_start(NULL, UET_QP_RUDI);
	server->mr->ses.access &= ~UET_ACCESS_IDEMPOTENT;
	post(client, UETDV_WQE_RDMA_WRITE, 0, 2 * MTU);
	expect_send(client, IBV_WC_REM_ACCESS_ERR);
	assert_untouched(server, 0, 2 * MTU);
	assert_int_equal(server->qp->ses.state, IBV_QPS_RTS);
}

static void requests_that_are_not_idempotent_are_refused(void **state)
{
	static const uint8_t codes[] = {
		UET_RC_BAD_MKEY,	 UET_RC_UNSUPPORTED_OP,
		UET_RC_UNSUPPORTED_OP,	 UET_RC_UNSUPPORTED_OP,
		UET_RC_UNSUPPORTED_SIZE, UET_RC_BAD_ADDR
	};
	struct packet bad[ARRAY_SIZE(codes)];

	rig_establish(NULL, UET_QP_RUDI);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		bad[i] = *nth(client, REQUEST, 0);
		bad[i].req.buffer_offset += 8;
	}
	bad[0].req.match_bits &= ~UET_KEY_IDEMPOTENT_SAFE;
	bad[1].req.opcode = UET_OP_SEND;
	bad[2].req.opcode = UET_OP_FETCHING_ATOMIC;
	bad[3].req.hd = true;
	bad[3].req.header_data = UET_HD_IMM;
	bad[4].req.som = false;
	bad[4].req.message_offset = 8;
	bad[5].req.request_length = MEMORY;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		inject(&bad[i]);
		assert_int_equal(
			nth(server, RUDI_RESPONSE, i + 1)->response.return_code,
			codes[i]);
	}
	assert_untouched(server, 8, 16);
}

static void a_send_cannot_be_posted(void **state)
{
	rig_start(NULL, UET_QP_RUDI);
	post(client, UETDV_WQE_SEND, 0, 8);
	expect_send(client, IBV_WC_LOC_QP_OP_ERR);
	run(MS);
	assert_int_equal(count(client, ANY), 0);
}

static void pkt_ids_do_not_repeat_in_a_long_stream(void **state)
{
	const uint32_t messages = UET_RUDI_MAX_PACKETS / (MEMORY / 256) + 1;
	uint32_t first;

	rig_start(NULL, UET_QP_RUDI);
	client->qp->ses.attr.mtu = 256;
	for (uint32_t i = 0; i < messages; i++)
		post(client, UETDV_WQE_RDMA_WRITE, 0, MEMORY);
	complete_sends(client);
	assert_copied(0, MEMORY);
	first = nth(client, REQUEST, 0)->pds.rudi.pkt_id;
	assert_int_not_equal(last(client, REQUEST)->pds.rudi.pkt_id >> 16,
			     first >> 16);
	assert_int_equal(counters(client)->retransmits, 0);
}

static void a_dead_peer_is_given_up(void **state)
{
	rig_establish(NULL, UET_QP_RUDI);
	sim_host_kill(server->host);
	post(client, UETDV_WQE_RDMA_READ, 0, 8);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, GIVE_UP_NS,
			GIVE_UP_NS / 8 * 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(each_packet_has_its_own_response_and_leaves_no_state),
		SCENARIO(only_an_unanswered_packet_is_resent),
		SCENARIO(a_lost_tail_is_resent_on_a_timeout),
		SCENARIO(a_duplicate_is_executed_again_and_completes_once),
		SCENARIO(a_region_must_allow_it),
		SCENARIO(requests_that_are_not_idempotent_are_refused),
		SCENARIO(a_send_cannot_be_posted),
		SCENARIO(pkt_ids_do_not_repeat_in_a_long_stream),
		SCENARIO(a_dead_peer_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
