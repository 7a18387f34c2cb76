// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each NACK makes a sender do, and what earns one. */
#include "protocol/tap.h"

/* Returns a request that is outstanding, and that the server never saw. */
static const struct packet *start(void)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	return await(client, REQUEST);
}

static const struct packet *refuse(uint8_t code)
{
	const struct packet *request = start();
	struct packet nack = nack_for(request, code);

	inject(&nack);
	assert_int_equal(counters(client)->rx_nacks, 1);
	return request;
}

static void assert_resent_within(uint8_t code, uint64_t min_ns, uint64_t max_ns)
{
	const struct packet *request = refuse(code), *again;

	complete_sends(client);
	assert_copied(0, 8);
	assert_int_equal(count(client, ANY), 2);
	again = nth(client, REQUEST, 1);
	assert_true(again->pds.req.retx);
	assert_int_equal(again->pds.req.psn, request->pds.req.psn);
	assert_in_range(again->ns - request->ns, min_ns, max_ns);
	rig_stop(NULL);
}

static void some_codes_resend_at_once(void **state)
{
	static const uint8_t codes[] = { 0x01, 0x02, 0x03, 0x0b,
					 0x12, 0x14, 0x1a, 0xfd };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		assert_resent_within(codes[i], 1, ROUND_TRIP_NS / 2);
}

static void a_shortage_resends_after_a_delay(void **state)
{
	static const uint8_t codes[] = { 0x04, 0x05, 0x06, 0x07,
					 0x08, 0x09, 0x18 };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		assert_resent_within(codes[i], PROBE_NS, 2 * PROBE_NS);
}

static void fatal_codes_fail_the_qp_and_resend_nothing(void **state)
{
	static const uint8_t codes[] = { 0x0e, 0x0f, 0x10, 0x11, 0x13, 0x15,
					 0x16, 0x17, 0x19, 0xfe, 0xff };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		refuse(codes[i]);
		assert_int_equal(client->qp->ses.state, IBV_QPS_ERR);
		expect_send(client, IBV_WC_RETRY_EXC_ERR);
		run(SECOND);
		assert_int_equal(count(client, ANY), 1);
		assert_int_equal(counters(client)->pdcs_failed, 1);
		rig_stop(state);
	}
}

/* The loss is found as if there had been no NACK: by a probe. */
static void assert_unmoved(void)
{
	assert_int_equal(count(client, ANY), 1);
	complete_sends(client);
	assert_int_equal(nth(client, ANY, 1)->kind, CP(PROBE));
	assert_int_equal(counters(client)->retransmits, 1);
}

static void reserved_codes_and_rod_ooo_on_rud_are_ignored(void **state)
{
	static const uint8_t codes[] = { 0x00, 0x0c, 0x0d, 0x1b, 0xfc };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		refuse(codes[i]);
		assert_unmoved();
		rig_stop(state);
	}
}

static void a_nack_for_a_psn_not_outstanding_changes_nothing(void **state)
{
	static const int32_t offsets[] = { -1, 1, 1024, INT32_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		const struct packet *request = start();

		client->host->config.rx_packet_ns = 0;
		for (unsigned int code = 0; code <= UINT8_MAX; code++) {
			struct packet nack = nack_for(request, code);

			nack.pds.nack.nack_psn += offsets[i];
			sim_inject(net, packet_build(&nack), 0);
		}
		run(ROUND_TRIP_NS);
		assert_int_equal(counters(client)->rx_nacks, 256);
		assert_unmoved();
		rig_stop(state);
	}
}

static void a_nack_from_a_stranger_changes_nothing(void **state)
{
	struct packet nack = nack_for(start(), UET_NACK_CLOSING_IN_ERR);
	struct packet strays[] = { nack, nack, nack, nack };

	strays[0].pds.nack.spdcid ^= 1;
	strays[1].pds.nack.dpdcid ^= 1;
	strays[2].route.src.bytes[15] += 8;
	strays[3].route.sport ^= UET_PORT_PATHS;
	for (size_t i = 0; i < ARRAY_SIZE(strays); i++)
		inject(&strays[i]);
	assert_int_equal(counters(client)->rx_no_pdc, 4);
	assert_unmoved();
}

static void a_duplicated_nack_resends_once(void **state)
{
	static const uint8_t codes[] = { UET_NACK_TRIMMED,
					 UET_NACK_RCVR_INFER_LOSS };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		struct packet nack = nack_for(start(), codes[i]);

		lose(server, ACK, 0, 1);
		inject(&nack);
		inject(&nack);
		complete_sends(client);
		assert_int_equal(counters(client)->retransmits, 1);
		rig_stop(state);
	}
}

static void an_endless_shortage_is_given_up(void **state)
{
	const struct packet *request = start();
	uint32_t rounds = 0;

	lose(client, ANY, 0, FOR_EVER);
	while (client->qp->ses.state == IBV_QPS_RTS && rounds++ < 100) {
		struct packet nack =
			nack_for(last(client, REQUEST), UET_NACK_NO_PKT_BUFFER);
		uint32_t sent = count(client, REQUEST);

		inject(&nack);
		while (count(client, REQUEST) == sent &&
		       client->qp->ses.state == IBV_QPS_RTS)
			assert_true(sim_step(net, UET_NEVER));
	}
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - request->ns, GIVE_UP_NS,
			GIVE_UP_NS / 8 * 9);
}

static void assert_earns(const struct packet *request, uint8_t code)
{
	const struct packet *nack;

	tap_clear();
	inject(request);
	nack = nth(server, NACK, 0);
	assert_int_equal(nack->pds.nack.nack_code, code);
	assert_int_equal(nack->pds.nack.nack_psn, request->pds.req.psn);
	assert_int_equal(nack->pds.nack.dpdcid, request->pds.req.spdcid);
	assert_int_equal(path_of(nack), path_of(request));
	assert_untouched(server, 0, 8);
}

static void a_request_for_the_wrong_pdc_earns_its_nack(void **state)
{
	const struct packet *good = start();
	struct packet bad = *good;

	lose(server, NACK, 0, FOR_EVER);
	lose(client, ANY, 0, FOR_EVER);
	bad.pds.req.dpdcid ^= 1;
	assert_earns(&bad, UET_NACK_INV_DPDCID);

	bad = *good;
	bad.pds.req.spdcid ^= 1;
	assert_earns(&bad, UET_NACK_PDC_HDR_MISMATCH);

	bad = *good;
	bad.route.src.bytes[15] += 8;
	assert_earns(&bad, UET_NACK_PDC_HDR_MISMATCH);

	bad = *good;
	bad.pds.type = UET_PDS_ROD_REQ;
	assert_earns(&bad, UET_NACK_PDC_MODE_MISMATCH);

	bad = *good;
	bad.pds.req.syn = true;
	bad.pds.req.psn_offset = 1024;
	assert_earns(&bad, UET_NACK_INVALID_SYN);

	assert_int_equal(counters(server)->rx_no_pdc, 5);
	tap_heal();
	complete_sends(client);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(some_codes_resend_at_once),
		SCENARIO(a_shortage_resends_after_a_delay),
		SCENARIO(fatal_codes_fail_the_qp_and_resend_nothing),
		SCENARIO(reserved_codes_and_rod_ooo_on_rud_are_ignored),
		SCENARIO(a_nack_for_a_psn_not_outstanding_changes_nothing),
		SCENARIO(a_nack_from_a_stranger_changes_nothing),
		SCENARIO(a_duplicated_nack_resends_once),
		SCENARIO(an_endless_shortage_is_given_up),
		SCENARIO(a_request_for_the_wrong_pdc_earns_its_nack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
