/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* NSCC: a window steered by ECN marks, queueing delay, trims and losses. */
#ifndef UET_CC_NSCC_H
#define UET_CC_NSCC_H

#include "cc/config.h"

/* What one ACK tells. Its packets have been released already. */
struct uet_cc_ack {
	uint32_t acked;	 /* newly known to have arrived */
	uint64_t rtt_ns; /* less the service time; 0 if there is no sample */
	bool marked;
	uint8_t rcv_cwnd_pend;
	bool restore_cwnd;
};

struct uet_nscc {
	const struct uet_cc_config *config;
	uint32_t cwnd;
	uint32_t max_wnd;
	uint32_t saved_cwnd; /* from before a receiver's penalty, or 0 */
	uint64_t lowest_rtt_ns;
	uint64_t base_rtt_ns;
	uint64_t target_ns; /* of queueing delay */
	double scale;	    /* the BDP, over that of the reference network */
	double avg_delay_ns;

	/* Increases gather here, times cwnd, until the next adjustment. */
	double inc;
	uint32_t acked_since_adjust;
	uint64_t adjust_period_end_ns;
	/* Acknowledged in a row with next to no delay. */
	uint64_t undelayed;
	bool fast_increase;
	uint64_t next_decrease_ns;

	/* Quick adapt. The first period starts with the first feedback. */
	uint64_t qa_period_end_ns;
	uint64_t qa_acked;
	bool qa_armed;
	/* What was in flight when it last acted, and has yet to drain. */
	uint32_t qa_draining;
	/* Losses take cwnd no lower in this period. */
	uint32_t loss_floor;
};

/* @inflight, here and below, no longer counts the packets being reported. */
void uet_nscc_init(struct uet_nscc *nscc, const struct uet_cc_config *config,
		   uint64_t now_ns);
void uet_nscc_ack(struct uet_nscc *nscc, uint64_t now_ns,
		  const struct uet_cc_ack *ack, uint32_t inflight);
void uet_nscc_loss(struct uet_nscc *nscc, uint64_t now_ns, uint32_t size,
		   uint32_t inflight);
/* With @credited, RCCC deals with this trim and only quick adapt may act. */
void uet_nscc_trim(struct uet_nscc *nscc, uint64_t now_ns, uint32_t size,
		   uint32_t inflight, bool credited);

#endif
