// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What can befall a packet between its NIC and the first switch. */
#include "sim/internal.h"

/* Enough for the PDS and SES headers. */
#define DIGEST_BYTES 56

static bool happens(struct sim *sim, double chance)
{
	return chance > 0 &&
	       (double)(uet_rng_next(&sim->chance) >> 11) * 0x1p-53 < chance;
}

static uint64_t up_to(struct sim *sim, uint64_t limit)
{
	return uet_rng_next(&sim->chance) % (limit + 1);
}

static void digest(struct sim *sim, const struct sim_packet *packet)
{
	uint64_t words[2 + DIGEST_BYTES / sizeof(uint64_t)] = {
		sim->now_ns,
		(uint64_t)packet->route.sport << 32 | packet->len,
	};

	memcpy(&words[2], packet->data, min_u32(packet->len, DIGEST_BYTES));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		struct uet_rng hash = { sim->stats.digest ^ words[i] };

		sim->stats.digest = uet_rng_next(&hash);
	}
}

void sim_partition(struct sim_host *from, const struct sim_host *to, bool cut)
{
	if (!from->cut_off)
		from->cut_off = sim_alloc(from->sim, from->sim->config.hosts);
	from->cut_off[to->index] = cut;
}

static bool is_lost(struct sim *sim, const struct sim_packet *packet)
{
	const struct sim_host *from = packet->from;
	uint16_t path =
		uet_port_path(&from->config.ses.pds.ports, packet->route.sport);

	return from->burst_lost || sim->faults.dead_paths >> path % 64 & 1 ||
	       (from->cut_off && from->cut_off[packet->to]) ||
	       happens(sim, sim->faults.loss);
}

static void apply_faults(struct sim *sim, struct sim_packet *packet,
			 uint64_t when_ns)
{
	const struct sim_faults *faults = &sim->faults;

	if (is_lost(sim, packet)) {
		sim_drop(sim, packet, &sim->stats.fault_drops, "lost");
		return;
	}
	if (happens(sim, faults->duplication)) {
		sim_trace(sim, packet, "doubled");
		sim_timer_set(sim, &sim_packet_clone(packet)->arrival,
			      when_ns + up_to(sim, faults->reorder_ns));
	}
	if (packet->len && happens(sim, faults->corruption)) {
		uint32_t bit = uet_rng_below(&sim->chance, packet->len * 8);

		sim_trace(sim, packet, "corrupt");
		packet->data[bit / 8] ^= 1 << bit % 8;
	}
	if (happens(sim, faults->reordering))
		when_ns += up_to(sim, faults->reorder_ns);
	if (happens(sim, faults->long_delay))
		when_ns += up_to(sim, faults->long_delay_ns);
	sim_timer_set(sim, &packet->arrival, when_ns);
}

/* Takes @packet over, and calls @send for a copy to each of its addressees. */
static void address(struct sim *sim, struct sim_packet *packet,
		    uint64_t when_ns,
		    void (*send)(struct sim *, struct sim_packet *, uint64_t))
{
	packet->to = sim_host_index(sim, &packet->route.dst);
	if (packet->to != SIM_NO_HOST) {
		send(sim, packet, when_ns);
		return;
	}
	if (uet_ip_is_multicast(&packet->route.dst)) {
		packet->port = NULL;
		for (packet->to = 0; packet->to < sim->config.hosts;
		     packet->to++)
			send(sim, sim_packet_clone(packet), when_ns);
	}
	sim_packet_free(packet);
}

void sim_launch(struct sim *sim, struct sim_packet *packet, uint64_t when_ns)
{
	sim->stats.sent++;
	digest(sim, packet);
	sim_trace(sim, packet, "sent");
	if (packet->starts_burst)
		packet->from->burst_lost = happens(sim, sim->faults.burst_loss);

	switch (sim->hook ? sim->hook(sim, packet) : SIM_PASS) {
	case SIM_PASS:
		address(sim, packet, when_ns, apply_faults);
		break;
	case SIM_DROP:
		sim_drop(sim, packet, &sim->stats.fault_drops, "hooked");
		break;
	case SIM_HOLD:
		break;
	}
}

static void land(struct sim *sim, struct sim_packet *packet, uint64_t when_ns)
{
	sim_timer_set(sim, &packet->arrival, when_ns);
}

void sim_inject(struct sim *sim, struct sim_packet *packet, uint64_t delay_ns)
{
	packet->port = NULL;
	address(sim, packet, sim->now_ns + delay_ns, land);
}
