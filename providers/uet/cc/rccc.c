// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cc/rccc.h"

#define GRANT_PACKETS 4

/*
 * Nominal sizes leave out part of the framing, and the queue that speculation
 * builds must drain, so credit flows a little slower than the link.
 */
#define GRANT_RATE_PERCENT 98

/* A target further than this from the credit comes from another count. */
#define MAX_DRIFT_WINDOWS 4

/* How far @a is ahead of @b; negative if it is behind. */
static int32_t credit_diff(uint32_t a, uint32_t b)
{
	const uint32_t half = UET_CC_COUNTER_MASK / 2 + 1;

	return (int32_t)((a - b + half) & UET_CC_COUNTER_MASK) - (int32_t)half;
}

static uint32_t credit_add(uint32_t credit, int64_t units)
{
	return (uint32_t)(credit + units) & UET_CC_COUNTER_MASK;
}

void uet_rccc_init(struct uet_rccc *rccc, const struct uet_cc_config *config)
{
	uint32_t window = uet_cc_max_window(config, config->base_rtt_ns);

	*rccc = (struct uet_rccc){
		.balance = window,
		.max_balance = window,
		.speculating = true,
	};
}

static int64_t real_balance(const struct uet_rccc *rccc)
{
	return rccc->speculating && rccc->balance > 0 ? 0 : rccc->balance;
}

void uet_rccc_stop_speculating(struct uet_rccc *rccc)
{
	rccc->balance = real_balance(rccc);
	rccc->speculating = false;
}

void uet_rccc_credit(struct uet_rccc *rccc, uint32_t credit)
{
	int32_t units = credit_diff(credit, rccc->credit);

	uet_rccc_stop_speculating(rccc);
	if (units <= 0)
		return;
	rccc->credit = credit_add(rccc->credit, units);
	rccc->balance += (int64_t)units * UET_CC_BYTES_UNIT - rccc->debt;
	rccc->debt = 0;
	if (rccc->balance > rccc->max_balance)
		rccc->balance = rccc->max_balance;
}

void uet_rccc_overdraw(struct uet_rccc *rccc)
{
	if (rccc->balance > 0)
		return;
	/* Beyond a window it is forgiven, or the target would drift away. */
	rccc->debt = min_u64(rccc->debt + 1 - rccc->balance, rccc->max_balance);
	rccc->balance = 1;
}

uint32_t uet_rccc_target(const struct uet_rccc *rccc, uint32_t bytes)
{
	int64_t lack = (int64_t)bytes + rccc->debt - real_balance(rccc);

	/* Division rounds a surplus up already. */
	if (lack > 0)
		lack += UET_CC_BYTES_UNIT - 1;
	return credit_add(rccc->credit, lack / UET_CC_BYTES_UNIT);
}

static int32_t window_units(const struct uet_cc_config *config)
{
	return (int32_t)DIV_ROUND_UP(
		uet_cc_max_window(config, config->base_rtt_ns),
		UET_CC_BYTES_UNIT);
}

/* The most that a sender gets in one turn. */
static int32_t grant_units(const struct uet_cc_config *config)
{
	uint64_t packets = max_u32(GRANT_PACKETS, config->burst_packets);

	return (int32_t)min_u64(
		DIV_ROUND_UP(packets * config->packet_size, UET_CC_BYTES_UNIT),
		window_units(config));
}

static uint64_t units_to_ns(const struct uet_cc_config *config, int32_t units)
{
	return DIV_ROUND_UP((uint64_t)units * UET_CC_BYTES_UNIT * 8000 * 100,
			    (uint64_t)config->rate_mbps * GRANT_RATE_PERCENT);
}

void uet_granter_init(struct uet_credit_granter *granter,
		      const struct uet_cc_config *config)
{
	granter->config = config;
	granter->next_ns = 0;
	granter->dither.state = 0;
	list_init(&granter->waiting);
	list_init(&granter->idle);
}

void uet_account_init(struct uet_credit_account *account)
{
	*account = (struct uet_credit_account){ 0 };
	list_init(&account->turn);
}

void uet_account_close(struct uet_credit_account *account)
{
	list_del(&account->turn);
	account->waiting = false;
}

static int32_t owed_units(const struct uet_credit_account *account)
{
	return credit_diff(account->target, account->credit);
}

/* Puts @account at the back of the list where it belongs, if any. */
static void enqueue(struct uet_credit_granter *granter,
		    struct uet_credit_account *account)
{
	const struct uet_cc_config *config = granter->config;
	int32_t owed = owed_units(account);

	list_del(&account->turn);
	account->waiting = owed > 0;
	if (account->waiting)
		list_add_tail(&granter->waiting, &account->turn);
	else if (grant_units(config) - owed <= window_units(config))
		list_add_tail(&granter->idle, &account->turn);
}

void uet_granter_demand(struct uet_credit_granter *granter,
			struct uet_credit_account *account, uint32_t target)
{
	int32_t window = window_units(granter->config);
	int32_t max_drift = MAX_DRIFT_WINDOWS * window;
	int32_t owed = credit_diff(target, account->credit);

	/*
	 * When either side has restarted, the receiver takes up the sender's
	 * count. It cannot tell how much the sender lacks, so assumes a window.
	 */
	if (owed > max_drift || owed < -max_drift)
		account->credit = credit_add(target, -window);
	else if (owed < owed_units(account))
		return;

	account->target = target & UET_CC_COUNTER_MASK;
	if (!account->waiting)
		enqueue(granter, account);
}

struct uet_credit_account *uet_granter_grant(struct uet_credit_granter *granter,
					     uint64_t now_ns)
{
	const struct uet_cc_config *config = granter->config;
	struct uet_credit_account *account;
	uint64_t slack_ns;
	int32_t units;

	if (now_ns < granter->next_ns)
		return NULL;
	account = list_first(list_empty(&granter->waiting) ? &granter->idle :
							     &granter->waiting,
			     struct uet_credit_account, turn);
	if (!account)
		return NULL;

	/*
	 * With equal grants, every sender's remainders would add up to an extra
	 * packet in the same round.
	 */
	units = grant_units(config) -
		(int32_t)uet_rng_below(&granter->dither,
				       config->packet_size / UET_CC_BYTES_UNIT);
	if (account->waiting && owed_units(account) < units)
		units = owed_units(account);
	account->credit = credit_add(account->credit, units);
	enqueue(granter, account);

	/* A driver that wakes late may catch up, by as much as it is coarse. */
	slack_ns = min_u64(now_ns, config->min_base_rtt_ns);
	granter->next_ns = max_u64(granter->next_ns, now_ns - slack_ns) +
			   units_to_ns(config, units);
	return account;
}

uint64_t uet_granter_deadline(const struct uet_credit_granter *granter)
{
	if (list_empty(&granter->waiting) && list_empty(&granter->idle))
		return UET_NEVER;
	return granter->next_ns;
}
