/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Bulk flows of RDMA WRITEs, for measuring. Nobody looks at their bytes. */
#ifndef UET_SIM_TRAFFIC_H
#define UET_SIM_TRAFFIC_H

#include "sim/verbs.h"

struct traffic_flow {
	struct sim_qp *qp;
	struct sim_cq *cq;
	struct sim_mr *local;
	struct sim_mr *remote;
	uint32_t posted; /* messages */
	uint32_t completed;
	uint64_t finish_ns; /* from the start to its last completion */
};

struct traffic {
	struct sim *sim;
	uint32_t messages; /* in each flow */
	uint32_t message_bytes;
	uint8_t *memory; /* one source and one sink serve all */
	uint32_t unfinished;
	uint32_t count;
	struct traffic_flow flows[];
};

struct traffic_result {
	uint64_t first_ns; /* flows' completion times */
	uint64_t last_ns;
	uint64_t retransmits;
};

/* Takes over sim->user, and the senders' callbacks. */
struct traffic *traffic_create(struct sim *sim, uint32_t messages,
			       uint32_t message_bytes);
/* Starts a flow, before any time has passed. A host may send only one. */
void traffic_add(struct traffic *traffic, uint32_t from, uint32_t to);
/* Runs until all have finished, or for @duration_ns. Returns which. */
bool traffic_run(struct traffic *traffic, uint64_t duration_ns);
struct traffic_result traffic_result(const struct traffic *traffic);
/* A flow's congestion window, or 0 if it is not running. */
uint32_t traffic_window(const struct traffic_flow *flow);

#endif
