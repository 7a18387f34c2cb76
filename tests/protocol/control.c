// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Control packets, those that only another implementation sends among them. */
#include "protocol/tap.h"

/* Returns an executed request that names both PDCIDs. */
static const struct packet *start(void)
{
	const struct packet *request;

	rig_establish(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	request = nth(client, REQUEST, 0);
	tap_clear();
	return request;
}

static void send_control(const struct packet *like, enum uet_ctl_type type,
			 uint32_t psn, uint32_t payload)
{
	struct packet packet = control_like(like, type, psn, payload);

	inject(&packet);
}

static void noop_and_negotiation_take_a_psn_each(void **state)
{
	const struct packet *request = start();
	uint32_t psn = request->pds.req.psn;

	send_control(request, UET_CP_NEGOTIATION, psn + 2, 0);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn, psn);
	assert_true(sacks(last(server, ACK), psn + 2));
	send_control(request, UET_CP_NOOP, psn + 1, 0);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn, psn + 2);
	send_control(request, UET_CP_NOOP, psn + 1, 0);
	assert_int_equal(count(server, ACK), 3);
	assert_int_equal(counters(server)->rx_duplicates, 1);
	assert_int_equal(counters(server)->rx_requests, 2);
}

static void a_control_packet_opens_no_pdc(void **state)
{
	struct packet noop = control_like(start(), UET_CP_NOOP, 5, 0);

	noop.pds.req.syn = true;
	noop.pds.req.spdcid ^= 1;
	inject(&noop);
	assert_int_equal(nth(server, NACK, 0)->pds.nack.nack_code,
			 UET_NACK_NO_PDC_AVAIL);
	assert_int_equal(usage(server).pdcs, 1);
}

static void an_early_close_waits_its_turn(void **state)
{
	const struct packet *request = start();
	uint32_t psn = request->pds.req.psn;

	send_control(request, UET_CP_CLOSE, psn + 2, 0);
	assert_int_equal(usage(server).pdcs, 1);
	send_control(request, UET_CP_NOOP, psn + 1, 0);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn, psn + 2);
	assert_int_equal(usage(server).pdcs, 0);
}

static void ack_req_draws_the_ack_or_a_nack(void **state)
{
	const struct packet *request = start();
	uint32_t psn = request->pds.req.psn;
	const struct uet_pds_nack *nack;

	send_control(request, UET_CP_ACK_REQ, psn, 0);
	assert_int_equal(ack_psn(nth(server, ACK, 0)), psn);

	send_control(request, UET_CP_ACK_REQ, psn + 1, 0);
	nack = &nth(server, NACK, 0)->pds.nack;
	assert_int_equal(nack->nack_code, UET_NACK_PKT_NOT_RCVD);
	assert_int_equal(nack->nack_psn, psn + 1);
	transfer(UETDV_WQE_RDMA_WRITE, 8, 8);
}

static void ack_req_recovers_a_stored_response(void **state)
{
	const struct packet *request = start();

	lose(server, ACK, 0, 1);
	*word_at(server, 0) = 7;
	post_add(client, 8, 1);
	await(server, ACK);
	send_control(request, UET_CP_ACK_REQ, request->pds.req.psn + 1, 0);
	assert_int_equal(complete_sends(client), 0);
	assert_int_equal(*word_at(client, 8), 7);
}

static void a_probe_is_answered_with_its_opaque_value_and_its_sack(void **state)
{
	const struct packet *request = start(), *ack;
	uint32_t psn = request->pds.req.psn;
	struct packet probe = control_like(request, UET_CP_PROBE, 0, psn + 200);

	send_control(request, UET_CP_NOOP, psn + 203, 0);
	probe.pds.req.probe_opaque = 0xbeef;
	inject(&probe);
	ack = last(server, ACK);
	assert_true(ack->pds.ack.p);
	assert_int_equal((uint16_t)ack->pds.ack.ack_psn_offset, 0xbeef);
	assert_int_equal(ack->pds.ack.sack_psn_offset, 200);
	assert_int_equal(ack->pds.ack.sack_bitmap, 1 << 3);

	probe.pds.req.payload = psn - 50;
	inject(&probe);
	assert_int_equal(last(server, ACK)->pds.ack.sack_psn_offset, 1);
}

static void a_clear_beyond_what_was_executed_is_ignored(void **state)
{
	const struct packet *request = start();

	lose(server, ACK, 0, 1);
	post_add(client, 8, 1);
	await(server, ACK);
	send_control(request, UET_CP_CLEAR, 0, request->pds.req.psn + 2);
	assert_int_equal(usage(server).stored_responses, 1);
	assert_int_equal(count(server, ANY), 1);
	complete_sends(client);
}

static void an_unknown_control_type_is_counted_and_dropped(void **state)
{
	const struct packet *request = start();

	for (uint8_t type = UET_CP_NEGOTIATION + 1; type < 16; type++)
		send_control(request, type, request->pds.req.psn + 1, 0);
	assert_int_equal(counters(server)->rx_malformed, 6);
	assert_int_equal(count(server, ANY), 0);
}

static void start_with_credits(void)
{
	struct sim_config config = sim_config_hardware(2, 0);

	config.host.ses.pds.cc.algorithm = UET_CC_RCCC;
	rig_establish(&config, UET_QP_RUD);
}

static void credits_are_asked_for_and_granted(void **state)
{
	start_with_credits();
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, MEMORY), 80 * US,
			120 * US);
	assert_int_equal(nth(client, REQUEST, 0)->pds.type, UET_PDS_RUD_CC_REQ);
	assert_int_not_equal(nth(client, REQUEST, 0)->pds.req.credit_target, 0);
	assert_int_equal(last(server, ACK)->pds.ack.cc_type,
			 UET_CC_TYPE_CREDIT);
	assert_in_range(last(server, CP(CREDIT))->pds.req.payload >>
				UET_CREDIT_SHIFT,
			MEMORY / UET_CC_BYTES_UNIT * 9 / 10,
			MEMORY / UET_CC_BYTES_UNIT * 5 / 4);
}

static void credit_req_draws_a_grant(void **state)
{
	const struct packet *request = start();

	send_control(request, UET_CP_CREDIT_REQ, 0, 100);
	assert_true(last(server, CP(CREDIT))->pds.req.payload >>
		    UET_CREDIT_SHIFT >= 100);
}

static void grant_nothing(struct packet *packet)
{
	if (packet->kind == ACK)
		packet->pds.ack.credit = 0;
}

static void a_sender_whose_grants_are_lost_goes_on_slowly(void **state)
{
	start_with_credits();
	lose(server, CP(CREDIT), 0, FOR_EVER);
	alter(grant_nothing);
	post(client, UETDV_WQE_RDMA_WRITE, 0, MEMORY);
	run(MS);
	assert_no_completion(client);
	assert_in_range(count(client, REQUEST), 1, MEMORY / MTU - 1);

	tap_heal();
	assert_in_range(complete_sends(client), 1, 2 * MS);
	assert_copied(0, MEMORY);
	assert_int_equal(counters(client)->retransmits, 0);
}

static void a_sender_with_no_credit_asks_for_some(void **state)
{
	start_with_credits();
	lose(server, CP(CREDIT), 0, FOR_EVER);
	alter(grant_nothing);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 64 * MTU);
	tap_heal();
	tap_clear();
	assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, 0, 64 * MTU), 1, 2 * MS);
	assert_int_equal(nth(client, ANY, 0)->kind, CP(CREDIT_REQ));
}

static void
a_clear_that_lets_cack_pass_later_packets_is_acknowledged(void **state)
{
	const struct packet *request = start();
	uint32_t psn = request->pds.req.psn;

	post_add(client, 8, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 16, 8);
	complete_sends(client);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn, psn);
	send_control(request, UET_CP_CLEAR, 0, psn + 1);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn, psn + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(noop_and_negotiation_take_a_psn_each),
		SCENARIO(a_control_packet_opens_no_pdc),
		SCENARIO(an_early_close_waits_its_turn),
		SCENARIO(ack_req_draws_the_ack_or_a_nack),
		SCENARIO(ack_req_recovers_a_stored_response),
		SCENARIO(
			a_probe_is_answered_with_its_opaque_value_and_its_sack),
		SCENARIO(a_clear_beyond_what_was_executed_is_ignored),
		SCENARIO(an_unknown_control_type_is_counted_and_dropped),
		SCENARIO(credits_are_asked_for_and_granted),
		SCENARIO(credit_req_draws_a_grant),
		SCENARIO(a_sender_whose_grants_are_lost_goes_on_slowly),
		SCENARIO(a_sender_with_no_credit_asks_for_some),
		SCENARIO(
			a_clear_that_lets_cack_pass_later_packets_is_acknowledged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
