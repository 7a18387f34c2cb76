/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * RCCC: the receiver deals out its link's rate as credit. Credits and targets
 * are running totals of 256-byte units, modulo 2^24, so a later one makes up
 * for any that was lost.
 */
#ifndef UET_CC_RCCC_H
#define UET_CC_RCCC_H

#include "cc/config.h"
#include "util/list.h"
#include "util/rng.h"
#include "wire/pds_hdr.h"

/* The sender's side. It may send while the balance is positive. */
struct uet_rccc {
	int64_t balance; /* in bytes */
	uint32_t max_balance;
	uint32_t debt;	  /* lent to the balance, and repaid first */
	uint32_t credit;  /* the highest seen */
	bool speculating; /* no word yet: the balance is its own invention */
};

void uet_rccc_init(struct uet_rccc *rccc, const struct uet_cc_config *config);
void uet_rccc_stop_speculating(struct uet_rccc *rccc);
void uet_rccc_credit(struct uet_rccc *rccc, uint32_t credit);
/* Borrows what makes the balance positive. */
void uet_rccc_overdraw(struct uet_rccc *rccc);
/* The credit at which @bytes more could be sent. */
uint32_t uet_rccc_target(const struct uet_rccc *rccc, uint32_t bytes);

/* The receiver's side: one granter, and an account for each sender. */
struct uet_credit_account {
	uint32_t credit;
	uint32_t target;
	bool waiting; /* which of the granter's lists it is on, if any */
	struct list turn;
};

struct uet_credit_granter {
	const struct uet_cc_config *config;
	struct list waiting; /* short of their targets */
	struct list idle;    /* not, but could hold more for their next burst */
	uint64_t next_ns; /* when the link has carried all that was granted */
	struct uet_rng dither;
};

/* @config outlives @granter. */
void uet_granter_init(struct uet_credit_granter *granter,
		      const struct uet_cc_config *config);
void uet_account_init(struct uet_credit_account *account);
void uet_account_close(struct uet_credit_account *account);
/* Whatever @target is, it earns no more than a few windows of grants. */
void uet_granter_demand(struct uet_credit_granter *granter,
			struct uet_credit_account *account, uint32_t target);
/* An account whose credit has just grown, or NULL if none is due yet. */
struct uet_credit_account *uet_granter_grant(struct uet_credit_granter *granter,
					     uint64_t now_ns);
/* When uet_granter_grant() next has something, or UET_NEVER. */
uint64_t uet_granter_deadline(const struct uet_credit_granter *granter);

#endif
