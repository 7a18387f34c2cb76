// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Store-and-forward switches with output queues, and the routes among them. */
#include "sim/internal.h"

#define PSEC_PER_NSEC 1000
#define PSEC_PER_BYTE_AT_1_MBPS 8000000

static uint32_t wire_bytes(const struct sim *sim,
			   const struct sim_packet *packet)
{
	return sim_wire_bytes(sim->config.ipv6, packet->len);
}

struct sim_port *sim_port(struct sim *sim, enum sim_tier tier, uint32_t index)
{
	if (index >= sim->ports_per_tier)
		sim_fail(sim, "there is no port %u in a tier", index);
	return &sim->ports[tier * sim->ports_per_tier + index];
}

enum sim_class sim_class_of(const struct sim *sim,
			    const struct uet_route *route)
{
	const struct uet_pds_config *pds = &sim->config.host.ses.pds;
	uint8_t dscp = route->tos >> UET_DSCP_SHIFT;

	if (dscp && (dscp == pds->dscp_control || dscp == pds->dscp_trimmed ||
		     dscp == pds->dscp_trimmed_last_hop))
		return SIM_CONTROL;
	return SIM_DATA;
}

static void mark_ecn(struct sim *sim, struct sim_packet *packet,
		     uint32_t queued)
{
	const struct sim_fabric_config *config = &sim->config.fabric;
	uint32_t range = config->ecn_max_bytes - config->ecn_min_bytes;

	if (!config->ecn_max_bytes || queued <= config->ecn_min_bytes ||
	    !(packet->route.tos & UET_ECN_MASK))
		return;
	if (uet_rng_below(&sim->chance, range) <
	    queued - config->ecn_min_bytes) {
		packet->route.tos |= UET_ECN_CE;
		sim->stats.marked++;
	}
}

static struct sim_queue *queue_to_serve(struct sim_port *port)
{
	for (int i = 0; i < SIM_CLASSES; i++)
		if (port->queues[i].count)
			return &port->queues[i];
	return NULL;
}

/* The first tick of the clock at which the port can start a packet. */
static uint64_t free_ns(const struct sim_port *port)
{
	return port->free_ps / PSEC_PER_NSEC;
}

/* Starts the next packet if the wire is free, and wakes when it is again. */
static void serve(struct sim *sim, struct sim_timer *timer)
{
	struct sim_port *port = container_of(timer, struct sim_port, timer);
	struct sim_queue *queue = queue_to_serve(port);
	struct sim_packet *packet;
	uint64_t arrival_ns;
	uint32_t bytes;

	if (!queue)
		return;
	if (sim->now_ns < free_ns(port)) {
		sim_timer_set(sim, timer, free_ns(port));
		return;
	}

	packet = container_of(queue->packets.next, struct sim_packet, queued);
	bytes = wire_bytes(sim, packet);
	sim_queue_take(queue, packet, bytes);
	packet->port = port;
	port->sent_packets++;
	port->free_ps =
		max_u64(port->free_ps, sim->now_ns * PSEC_PER_NSEC) +
		(uint64_t)bytes * PSEC_PER_BYTE_AT_1_MBPS / port->rate_mbps;
	arrival_ns = free_ns(port) + sim->config.fabric.link_ns;
	if (queue_to_serve(port))
		sim_timer_set(sim, timer, free_ns(port));

	if (port->tier == SIM_HOST_UP) {
		sim_host_tx_room(packet->from);
		sim_launch(sim, packet, arrival_ns);
		return;
	}
	/* On the way out, so that the mark is as fresh as it can be. */
	if (queue == &port->queues[SIM_DATA])
		mark_ecn(sim, packet, queue->bytes);
	sim_timer_set(sim, &packet->arrival, arrival_ns);
}

void sim_port_enqueue(struct sim *sim, struct sim_port *port,
		      struct sim_packet *packet)
{
	sim_queue_push(&port->queues[sim_class_of(sim, &packet->route)], packet,
		       wire_bytes(sim, packet));
	/* A NIC waits for the step to end, since the hook may call into SES. */
	if (port->timer.slot)
		return;
	if (port->tier == SIM_HOST_UP)
		sim_timer_set(sim, &port->timer, free_ns(port));
	else
		serve(sim, &port->timer);
}

static bool has_room(const struct sim *sim, const struct sim_port *port,
		     const struct sim_packet *packet)
{
	enum sim_class kind = sim_class_of(sim, &packet->route);
	uint64_t limit = sim->config.fabric.queue_bytes;

	if (kind == SIM_CONTROL)
		limit *= 2;
	return port->queues[kind].bytes + wire_bytes(sim, packet) <= limit;
}

/*
 * Half the time the packet at the tail of a full queue suffers in place of the
 * newcomer. Otherwise senders that are in step would lock each other out.
 */
static struct sim_packet *pick_victim(struct sim *sim, struct sim_port *port,
				      struct sim_packet *packet)
{
	struct sim_queue *queue = &port->queues[SIM_DATA];
	struct sim_packet *tail =
		list_last(&queue->packets, struct sim_packet, queued);

	if (!tail || tail->len < packet->len || uet_rng_below(&sim->chance, 2))
		return packet;
	sim_queue_take(queue, tail, wire_bytes(sim, tail));
	sim_port_enqueue(sim, port, packet);
	return tail;
}

static void switch_packet(struct sim *sim, struct sim_port *port,
			  struct sim_packet *packet)
{
	if (has_room(sim, port, packet)) {
		sim_port_enqueue(sim, port, packet);
		return;
	}
	if (sim_class_of(sim, &packet->route) == SIM_DATA) {
		packet = pick_victim(sim, port, packet);
		if (sim->config.fabric.trimming) {
			sim_trace(sim, packet, "trimmed");
			sim_packet_trim(sim, packet,
					port->tier == SIM_TOR_DOWN);
			sim->stats.trimmed++;
			if (has_room(sim, port, packet)) {
				sim_port_enqueue(sim, port, packet);
				return;
			}
		}
	}
	sim_drop(sim, packet, &sim->stats.queue_drops, "overflow");
}

/* One of @ways uplinks, by addresses and ports; @salt names the switch. */
static uint32_t ecmp(const struct sim *sim, const struct sim_packet *packet,
		     uint32_t salt, uint32_t ways)
{
	struct uet_rng hash = { sim->config.seed ^ (uint64_t)salt << 32 };

	hash.state = uet_rng_next(&hash) ^ packet->from->index ^
		     (uint64_t)packet->to << 16 ^
		     (uint64_t)packet->route.sport << 32 ^
		     (uint64_t)packet->route.dport << 48;
	return uet_rng_below(&hash, ways);
}

/* The port by which the switch at the far end of packet->port sends it on. */
static struct sim_port *route(struct sim *sim, const struct sim_packet *packet)
{
	uint32_t half = sim->config.fabric.radix / 2;
	uint32_t per_pod = half * half;
	uint32_t at = packet->port->index, to = packet->to;
	uint32_t first;

	if (!half)
		return sim_port(sim, SIM_TOR_DOWN, to);

	switch (packet->port->tier) {
	case SIM_HOST_UP:
		if (at / half == to / half)
			break;
		first = at - at % half;
		return sim_port(sim, SIM_TOR_UP,
				first + ecmp(sim, packet, 2 * first, half));
	case SIM_TOR_UP:
		if (at / per_pod == to / per_pod)
			return sim_port(sim, SIM_AGG_DOWN,
					to - to % half + at % half);
		first = at - at % per_pod + at % half * half;
		return sim_port(sim, SIM_AGG_UP,
				first + ecmp(sim, packet, 2 * first + 1, half));
	case SIM_AGG_UP:
		return sim_port(sim, SIM_CORE_DOWN,
				to - to % per_pod + at % per_pod);
	case SIM_CORE_DOWN:
		return sim_port(sim, SIM_AGG_DOWN,
				to - to % half + at % per_pod / half);
	default:
		break;
	}
	return sim_port(sim, SIM_TOR_DOWN, to);
}

void sim_packet_arrive(struct sim *sim, struct sim_timer *timer)
{
	struct sim_packet *packet =
		container_of(timer, struct sim_packet, arrival);

	if (packet->port && packet->port->dead)
		sim_drop(sim, packet, &sim->stats.fault_drops, "dead");
	else if (!packet->port || packet->port->tier == SIM_TOR_DOWN)
		sim_host_receive(&sim->hosts[packet->to], packet);
	else
		switch_packet(sim, route(sim, packet), packet);
}

void sim_fabric_init(struct sim *sim)
{
	uint32_t radix = sim->config.fabric.radix;
	uint32_t count = radix ? radix * radix * radix / 4 : sim->config.hosts;

	if (radix % 2 || sim->config.hosts > count)
		sim_fail(sim, "no fat tree of radix %u has %u hosts", radix,
			 sim->config.hosts);

	sim->ports_per_tier = count;
	sim->ports = sim_alloc(sim, sizeof(*sim->ports) * SIM_TIERS * count);
	for (uint32_t i = 0; i < SIM_TIERS * count; i++) {
		struct sim_port *port = &sim->ports[i];

		port->rate_mbps = sim->config.fabric.rate_mbps;
		port->tier = i / count;
		port->index = i % count;
		port->timer.fire = serve;
		list_init(&port->queues[SIM_CONTROL].packets);
		list_init(&port->queues[SIM_DATA].packets);
	}
}

void sim_fabric_destroy(struct sim *sim)
{
	for (uint32_t i = 0; i < SIM_TIERS * sim->ports_per_tier; i++) {
		sim_queue_purge(&sim->ports[i].queues[SIM_CONTROL]);
		sim_queue_purge(&sim->ports[i].queues[SIM_DATA]);
	}
}
