/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Named networks with their traffic. docs/congestion.md describes them. */
#ifndef UET_SIM_SCENARIOS_H
#define UET_SIM_SCENARIOS_H

#include "sim/traffic.h"

struct scenario {
	const char *name;
	const char *title;
	uint32_t hosts;
	uint32_t radix;	    /* of a hardware fat tree; 0 for a software link */
	uint32_t rx_buffer; /* of a software link, if not the usual */
	uint32_t messages;  /* in each flow of a software link */
	uint32_t sink;	    /* a host that receives */
	void (*add_flows)(const struct scenario *scenario,
			  struct traffic *traffic);
	/* The consortium's tail completion times, or 0. */
	double published_us;
	double published_single_path_us;
};

/* Ends with one that has no name. */
extern const struct scenario scenarios[];

/* NULL if there is none of that name. */
const struct scenario *scenario_find(const char *name);
struct sim_config scenario_config(const struct scenario *scenario);
/* End it with sim_destroy(traffic->sim). */
struct traffic *scenario_start(const struct scenario *scenario,
			       const struct sim_config *config);
/* Runs it to the end, which it must reach. */
struct traffic_result scenario_finish(struct traffic *traffic);
/* From start to end, with nothing to see in between. */
struct traffic_result scenario_run(const struct scenario *scenario,
				   const struct sim_config *config);

/* Every 20 ms, stalls the next host for @stall_ns. */
void scenario_add_stalls(struct traffic *traffic, uint64_t stall_ns);

#endif
