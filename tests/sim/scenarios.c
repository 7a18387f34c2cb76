// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The published times, the sizes and the 16-host traffic are those of
 * validate_uec_sender in github.com/ultraethernet/uet-htsim.
 */
#include "sim/scenarios.h"

#define PUBLISHED_FLOW_BYTES 2000000
#define SOFTWARE_MESSAGE_BYTES 65536
#define TIME_LIMIT_NS (10 * NSEC_PER_SEC)
#define STALL_PERIOD_NS (20 * NSEC_PER_MSEC)

static void one_flow(const struct scenario *scenario, struct traffic *traffic)
{
	traffic_add(traffic, 0, scenario->sink);
}

static void incast(const struct scenario *scenario, struct traffic *traffic)
{
	for (uint32_t host = 0; host < scenario->hosts; host++)
		if (host != scenario->sink)
			traffic_add(traffic, host, scenario->sink);
}

static void published_permutation(const struct scenario *scenario,
				  struct traffic *traffic)
{
	static const uint8_t peers[] = { 8,  4, 13, 10, 12, 15, 0, 9,
					 14, 7, 5,  3,	11, 6,	2, 1 };

	for (uint32_t host = 0; host < ARRAY_SIZE(peers); host++)
		traffic_add(traffic, host, peers[host]);
}

/* Sattolo's shuffle, which leaves no host sending to itself. */
static void random_permutation(const struct scenario *scenario,
			       struct traffic *traffic)
{
	struct sim *sim = traffic->sim;
	uint32_t *peers = sim_alloc(sim, scenario->hosts * sizeof(*peers));

	for (uint32_t host = 1; host < scenario->hosts; host++) {
		uint32_t other = uet_rng_below(&sim->rng, host);

		peers[host] = peers[other];
		peers[other] = host;
	}
	for (uint32_t host = 0; host < scenario->hosts; host++)
		traffic_add(traffic, host, peers[host]);
}

const struct scenario scenarios[] = {
	{
		.name = "one",
		.title = "One flow",
		.hosts = 16,
		.radix = 4,
		.sink = 13,
		.add_flows = one_flow,
		.published_us = 176.2,
	},
	{
		.name = "incast-15",
		.title = "15-to-1 incast",
		.hosts = 16,
		.radix = 4,
		.sink = 15,
		.add_flows = incast,
		.published_us = 2478.5,
	},
	{
		.name = "incast-127",
		.title = "127-to-1 incast",
		.hosts = 128,
		.radix = 8,
		.sink = 33,
		.add_flows = incast,
		.published_us = 21029.3,
	},
	{
		.name = "permutation-16",
		.title = "16-node permutation",
		.hosts = 16,
		.radix = 4,
		.add_flows = published_permutation,
		.published_us = 194.0,
		.published_single_path_us = 527.8,
	},
	{
		.name = "permutation-1024",
		.title = "1,024-node permutation",
		.hosts = 1024,
		.radix = 16,
		.add_flows = random_permutation,
		.published_us = 200.5,
		.published_single_path_us = 889.9,
	},
	{
		.name = "socket-stream",
		.title = "One writer on a software link",
		.hosts = 2,
		.messages = 2048,
		.sink = 1,
		.add_flows = one_flow,
	},
	{
		.name = "socket-incast",
		.title = "Eight writers into a small socket buffer",
		.hosts = 9,
		.rx_buffer = 212992,
		.messages = 256,
		.add_flows = incast,
	},
	{ 0 },
};

const struct scenario *scenario_find(const char *name)
{
	for (const struct scenario *s = scenarios; s->name; s++)
		if (!strcmp(s->name, name))
			return s;
	return NULL;
}

struct sim_config scenario_config(const struct scenario *scenario)
{
	struct sim_config config;

	if (scenario->radix)
		return sim_config_hardware(scenario->hosts, scenario->radix);

	config = sim_config_software(scenario->hosts);
	if (scenario->rx_buffer) {
		config.host.rx_buffer = scenario->rx_buffer;
		config.host.ses.pds.rx_capacity = scenario->rx_buffer;
	}
	return config;
}

struct traffic *scenario_start(const struct scenario *scenario,
			       const struct sim_config *config)
{
	struct sim *sim = sim_create(config);
	struct traffic *traffic =
		scenario->radix ? traffic_create(sim, 1, PUBLISHED_FLOW_BYTES) :
				  traffic_create(sim, scenario->messages,
						 SOFTWARE_MESSAGE_BYTES);

	scenario->add_flows(scenario, traffic);
	return traffic;
}

struct traffic_result scenario_finish(struct traffic *traffic)
{
	if (!traffic_run(traffic, TIME_LIMIT_NS))
		sim_fail(traffic->sim, "%u flows have not finished",
			 traffic->unfinished);
	return traffic_result(traffic);
}

struct traffic_result scenario_run(const struct scenario *scenario,
				   const struct sim_config *config)
{
	struct traffic *traffic = scenario_start(scenario, config);
	struct traffic_result result = scenario_finish(traffic);

	sim_destroy(traffic->sim);
	return result;
}

struct stalls {
	struct sim_timer timer;
	uint64_t stall_ns;
	uint32_t count;
};

static void stall_next_host(struct sim *sim, struct sim_timer *timer)
{
	struct stalls *stalls = container_of(timer, struct stalls, timer);

	sim_host_stall(&sim->hosts[stalls->count++ % sim->config.hosts],
		       stalls->stall_ns);
	sim_timer_set(sim, timer, sim->now_ns + STALL_PERIOD_NS);
}

void scenario_add_stalls(struct traffic *traffic, uint64_t stall_ns)
{
	struct sim *sim = traffic->sim;
	struct stalls *stalls = sim_alloc(sim, sizeof(*stalls));

	stalls->timer.fire = stall_next_host;
	stalls->stall_ns = stall_ns;
	sim_timer_set(sim, &stalls->timer, sim->now_ns + STALL_PERIOD_NS / 2);
}
