// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The limits that a context combines: window, share and credit. */
#include "fixture.h"

#define KIB 1024

static void sends_one_window_and_asks_for_an_ack(void **state)
{
	struct uet_cc_config config = reference_config();
	struct uet_ccc ccc;

	uet_ccc_init(&ccc, &config, true, START_NS);
	uet_ccc_sent(&ccc, MTU);
	assert_false(uet_ccc_wants_ack(&ccc));
	assert_int_equal(1 + send_all(&ccc), MAX_WND / MTU);
	assert_true(uet_ccc_wants_ack(&ccc));
	uet_ccc_release(&ccc, MTU);
	assert_int_equal(send_all(&ccc), 1);
}

static void small_window_always_asks_for_an_ack(void **state)
{
	struct uet_cc_config config = reference_config();
	struct uet_ccc ccc;

	config.rate_mbps = 6000;
	uet_ccc_init(&ccc, &config, true, START_NS);
	uet_ccc_sent(&ccc, MTU);
	assert_true(uet_ccc_can_send(&ccc));
	assert_true(uet_ccc_wants_ack(&ccc));
}

static void window_is_sane_on_any_network(void **state)
{
	struct uet_cc_config config = reference_config();
	struct uet_ccc ccc;

	config.rate_mbps = 1;
	uet_ccc_init(&ccc, &config, true, START_NS);
	assert_int_equal(send_all(&ccc), 1);

	config.rate_mbps = 1600000;
	config.base_rtt_ns = 10 * NSEC_PER_SEC;
	uet_ccc_init(&ccc, &config, true, START_NS);
	assert_int_equal(uet_ccc_window(&ccc), UET_CC_WINDOW_LIMIT);
}

static void share_rounds_down_by_less_than_a_step(void **state)
{
	struct uet_cc_config config = reference_config();
	const uint32_t cost = MTU + UET_RX_PACKET_COST;
	struct uet_ccc ccc;

	config.base_rtt_ns = NSEC_PER_MSEC;
	for (uint32_t bytes = 16 * KIB; bytes <= 4096 * KIB; bytes += 1021) {
		uint32_t used;

		uet_ccc_init(&ccc, &config, true, START_NS);
		uet_ccc_set_share(&ccc, uet_cc_share_code(bytes));
		used = send_all(&ccc) * cost;
		assert_in_range(used, bytes * 2 / 3 - cost, bytes);
	}
}

static void finite_buffer_never_reads_as_no_limit(void **state)
{
	assert_int_equal(uet_cc_share_code(0), 1);
	assert_int_equal(uet_cc_share_code(16 * KIB - 1), 1);
	assert_int_equal(uet_cc_share_code(4096 * KIB - 1), 14);
	assert_int_equal(uet_cc_share_code(UINT32_MAX), 15);
}

static void one_packet_fits_any_share(void **state)
{
	struct uet_cc_config config = reference_config();
	struct uet_ccc ccc;

	config.packet_size = 20000;
	uet_ccc_init(&ccc, &config, true, START_NS);
	uet_ccc_set_share(&ccc, 1);
	assert_int_equal(send_all(&ccc), 1);
	uet_ccc_set_share(&ccc, 0);
	assert_true(uet_ccc_can_send(&ccc));
}

static void without_credits_it_runs_nscc(void **state)
{
	struct uet_cc_config config = reference_config();
	struct uet_ccc ccc;

	config.algorithm = UET_CC_RCCC;
	uet_ccc_init(&ccc, &config, true, START_NS);
	uet_ccc_loss(&ccc, START_NS, MTU);
	assert_true(uet_ccc_uses_credits(&ccc));
	assert_int_equal(uet_ccc_window(&ccc), MAX_WND);

	uet_ccc_init(&ccc, &config, false, START_NS);
	uet_ccc_loss(&ccc, START_NS, MTU);
	assert_false(uet_ccc_uses_credits(&ccc));
	assert_int_equal(uet_ccc_window(&ccc), MAX_WND - MTU);
}

static void last_hop_trim_is_left_to_credits(void **state)
{
	struct uet_cc_config config = reference_config();
	struct uet_ccc ccc;

	config.algorithm = UET_CC_BOTH;
	uet_ccc_init(&ccc, &config, true, START_NS);
	uet_ccc_trim(&ccc, START_NS, MTU, true);
	assert_int_equal(uet_ccc_window(&ccc), MAX_WND);
	uet_ccc_trim(&ccc, START_NS, MTU, false);
	assert_int_equal(uet_ccc_window(&ccc), MAX_WND - MTU);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sends_one_window_and_asks_for_an_ack),
		cmocka_unit_test(small_window_always_asks_for_an_ack),
		cmocka_unit_test(window_is_sane_on_any_network),
		cmocka_unit_test(share_rounds_down_by_less_than_a_step),
		cmocka_unit_test(finite_buffer_never_reads_as_no_limit),
		cmocka_unit_test(one_packet_fits_any_share),
		cmocka_unit_test(without_credits_it_runs_nscc),
		cmocka_unit_test(last_hop_trim_is_left_to_credits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
