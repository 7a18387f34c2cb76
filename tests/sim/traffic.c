// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "sim/traffic.h"

#include "pds/private.h"

#define MAX_DEPTH 128

struct traffic *traffic_create(struct sim *sim, uint32_t messages,
			       uint32_t message_bytes)
{
	size_t flows = sim->config.hosts * sizeof(struct traffic_flow);
	struct traffic *traffic = sim_alloc(sim, sizeof(*traffic) + flows);

	traffic->sim = sim;
	traffic->messages = messages;
	traffic->message_bytes = message_bytes;
	traffic->memory = sim_alloc(sim, 2 * (size_t)message_bytes);
	sim->user = traffic;
	return traffic;
}

static void post_more(const struct traffic *traffic, struct traffic_flow *flow)
{
	while (flow->posted < traffic->messages &&
	       sim_post(flow->qp, UETDV_WQE_RDMA_WRITE, flow->posted,
			sim_seg(flow->local, 0, traffic->message_bytes),
			flow->remote, 0))
		flow->posted++;
}

static void on_completion(struct sim_host *host)
{
	struct traffic *traffic = host->sim->user;
	struct traffic_flow *flow = host->user;
	struct uetdv_cqe cqe;

	while (sim_poll(flow->cq, &cqe)) {
		if (cqe.syndrome != IBV_WC_SUCCESS ||
		    cqe.wr_id != flow->completed)
			sim_fail(host->sim, "host %u: write %u has status %u",
				 host->index, flow->completed, cqe.syndrome);
		if (++flow->completed == traffic->messages) {
			flow->finish_ns = host->sim->now_ns - SIM_START_NS;
			traffic->unfinished--;
		}
	}
	post_more(traffic, flow);
}

void traffic_add(struct traffic *traffic, uint32_t from, uint32_t to)
{
	struct traffic_flow *flow = &traffic->flows[traffic->count++];
	struct sim_host *sender = &traffic->sim->hosts[from];
	struct sim_host *receiver = &traffic->sim->hosts[to];
	uint32_t depth = min_u32(traffic->messages, MAX_DEPTH);
	uint32_t bytes = traffic->message_bytes;
	struct sim_qp_init init = {
		.depth = 1,
		.send_cq = sim_create_cq(receiver, 1),
	};
	struct sim_qp *peer = sim_create_qp(receiver, &init);

	flow->cq = sim_create_cq(sender, depth);
	init.send_cq = flow->cq;
	init.depth = depth;
	flow->qp = sim_create_qp(sender, &init);
	sim_connect(flow->qp, peer);
	flow->local = sim_reg_mr(sender, traffic->memory, bytes, 0);
	flow->remote = sim_reg_mr(receiver, traffic->memory + bytes, bytes,
				  SIM_ACCESS_ALL);

	sender->user = flow;
	sender->on_completion = on_completion;
	traffic->unfinished++;
	post_more(traffic, flow);
}

bool traffic_run(struct traffic *traffic, uint64_t duration_ns)
{
	struct sim *sim = traffic->sim;
	uint64_t end_ns = sim->now_ns + duration_ns;

	while (traffic->unfinished) {
		if (!sim_step(sim, end_ns)) {
			sim->now_ns = end_ns;
			return false;
		}
	}
	return true;
}

struct traffic_result traffic_result(const struct traffic *traffic)
{
	struct traffic_result result = { .first_ns = UET_NEVER };

	for (uint32_t i = 0; i < traffic->count; i++) {
		const struct traffic_flow *flow = &traffic->flows[i];

		result.first_ns = min_u64(result.first_ns, flow->finish_ns);
		result.last_ns = max_u64(result.last_ns, flow->finish_ns);
		result.retransmits +=
			sim_host_counters(flow->qp->host)->retransmits;
	}
	return result;
}

uint32_t traffic_window(const struct traffic_flow *flow)
{
	const struct uet_pdc *pdc = flow->qp->ses.initiator.pdc;

	return pdc && !flow->finish_ns ? uet_ccc_window(&pdc->sender->ccc) : 0;
}
