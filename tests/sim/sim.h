/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A discrete-event simulator of hosts that run the shipped SES, PDS and
 * congestion control, and of the network between them.
 *
 * A packet goes: its host's NIC, the hook, the faults, the switches, the
 * receive buffer of the host that has its destination address, a step of that
 * host. A packet for an address that nobody has ends after the hook, so a test
 * can play a peer itself. Multicast skips the switches and reaches every host.
 *
 * All chance comes from the seed, so one seed repeats a run exactly. Misuse, or
 * a lack of memory, ends the process with a message. With UET_SIM_TRACE set in
 * the environment, every packet's fate is printed on stderr.
 *
 * sim/verbs.h makes queues and QPs on the hosts.
 */
#ifndef UET_SIM_SIM_H
#define UET_SIM_SIM_H

#include "ses/ses.h"
#include "wire/pds_hdr.h"

/* The clock starts here, because a real one never reads 0. */
#define SIM_START_NS NSEC_PER_SEC

/* Room for the largest UDP payload. */
#define SIM_MAX_PACKET 8320

struct sim;

/* Set-up */

struct sim_fabric_config {
	/*
	 * 0 puts all hosts on one switch. Otherwise the switches, of this many
	 * ports, form a three-tier fat tree for up to radix^3 / 4 hosts.
	 */
	uint32_t radix;
	uint32_t rate_mbps;
	uint64_t link_ns;
	/* For data, at each switch port. Control has twice as much. */
	uint32_t queue_bytes;
	/* The chance of a mark rises from 0 to 1 between these. 0: no ECN. */
	uint32_t ecn_min_bytes;
	uint32_t ecn_max_bytes;
	/* A full queue trims, with the DSCPs in host.ses.pds; or it drops. */
	bool trimming;
};

struct sim_host_config {
	struct uet_ses_config ses; /* the simulator fills in the output */
	/* The NIC refuses a packet of the data class while so many wait. */
	uint32_t tx_ring;
	/*
	 * Counts a packet as its length plus UET_RX_PACKET_COST; 0 is endless.
	 * What senders are told is ses.pds.rx_capacity.
	 */
	uint32_t rx_buffer;
	uint32_t rx_batch;     /* the most packets that one step takes */
	uint64_t wake_ns;      /* from an arrival to an idle host's step */
	uint64_t rx_packet_ns; /* for each packet taken, before the next step */
};

struct sim_config {
	uint64_t seed;
	uint32_t hosts;
	bool ipv6;
	struct sim_fabric_config fabric;
	struct sim_host_config host;
};

/*
 * NICs that take no time to think, on 100 Gb/s links of 1 us, with 256 paths, a
 * class for control, ECN from 0.2 to 0.8 BDP, and trimming at 1 BDP.
 */
struct sim_config sim_config_hardware(uint32_t hosts, uint32_t radix);

/*
 * Processes with UDP sockets, on one switch: PDS's defaults, 25 Gb/s, bursts, a
 * finite receive buffer, no ECN, no trimming and no class for control.
 */
struct sim_config sim_config_software(uint32_t hosts);

/* Time */

/* Zero it, set @fire, and embed it in whatever @fire needs. */
struct sim_timer {
	void (*fire)(struct sim *sim, struct sim_timer *timer);

	/* Private. */
	uint32_t slot; /* 0 while it is not set */
	struct list node;
};

/* Replaces any earlier setting. Timers that are due together fire in order. */
void sim_timer_set(struct sim *sim, struct sim_timer *timer, uint64_t when_ns);
void sim_timer_cancel(struct sim *sim, struct sim_timer *timer);

/* Runs the next event, unless there is none up to the time @limit_ns. */
bool sim_step(struct sim *sim, uint64_t limit_ns);
void sim_run_for(struct sim *sim, uint64_t duration_ns);
/*
 * Runs until no packet is under way and no timer is set, anywhere. Returns
 * false if that takes more than @timeout_ns.
 */
bool sim_settle(struct sim *sim, uint64_t timeout_ns);

/* Packets */

struct sim_packet {
	struct uet_route route;
	struct sim_host *from; /* NULL if a test made it */
	uint32_t len;

	/* Private. */
	uint32_t to;
	bool starts_burst;
	/* The last that it left; NULL: straight to @to. */
	struct sim_port *port;
	struct sim_timer arrival;
	struct list queued;

	uint8_t data[]; /* the UDP payload */
};

/* The caller owns the result. With no @data, the bytes are left to it. */
struct sim_packet *sim_packet_new(const struct uet_route *route,
				  const void *data, uint32_t len);
struct sim_packet *sim_packet_clone(const struct sim_packet *packet);
void sim_packet_free(struct sim_packet *packet);
/* Rewrites the last four bytes as the CRC, if the hosts use one. */
void sim_packet_seal(const struct sim *sim, struct sim_packet *packet);
/* Does what a switch with a full queue would. */
void sim_packet_trim(const struct sim *sim, struct sim_packet *packet,
		     bool last_hop);

/*
 * Takes @packet over. After @delay_ns it is in its destination's receive
 * buffer, having met no hook, fault or switch.
 */
void sim_inject(struct sim *sim, struct sim_packet *packet, uint64_t delay_ns);

enum sim_verdict {
	SIM_PASS,
	SIM_DROP,
	SIM_HOLD, /* the hook now owns it: to inject later, or to free */
};

/* Faults. Chances are from 0 to 1, for each packet as it leaves its NIC. */

struct sim_faults {
	double loss;
	/* For each burst: a run of packets that one step sent by one route. */
	double burst_loss;
	double corruption;  /* one bit flips */
	double duplication; /* the copy is late by up to reorder_ns */
	double reordering;  /* late by up to reorder_ns */
	double long_delay;  /* late by up to long_delay_ns */
	uint64_t reorder_ns;
	uint64_t long_delay_ns;
	/* Bit n loses all that is sent on path n, n + 64, and so on. */
	uint64_t dead_paths;
};

/* Loses all that @from sends to @to from now on, or stops doing so. */
void sim_partition(struct sim_host *from, const struct sim_host *to, bool cut);

/* Links */

/*
 * Each tier has one port a host. With half = radix / 2, port rack * half + j of
 * SIM_TOR_UP and of SIM_AGG_DOWN joins a rack to switch j of its pod; port
 * pod * half^2 + c of SIM_AGG_UP and SIM_CORE_DOWN joins a pod to core switch
 * c.
 */
enum sim_tier {
	SIM_HOST_UP,  /* a host's NIC */
	SIM_TOR_DOWN, /* the last hop to a host */
	SIM_TOR_UP,
	SIM_AGG_DOWN,
	SIM_AGG_UP,
	SIM_CORE_DOWN,
	SIM_TIERS,
};

enum sim_class {
	SIM_CONTROL, /* always goes first */
	SIM_DATA,
	SIM_CLASSES,
};

struct sim_queue {
	struct list packets;
	uint32_t count;
	uint32_t bytes; /* as on the wire */
};

/* One direction of a link. A test may change the first group at any time. */
struct sim_port {
	uint32_t rate_mbps;
	bool dead; /* loses everything, and routing does not notice */

	struct sim_queue queues[SIM_CLASSES];
	uint64_t sent_packets;

	/* Private. */
	enum sim_tier tier;
	uint32_t index;
	uint64_t free_ps;
	struct sim_timer timer;
};

struct sim_port *sim_port(struct sim *sim, enum sim_tier tier, uint32_t index);

/* Hosts */

struct sim_host {
	/* The test's own. Of config, ses counts only at the next restart. */
	struct sim_host_config config;
	/* Called after each step that published CQEs. It may poll and post. */
	void (*on_completion)(struct sim_host *host);
	void *user;

	struct sim *sim;
	uint32_t index;
	struct uet_ip ip;
	uint16_t pid;
	struct uet_ses *ses; /* NULL while it is dead */
	struct list qps;     /* of struct sim_qp, in this life */

	/* Private. */
	struct sim_timer step;
	uint64_t step_ns;
	uint64_t busy_until_ns;
	struct sim_queue rx;
	struct sim_packet *reserved;
	struct uet_route burst_route;
	uint32_t burst_packets;
	bool burst_lost;
	bool tx_blocked;
	uint32_t futile_steps;
	bool *cut_off; /* by host, if it has ever been partitioned */
};

/*
 * Begins a step, for a test that makes its own calls of ses.h. The rest of the
 * step follows when the simulator next runs, or when a stall ends.
 */
struct uet_ses *sim_host_enter(struct sim_host *host);

/* It takes no step for so long. Its NIC goes on sending and receiving. */
void sim_host_stall(struct sim_host *host, uint64_t duration_ns);

/*
 * The process dies without a word. Its objects stay readable until the
 * simulator is destroyed, but must be passed to no function but sim_poll().
 */
void sim_host_kill(struct sim_host *host);
/* Kills it if need be, and starts another with the same address and pid. */
void sim_host_restart(struct sim_host *host);

/* Of this life. */
const struct uet_counters *sim_host_counters(const struct sim_host *host);

/* The simulator */

struct sim_stats {
	uint64_t sent; /* by all NICs */
	uint64_t marked;
	uint64_t trimmed;
	uint64_t queue_drops;
	uint64_t rx_buffer_drops;
	uint64_t fault_drops; /* with partitions and dead ports */
	/* Of each packet's time, length and headers: equal for equal runs. */
	uint64_t digest;
};

struct sim {
	/* The test's own, to change at any time. */
	struct sim_faults faults;
	/*
	 * Sees each packet that leaves a NIC. May alter it, but not lengthen
	 * it.
	 */
	enum sim_verdict (*hook)(struct sim *sim, struct sim_packet *packet);
	void *user;
	struct uet_rng rng; /* seeded, and never drawn on by the simulator */

	struct sim_config config;
	uint64_t now_ns;
	struct sim_host *hosts;
	struct sim_stats stats;

	/* Private. */
	struct uet_rng chance;
	struct sim_calendar *calendar;
	struct sim_port *ports;
	uint32_t ports_per_tier;
	struct list blocks;
	bool trace;
};

struct sim *sim_create(const struct sim_config *config);
/* Frees all but the packets that a test owns. Its timers must still exist. */
void sim_destroy(struct sim *sim);

/* Zeroed memory that sim_destroy() frees, if sim_free() has not. */
void *sim_alloc(struct sim *sim, size_t size);
void sim_free(void *memory);

/* Prints the seed, the time and the message, and aborts. */
_Noreturn void sim_fail(const struct sim *sim, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
