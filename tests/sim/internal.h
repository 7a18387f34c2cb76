/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the simulator's parts ask of each other. */
#ifndef UET_SIM_INTERNAL_H
#define UET_SIM_INTERNAL_H

#include "sim/sim.h"

#define SIM_NO_HOST UINT32_MAX

/* Aborts if @memory is NULL. */
void *sim_need(void *memory);

void sim_events_init(struct sim *sim);
/* Frees the packets that are on their way, too. */
void sim_events_destroy(struct sim *sim);

/* What a UDP payload takes of a link, with preamble and gap. */
uint32_t sim_wire_bytes(bool ipv6, uint32_t len);
void sim_queue_push(struct sim_queue *queue, struct sim_packet *packet,
		    uint32_t bytes);
/* Returns @packet. @bytes is what was pushed with it. */
struct sim_packet *sim_queue_take(struct sim_queue *queue,
				  struct sim_packet *packet, uint32_t bytes);
void sim_queue_purge(struct sim_queue *queue);
void sim_trace(const struct sim *sim, const struct sim_packet *packet,
	       const char *fate);
/* Frees @packet, and adds it to @counter. */
void sim_drop(struct sim *sim, struct sim_packet *packet, uint64_t *counter,
	      const char *why);

void sim_fabric_init(struct sim *sim);
void sim_fabric_destroy(struct sim *sim);
enum sim_class sim_class_of(const struct sim *sim,
			    const struct uet_route *route);
void sim_port_enqueue(struct sim *sim, struct sim_port *port,
		      struct sim_packet *packet);
/* The timer of a packet that is on a wire. */
void sim_packet_arrive(struct sim *sim, struct sim_timer *timer);

/* Takes a packet off its NIC; unless it meets a fault, it lands at @when_ns. */
void sim_launch(struct sim *sim, struct sim_packet *packet, uint64_t when_ns);

void sim_host_init(struct sim *sim, uint32_t index);
/* The index of the host that has @ip, or SIM_NO_HOST. */
uint32_t sim_host_index(const struct sim *sim, const struct uet_ip *ip);
void sim_host_receive(struct sim_host *host, struct sim_packet *packet);
void sim_host_tx_room(struct sim_host *host);

#endif
