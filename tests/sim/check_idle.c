// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "sim/check_idle.h"

#include "pds/pds.h"

void sim_expect_nothing_left(struct sim *sim, uint64_t timeout_ns)
{
	if (!sim_settle(sim, timeout_ns))
		sim_fail(sim, "left over: a timer or a packet");

	for (uint32_t i = 0; i < sim->config.hosts; i++) {
		struct uet_ses *ses = sim->hosts[i].ses;
		uint32_t flows = uet_ses_flows_in_use(ses);
		struct uet_pds_usage usage;

		uet_pds_usage(uet_ses_pds(ses), &usage);
		if (usage.pdcs || usage.peers || usage.scoreboard_blocks ||
		    usage.held_packets || usage.stored_responses || flows)
			sim_fail(
				sim,
				"left over on host %u: %u PDCs, %u peers, %u blocks, %u held packets, %u responses, %u flows",
				i, usage.pdcs, usage.peers,
				usage.scoreboard_blocks, usage.held_packets,
				usage.stored_responses, flows);
		if (uet_ses_deadline(ses) != UET_NEVER ||
		    uet_pds_has_output(uet_ses_pds(ses)))
			sim_fail(sim, "left over on host %u: work to do", i);
	}
}

void sim_add_counters(struct uet_counters *totals, const struct sim_host *host)
{
	const struct uet_counters *counters = sim_host_counters(host);

#define X(name) totals->name += counters->name;
	UET_COUNTERS(X)
#undef X
}
