/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The end of a run: what the hosts counted, and that they kept nothing. */
#ifndef UET_SIM_CHECK_IDLE_H
#define UET_SIM_CHECK_IDLE_H

#include "sim/sim.h"

/*
 * For when every QP is gone. Fails the run unless, within @timeout_ns, no host
 * has a PDC, a packet, a flow or a deadline.
 */
void sim_expect_nothing_left(struct sim *sim, uint64_t timeout_ns);

void sim_add_counters(struct uet_counters *totals, const struct sim_host *host);

#endif
