// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A host: the driver of one SES, in place of the engine and a link. */
#include "pds/pds.h"
#include "sim/internal.h"
#include "util/bytes.h"

/* So many steps in a row that do nothing, yet leave another due, are a spin. */
#define MAX_FUTILE_STEPS 1000

/* Hosts count up from 10.0.0.1 or fd00::a00:1. */
#define FIRST_ADDRESS 0x0a000001

static struct uet_ip host_ip(const struct sim *sim, uint32_t index)
{
	struct uet_ip ip = { .bytes = { 0xfd } };

	put_be32(ip.bytes + UET_IPV4_OFFSET, FIRST_ADDRESS + index);
	return sim->config.ipv6 ? ip :
				  uet_ip_from_v4(ip.bytes + UET_IPV4_OFFSET);
}

uint32_t sim_host_index(const struct sim *sim, const struct uet_ip *ip)
{
	uint32_t index = get_be32(ip->bytes + UET_IPV4_OFFSET) - FIRST_ADDRESS;

	if (index < sim->config.hosts &&
	    uet_ip_equal(ip, &sim->hosts[index].ip))
		return index;
	return SIM_NO_HOST;
}

/* Has the host take a step at @when_ns, or as soon after as it can. */
static void wake(struct sim_host *host, uint64_t when_ns)
{
	when_ns = max_u64(when_ns, host->busy_until_ns);
	if (when_ns == UET_NEVER ||
	    (host->step.slot && host->step_ns <= when_ns))
		return;
	host->step_ns = when_ns;
	sim_timer_set(host->sim, &host->step, when_ns);
}

static struct sim_port *nic(const struct sim_host *host)
{
	return sim_port(host->sim, SIM_HOST_UP, host->index);
}

static uint8_t *tx_reserve(void *context, const struct uet_route *route,
			   struct uet_header_cache *cache, uint32_t len)
{
	struct sim_host *host = context;

	if (len > SIM_MAX_PACKET)
		sim_fail(host->sim, "host %u sends %u bytes", host->index, len);
	sim_packet_free(host->reserved);
	host->reserved = NULL;
	if (sim_class_of(host->sim, route) == SIM_DATA &&
	    nic(host)->queues[SIM_DATA].count >= host->config.tx_ring) {
		host->tx_blocked = true;
		return NULL;
	}
	host->reserved = sim_packet_new(route, NULL, len);
	return host->reserved->data;
}

static void tx_commit(void *context)
{
	struct sim_host *host = context;
	struct sim_packet *packet = host->reserved;

	if (!packet)
		sim_fail(host->sim, "host %u commits no packet", host->index);
	host->reserved = NULL;
	host->futile_steps = 0;

	packet->from = host;
	packet->starts_burst =
		!host->burst_packets ||
		!uet_route_equal(&packet->route, &host->burst_route);
	if (packet->starts_burst) {
		host->burst_route = packet->route;
		host->burst_packets = host->config.ses.pds.cc.burst_packets;
	}
	host->burst_packets--;
	sim_port_enqueue(host->sim, nic(host), packet);
}

/* As a driver would, this lets the ring half empty before it refills it. */
void sim_host_tx_room(struct sim_host *host)
{
	if (host->tx_blocked && nic(host)->queues[SIM_DATA].count <=
					DIV_ROUND_UP(host->config.tx_ring, 2))
		wake(host, host->sim->now_ns);
}

static uint32_t rx_cost(const struct sim_packet *packet)
{
	return packet->len + UET_RX_PACKET_COST;
}

void sim_host_receive(struct sim_host *host, struct sim_packet *packet)
{
	struct sim *sim = host->sim;
	uint32_t room = host->config.rx_buffer;

	if (!host->ses) {
		sim_drop(sim, packet, &sim->stats.fault_drops, "no host");
	} else if (room && host->rx.bytes + rx_cost(packet) > room) {
		sim_drop(sim, packet, &sim->stats.rx_buffer_drops, "rx full");
	} else {
		sim_queue_push(&host->rx, packet, rx_cost(packet));
		wake(host, sim->now_ns + host->config.wake_ns);
	}
}

static void receive_batch(struct sim_host *host)
{
	uint32_t count = min_u32(host->rx.count, host->config.rx_batch);

	for (uint32_t i = 0; i < count; i++) {
		struct sim_packet *packet = container_of(
			host->rx.packets.next, struct sim_packet, queued);

		sim_queue_take(&host->rx, packet, rx_cost(packet));
		sim_trace(host->sim, packet, "received");
		uet_ses_receive(host->ses, &packet->route, packet->data,
				packet->len);
		sim_packet_free(packet);
		host->futile_steps = 0;
	}
	host->busy_until_ns =
		host->sim->now_ns + count * host->config.rx_packet_ns;
}

static void plan_next_step(struct sim_host *host)
{
	uint64_t deadline_ns = uet_ses_deadline(host->ses);
	uint64_t now_ns = host->sim->now_ns;

	if (host->rx.count)
		wake(host, now_ns);
	if (deadline_ns > now_ns) {
		host->futile_steps = 0;
		wake(host, deadline_ns);
	} else if (!host->tx_blocked) {
		if (++host->futile_steps > MAX_FUTILE_STEPS)
			sim_fail(host->sim, "host %u spins on a past deadline",
				 host->index);
		wake(host, now_ns);
	}
}

static void step(struct sim *sim, struct sim_timer *timer)
{
	struct sim_host *host = container_of(timer, struct sim_host, step);
	uint32_t completions;

	if (sim->now_ns < host->busy_until_ns) {
		wake(host, sim->now_ns);
		return;
	}
	host->tx_blocked = false;
	host->burst_packets = 0;
	uet_ses_begin(host->ses, sim->now_ns);
	receive_batch(host);
	uet_ses_transmit(host->ses);
	completions = uet_ses_publish(host->ses);
	plan_next_step(host);
	if (completions && host->on_completion)
		host->on_completion(host);
}

struct uet_ses *sim_host_enter(struct sim_host *host)
{
	if (!host->ses)
		sim_fail(host->sim, "host %u is dead", host->index);
	uet_ses_begin(host->ses, host->sim->now_ns);
	wake(host, host->sim->now_ns);
	return host->ses;
}

void sim_host_stall(struct sim_host *host, uint64_t duration_ns)
{
	host->busy_until_ns =
		max_u64(host->busy_until_ns, host->sim->now_ns + duration_ns);
}

void sim_host_kill(struct sim_host *host)
{
	if (!host->ses)
		return;
	uet_ses_destroy(host->ses);
	host->ses = NULL;
	list_init(&host->qps);
	sim_timer_cancel(host->sim, &host->step);
	sim_queue_purge(&host->rx);
	sim_packet_free(host->reserved);
	host->reserved = NULL;
	host->tx_blocked = false;
	host->busy_until_ns = 0;
}

void sim_host_restart(struct sim_host *host)
{
	struct sim *sim = host->sim;

	sim_host_kill(host);
	host->config.ses.pds.output = (struct uet_pds_output){
		.context = host,
		.reserve = tx_reserve,
		.commit = tx_commit,
	};
	host->ses = sim_need(
		uet_ses_create(&host->config.ses, uet_rng_next(&sim->chance)));
	if (uet_ses_add_pid(sim_host_enter(host), host->pid))
		sim_fail(sim, "host %u cannot take its pid", host->index);
}

void sim_host_init(struct sim *sim, uint32_t index)
{
	struct sim_host *host = &sim->hosts[index];

	host->config = sim->config.host;
	host->sim = sim;
	host->index = index;
	host->ip = host_ip(sim, index);
	host->pid =
		uet_rng_below(&sim->chance, host->config.ses.pds.ports.pids);
	host->step.fire = step;
	list_init(&host->qps);
	list_init(&host->rx.packets);
	sim_host_restart(host);
}

const struct uet_counters *sim_host_counters(const struct sim_host *host)
{
	return uet_pds_counters(uet_ses_pds(host->ses));
}
