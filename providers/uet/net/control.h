/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The protocols that the stack speaks for itself. What they send is lost if the
 * port is full; whoever needs it asks again.
 *
 * The receive functions return whether the packet was sound, and of use.
 */
#ifndef UET_NET_CONTROL_H
#define UET_NET_CONTROL_H

#include "net/net.h"

/* Asking for our own address announces it. */
void uet_arp_request(struct uet_net *net, const struct uet_ip *target);
bool uet_arp_receive(struct uet_net *net, const struct uet_frame *frame,
		     uint64_t now_ns);

void uet_ndp_solicit(struct uet_net *net, const struct uet_ip *target);
void uet_ndp_announce(struct uet_net *net);

/* For ICMP and ICMPv6, whatever the destination address. */
bool uet_icmp_receive(struct uet_net *net, const struct uet_frame *frame,
		      uint64_t now_ns);

/* Commits the port's reserved @frame, padded to Ethernet's minimum. */
static inline void uet_net_send(struct uet_net *net, uint8_t *frame,
				uint32_t len)
{
	if (len < UET_ETH_MIN_FRAME) {
		memset(frame + len, 0, UET_ETH_MIN_FRAME - len);
		len = UET_ETH_MIN_FRAME;
	}
	net->port->commit(net->port, len);
}

/* Writes the headers down to IP, but for what uet_ip_patch() adds. */
static inline uint32_t uet_net_build_ip(const struct uet_net *net,
					uint8_t *frame,
					const struct uet_mac *dst,
					const struct uet_route *route,
					uint8_t protocol)
{
	uint32_t len = uet_eth_build(
		frame, dst, &net->config.mac, net->config.vlan, route->priority,
		uet_ip_is_v4(&route->dst) ? UET_ETHERTYPE_IPV4 :
					    UET_ETHERTYPE_IPV6);

	return len + uet_ip_build(frame + len, route, protocol);
}

static inline uint32_t uet_net_ip_header_len(const struct uet_ip *ip)
{
	return uet_ip_is_v4(ip) ? UET_IP4_HDR_LEN : UET_IP6_HDR_LEN;
}

static inline bool uet_net_is_local(const struct uet_net *net,
				    const struct uet_ip *ip)
{
	const struct uet_net_subnet *subnet =
		&net->config.subnets[uet_net_family(ip)];

	return subnet->present && uet_ip_equal(ip, &subnet->addr);
}

#endif
