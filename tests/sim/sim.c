// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A simulator's life, its memory, and the two usual configurations. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/internal.h"
#include "wire/crc.h"

#define PAYLOAD 4096
#define SES_REQUEST_LEN 44
#define ACK_CC_LEN 32
#define FULL_PACKET (UET_PDS_REQ_LEN + SES_REQUEST_LEN + PAYLOAD + UET_CRC_LEN)

#define DSCP_CONTROL 46
#define DSCP_TRIMMED 44
#define DSCP_TRIMMED_LAST_HOP 42

struct block {
	struct list node;
	max_align_t memory[];
};

void *sim_need(void *memory)
{
	if (!memory) {
		fputs("sim: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void sim_fail(const struct sim *sim, const char *format, ...)
{
	va_list args;

	fprintf(stderr,
		"sim: seed %" PRIu64 ", at %" PRIu64 " ns: ", sim->config.seed,
		sim->now_ns - SIM_START_NS);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	abort();
}

void *sim_alloc(struct sim *sim, size_t size)
{
	struct block *block = sim_need(calloc(1, sizeof(*block) + size));

	list_add_tail(&sim->blocks, &block->node);
	return block->memory;
}

void sim_free(void *memory)
{
	struct block *block;

	if (!memory)
		return;
	block = container_of(memory, struct block, memory);
	list_del(&block->node);
	free(block);
}

static bool copy_checked(void *dst, const void *src, size_t len)
{
	memcpy(dst, src, len);
	return true;
}

static struct sim_config base_config(uint32_t hosts)
{
	struct sim_config config = {
		.seed = 1,
		.hosts = hosts,
		.host.ses = {
			.max_payload = PAYLOAD,
			.min_give_up_ns = 2 * NSEC_PER_SEC,
			.copy_checked = copy_checked,
		},
	};
	struct uet_pds_config *pds = &config.host.ses.pds;

	uet_pds_default_config(pds);
	pds->crc = true;
	pds->ports = (struct uet_port_plan){
		.base = UET_PORT_BASE,
		.paths = UET_PORT_PATHS,
		.pids = UET_PORT_PIDS,
	};
	pds->cc.packet_size =
		FULL_PACKET + UET_UDP_HDR_LEN + UET_NOMINAL_OVERHEAD;
	return config;
}

struct sim_config sim_config_hardware(uint32_t hosts, uint32_t radix)
{
	struct sim_config config = base_config(hosts);
	struct sim_fabric_config *fabric = &config.fabric;
	struct uet_pds_config *pds = &config.host.ses.pds;
	uint32_t packet = sim_wire_bytes(false, FULL_PACKET);
	uint32_t ack = sim_wire_bytes(false, ACK_CC_LEN + UET_CRC_LEN);
	uint32_t hops = radix ? 6 : 2;
	uint32_t bdp_packets;

	fabric->radix = radix;
	fabric->rate_mbps = 100000;
	fabric->link_ns = NSEC_PER_USEC;
	fabric->trimming = true;

	pds->cc.rate_mbps = fabric->rate_mbps;
	pds->cc.base_rtt_ns = 2 * fabric->link_ns * hops +
			      hops * (packet + ack) * 8000 / fabric->rate_mbps;
	pds->cc.min_base_rtt_ns = 0;
	pds->cc.burst_packets = 1;
	pds->cc.trimming = true;

	bdp_packets = DIV_ROUND_UP(
		(uint32_t)uet_cc_bdp(&pds->cc, pds->cc.base_rtt_ns), packet);
	fabric->queue_bytes = bdp_packets * packet;
	fabric->ecn_min_bytes = DIV_ROUND_UP(bdp_packets, 5) * packet;
	fabric->ecn_max_bytes = DIV_ROUND_UP(bdp_packets * 4, 5) * packet;

	pds->ports.paths = 256;
	pds->ports.pids = 16;
	pds->dscp_control = DSCP_CONTROL;
	pds->dscp_trimmed = DSCP_TRIMMED;
	pds->dscp_trimmed_last_hop = DSCP_TRIMMED_LAST_HOP;
	pds->rx_capacity = 0;
	pds->ack_delay_ns = 0;
	/* A round trip with a full queue at every hop. */
	pds->min_probe_ns = (hops + 1) * pds->cc.base_rtt_ns;

	config.host.tx_ring = 1;
	config.host.rx_batch = 1;
	return config;
}

struct sim_config sim_config_software(uint32_t hosts)
{
	struct sim_config config = base_config(hosts);
	struct uet_pds_config *pds = &config.host.ses.pds;

	config.fabric = (struct sim_fabric_config){
		.rate_mbps = 25000,
		.link_ns = 5 * NSEC_PER_USEC,
		.queue_bytes = 16 << 20,
	};
	pds->dscp_control = 0;
	pds->rx_capacity = 4 << 20;

	config.host.tx_ring = 64;
	config.host.rx_buffer = pds->rx_capacity;
	config.host.rx_batch = 64;
	config.host.wake_ns = 20 * NSEC_PER_USEC;
	config.host.rx_packet_ns = 1200;
	return config;
}

struct sim *sim_create(const struct sim_config *config)
{
	struct sim *sim = sim_need(calloc(1, sizeof(*sim)));
	struct uet_rng seeds = { config->seed };

	sim->config = *config;
	sim->now_ns = SIM_START_NS;
	sim->rng.state = uet_rng_next(&seeds);
	sim->chance.state = uet_rng_next(&seeds);
	sim->trace = getenv("UET_SIM_TRACE");
	list_init(&sim->blocks);
	sim_events_init(sim);
	sim_fabric_init(sim);
	sim->hosts = sim_alloc(sim, config->hosts * sizeof(*sim->hosts));
	for (uint32_t i = 0; i < config->hosts; i++)
		sim_host_init(sim, i);
	return sim;
}

void sim_destroy(struct sim *sim)
{
	struct block *block, *next;

	for (uint32_t i = 0; i < sim->config.hosts; i++)
		sim_host_kill(&sim->hosts[i]);
	sim_events_destroy(sim);
	sim_fabric_destroy(sim);
	list_for_each_safe(&sim->blocks, block, next, node)
		free(block);
	free(sim);
}
