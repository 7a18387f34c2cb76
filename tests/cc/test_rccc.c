// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.h"

#define SENDERS 4
#define UNITS_PER_PACKET (MTU / UET_CC_BYTES_UNIT)
#define WINDOW_UNITS DIV_ROUND_UP(MAX_WND, UET_CC_BYTES_UNIT)
/* What 100 Gb/s carries in a millisecond. */
#define PACKETS_PER_MS (12500000 / MTU)

static struct uet_cc_config config;
static struct uet_credit_granter granter;
static struct uet_credit_account accounts[SENDERS];
static struct uet_ccc senders[SENDERS];
static uint32_t sent[SENDERS];
static uint64_t now;

static int setup(void **state)
{
	config = reference_config();
	config.algorithm = UET_CC_RCCC;
	now = START_NS;
	uet_granter_init(&granter, &config);
	for (int i = 0; i < SENDERS; i++) {
		uet_account_init(&accounts[i]);
		uet_ccc_init(&senders[i], &config, true, now);
		uet_ccc_credit(&senders[i], 0);
	}
	return 0;
}

/* Sender @i, with no end of data, spends its credit and asks for more. */
static void spend(ptrdiff_t i)
{
	sent[i] += send_all(&senders[i]);
	release_all(&senders[i]);
	uet_granter_demand(&granter, &accounts[i],
			   uet_ccc_credit_target(&senders[i], UINT64_MAX));
}

/* The first @count senders run for 1 ms; one in @heard grants arrives. */
static void run(int count, uint32_t heard)
{
	uint64_t end_ns = now + NSEC_PER_MSEC;

	for (int i = 0; i < count; i++) {
		uet_ccc_credit(&senders[i], accounts[i].credit);
		spend(i);
		sent[i] = 0;
	}
	for (uint32_t grants = 1; uet_granter_deadline(&granter) < end_ns;
	     grants++) {
		struct uet_credit_account *account;

		now = max_u64(now, uet_granter_deadline(&granter));
		account = uet_granter_grant(&granter, now);
		assert_non_null(account);
		assert_null(uet_granter_grant(&granter, now));
		if (grants % heard)
			continue;
		uet_ccc_credit(&senders[account - accounts], account->credit);
		spend(account - accounts);
	}
	now = end_ns;
}

static void assert_has_the_link(int i, uint32_t among)
{
	assert_in_range(sent[i] * among, PACKETS_PER_MS * 96 / 100,
			PACKETS_PER_MS);
}

/* Returns the units granted until the granter has nothing more to do. */
static uint32_t grant_all(struct uet_credit_account *account)
{
	uint32_t credit = account->credit;

	while (uet_granter_deadline(&granter) != UET_NEVER) {
		now = max_u64(now, uet_granter_deadline(&granter));
		assert_ptr_equal(uet_granter_grant(&granter, now), account);
	}
	return (account->credit - credit) & UET_CC_COUNTER_MASK;
}

static void speculation_ends_at_the_first_feedback(void **state)
{
	struct uet_ccc *ccc = &senders[0];

	uet_ccc_init(ccc, &config, true, now);
	uet_ccc_sent(ccc, MTU);
	assert_true(uet_ccc_can_send(ccc));
	assert_int_equal(uet_ccc_credit_target(ccc, MTU), UNITS_PER_PACKET);

	uet_ccc_trim(ccc, now, MTU, true);
	assert_false(uet_ccc_can_send(ccc));
	assert_false(uet_ccc_starved(ccc));
	uet_ccc_release(ccc, MTU);
	assert_true(uet_ccc_starved(ccc));
}

static void overdraw(struct uet_ccc *ccc, uint32_t times)
{
	while (times--) {
		uet_ccc_overdraw(ccc);
		assert_int_equal(send_all(ccc), 1);
		release_all(ccc);
	}
}

static void overdraft_is_repaid_up_to_a_window(void **state)
{
	struct uet_ccc *ccc = &senders[0];

	overdraw(ccc, 3);
	assert_int_equal(uet_ccc_overdrawn_packets(ccc), 3);
	assert_int_equal(uet_ccc_credit_target(ccc, MTU), 4 * UNITS_PER_PACKET);
	uet_ccc_credit(ccc, 4 * UNITS_PER_PACKET);
	assert_int_equal(send_all(ccc), 1);

	overdraw(ccc, 1000);
	assert_int_equal(uet_ccc_overdrawn_packets(ccc), MAX_WND / MTU + 1);
}

static void old_and_repeated_credits_give_nothing(void **state)
{
	struct uet_ccc *ccc = &senders[0];

	uet_ccc_credit(ccc, 3 * UNITS_PER_PACKET);
	uet_ccc_credit(ccc, 1 * UNITS_PER_PACKET);
	uet_ccc_credit(ccc, 3 * UNITS_PER_PACKET);
	uet_ccc_credit(ccc, UET_CC_COUNTER_MASK);
	assert_int_equal(send_all(ccc), 3);
}

static void balance_is_at_most_a_window(void **state)
{
	uet_ccc_credit(&senders[0], UET_CC_COUNTER_MASK / 2);
	assert_int_equal(senders[0].rccc.balance, MAX_WND);
}

static void senders_share_the_link_equally(void **state)
{
	run(SENDERS, 1);
	for (int i = 0; i < SENDERS; i++)
		assert_has_the_link(i, SENDERS);
}

static void lost_credits_cost_nothing(void **state)
{
	run(1, 5);
	assert_has_the_link(0, 1);
}

static void counters_wrap(void **state)
{
	accounts[0].credit = accounts[0].target = UET_CC_COUNTER_MASK - 1000;
	senders[0].rccc.credit = accounts[0].credit;
	run(1, 1);
	assert_has_the_link(0, 1);
	assert_true(accounts[0].credit < UET_CC_COUNTER_MASK / 2);
}

static void recovers_when_either_side_restarts(void **state)
{
	static const uint32_t survivor[] = {
		100,	  3 * WINDOW_UNITS, 5 * WINDOW_UNITS,
		0x7fffff, 0x800000,	    0x800001,
		0xfff000, 0xfff800,	    0xffffff,
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(survivor); i++) {
		setup(state);
		if (i % 2)
			senders[0].rccc.credit = survivor[i / 2];
		else
			accounts[0].credit = accounts[0].target =
				survivor[i / 2];
		run(1, 1);
		run(1, 1);
		assert_has_the_link(0, 1);
	}
}

static void idle_sender_gets_a_window_after_the_others(void **state)
{
	uet_granter_demand(&granter, &accounts[1], 0);
	run(1, 1);
	assert_int_equal(accounts[1].credit, 0);

	uet_account_close(&accounts[0]);
	assert_in_range(grant_all(&accounts[1]), WINDOW_UNITS * 9 / 10,
			WINDOW_UNITS);
}

static void any_target_earns_a_bounded_grant(void **state)
{
	struct uet_rng rng = { 1 };

	for (int i = 0; i < 10000; i++) {
		uint32_t target = (uint32_t)uet_rng_next(&rng);

		if (i % 2)
			target = accounts[0].credit + target % 8000;
		uet_granter_demand(&granter, &accounts[0], target);
		assert_in_range(grant_all(&accounts[0]), 0, 5 * WINDOW_UNITS);
	}
}

static void late_driver_catches_up_only_so_far(void **state)
{
	uint32_t grants = 0;

	config.min_base_rtt_ns = 4 * US;
	spend(0);
	while (uet_granter_grant(&granter, now))
		grants++;
	/* A grant is three or four packets, of 0.33 us each. */
	assert_in_range(grants, 3, 4);
}

#define test(name) cmocka_unit_test_setup(name, setup)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(speculation_ends_at_the_first_feedback),
		test(overdraft_is_repaid_up_to_a_window),
		test(old_and_repeated_credits_give_nothing),
		test(balance_is_at_most_a_window),
		test(senders_share_the_link_equally),
		test(lost_credits_cost_nothing),
		test(counters_wrap),
		test(recovers_when_either_side_restarts),
		test(idle_sender_gets_a_window_after_the_others),
		test(any_target_earns_a_bounded_grant),
		test(late_driver_catches_up_only_so_far),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
