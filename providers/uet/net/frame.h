/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Builds and parses Ethernet, VLAN, IP and UDP headers. Keeps no state. */
#ifndef UET_NET_FRAME_H
#define UET_NET_FRAME_H

#include "wire/addr.h"

#define UET_MAC_LEN 6
#define UET_ETH_HDR_LEN 14
#define UET_VLAN_TAG_LEN 4
#define UET_ETH_MIN_FRAME 60
#define UET_IP4_HDR_LEN 20
#define UET_IP6_HDR_LEN 40

enum uet_ethertype {
	UET_ETHERTYPE_IPV4 = 0x0800,
	UET_ETHERTYPE_ARP = 0x0806,
	UET_ETHERTYPE_VLAN = 0x8100,
	UET_ETHERTYPE_IPV6 = 0x86dd,
};

struct uet_mac {
	uint8_t bytes[UET_MAC_LEN];
};

#define UET_MAC_BROADCAST \
	((struct uet_mac){ { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } })

static inline bool uet_mac_equal(const struct uet_mac *a,
				 const struct uet_mac *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/* Multicast or broadcast. */
static inline bool uet_mac_is_group(const struct uet_mac *mac)
{
	return mac->bytes[0] & 1;
}

struct uet_mac uet_mac_of_group(const struct uet_ip *group);

/* 0.0.0.0 or :: */
bool uet_ip_is_unspecified(const struct uet_ip *ip);

/* A frame's headers, down to IP. */
struct uet_frame {
	struct uet_mac dst;
	struct uet_mac src;
	uint16_t vlan; /* 0 if none */
	uint16_t ethertype;
	/* For anything but IP, only the priority has a meaning. */
	struct uet_route route;
	uint8_t protocol;
	/* What follows the last header parsed. */
	const uint8_t *payload;
	uint32_t len;
};

/*
 * Parses Ethernet, and IP if that comes next. Refuses what is malformed, and
 * IPv4 fragments. An IPv6 extension header shows as the protocol.
 */
bool uet_frame_parse(struct uet_frame *frame, const uint8_t *data,
		     uint32_t len);

/* Goes on through the UDP header of a parsed frame, and fills in the ports. */
bool uet_frame_parse_udp(struct uet_frame *frame);

/* The builders return the length of what they wrote. */
uint32_t uet_eth_build(uint8_t *eth, const struct uet_mac *dst,
		       const struct uet_mac *src, uint16_t vlan,
		       uint16_t priority, uint16_t ethertype);

/* Writes what stays the same from packet to packet; uet_ip_patch() the rest. */
uint32_t uet_ip_build(uint8_t *ip, const struct uet_route *route,
		      uint8_t protocol);
void uet_ip_patch(uint8_t *ip, uint8_t tos, uint32_t payload_len);

/* Leaves the checksum zero, which is how UET sends it on IPv4. */
void uet_udp_build(uint8_t *udp, const struct uet_route *route,
		   uint32_t payload_len);

/* Sets the checksum of the whole UDP datagram behind an IPv6 header. */
void uet_udp_seal_v6(uint8_t *ip);

#endif
