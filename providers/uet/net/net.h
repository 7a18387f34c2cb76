/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * As much of an IP host as UDP needs on a NIC that the kernel does not drive.
 * It makes no system call and reads no clock: frames and time are arguments.
 */
#ifndef UET_NET_NET_H
#define UET_NET_NET_H

#include "net/frame.h"
#include "net/neigh.h"

#define UET_NET_MIN_MTU 1280 /* IPv6's */
#define UET_NET_MAX_MTU 9000
#define UET_NET_MAX_FRAME (UET_ETH_HDR_LEN + UET_VLAN_TAG_LEN + UET_NET_MAX_MTU)
#define UET_NET_MAX_GROUPS 64
#define UET_NET_MAX_WAITING 64 /* packets whose next hop is being resolved */

enum uet_net_family {
	UET_NET_IPV4,
	UET_NET_IPV6,
	UET_NET_FAMILIES
};

static inline enum uet_net_family uet_net_family(const struct uet_ip *ip)
{
	return uet_ip_is_v4(ip) ? UET_NET_IPV4 : UET_NET_IPV6;
}

struct uet_net_subnet {
	bool present;
	bool has_gateway;
	uint8_t prefix_len; /* of all 128 bits, for IPv4 too */
	struct uet_ip addr;
	struct uet_ip gateway;
};

/* Whether @ip is reached without a gateway. */
bool uet_net_on_link(const struct uet_net_subnet *subnet,
		     const struct uet_ip *ip);

struct uet_net_config {
	struct uet_mac mac;
	uint16_t vlan; /* 0 if none */
	uint32_t mtu;
	struct uet_net_subnet subnets[UET_NET_FAMILIES];
};

/* Where frames go. */
struct uet_net_port {
	/* Room for a frame of the MTU, the same until commit(); or NULL. */
	uint8_t *(*reserve)(struct uet_net_port *port);
	void (*commit)(struct uet_net_port *port, uint32_t len);
};

enum uet_net_fate {
	UET_NET_SEND,
	UET_NET_WAIT,
	UET_NET_DROP
};

struct uet_net_waiting {
	struct uet_ip next_hop;
	uint32_t len;
	uint8_t frame[UET_NET_MAX_FRAME];
};

struct uet_net {
	struct uet_net_config config;
	struct uet_net_port *port;
	uint64_t *tx_dropped;

	/* The packet between uet_net_reserve() and uet_net_commit(). */
	struct {
		enum uet_net_fate fate;
		uint8_t *frame;
		uint8_t *ipv6; /* its IPv6 header, if it has one */
		uint32_t len;
	} tx;

	/*
	 * Every element of @room: those that wait, oldest first, and then the
	 * free ones, of which there is always one.
	 */
	struct uet_net_waiting *waiting[UET_NET_MAX_WAITING + 1];
	unsigned int num_waiting;
	bool backlog; /* some of them wait only for room in the port */

	struct uet_ip groups[UET_NET_MAX_GROUPS];
	unsigned int num_groups;

	struct uet_neigh_table neighbours;
	struct uet_net_waiting room[UET_NET_MAX_WAITING + 1];
};

/*
 * *@tx_dropped counts committed packets that were not sent. A random @seed
 * keeps header caches that an earlier stack filled from looking valid.
 */
void uet_net_init(struct uet_net *net, const struct uet_net_config *config,
		  struct uet_net_port *port, uint64_t *tx_dropped,
		  uint32_t seed);

/* Tells the neighbours, and the switches, where our addresses now are. */
void uet_net_announce(struct uet_net *net);

/* Fails, with ENOSPC, only to join more than UET_NET_MAX_GROUPS. */
int uet_net_set_multicast(struct uet_net *net, const struct uet_ip *group,
			  bool member);

/*
 * Returns room for a UDP payload of @len bytes, at most UET_NET_MAX_MTU, or
 * NULL if the port is full. A packet that has no route or exceeds the MTU gets
 * room too, and is dropped. Any call but uet_net_commit() takes the room back.
 */
uint8_t *uet_net_reserve(struct uet_net *net, const struct uet_route *route,
			 struct uet_header_cache *cache, uint32_t len);
void uet_net_commit(struct uet_net *net);

enum uet_net_verdict {
	UET_NET_DATAGRAM, /* UDP for us: *@frame has its route and payload */
	UET_NET_CONSUMED, /* ARP, NDP or a ping */
	UET_NET_IGNORED,  /* malformed, or not for us */
};

enum uet_net_verdict uet_net_receive(struct uet_net *net, const uint8_t *data,
				     uint32_t len, uint64_t now_ns,
				     struct uet_frame *frame);

/*
 * Runs the timers and sends the backlog. Cheap when there is nothing to do.
 * Call it at the deadline, and while there is a backlog.
 */
void uet_net_poll(struct uet_net *net, uint64_t now_ns);

static inline uint64_t uet_net_deadline(const struct uet_net *net)
{
	return net->neighbours.due_ns;
}

#endif
