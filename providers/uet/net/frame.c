// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "net/frame.h"

#include <netinet/in.h>

#include "net/checksum.h"
#include "util/bytes.h"

/* IEEE 802.3 and 802.1Q */
enum {
	ETH_DST = 0,
	ETH_SRC = 6,
	ETH_TYPE = 12,
	ETH_TCI = 14
};
#define TCI_VLAN_MASK 0xfff
#define TCI_PRIORITY_SHIFT 13

/* RFC 791 */
enum {
	IP4_TOS = 1,
	IP4_LEN = 2,
	IP4_ID = 4,
	IP4_FRAGMENT = 6,
	IP4_TTL = 8,
	IP4_PROTOCOL = 9,
	IP4_CHECKSUM = 10,
	IP4_SRC = 12,
	IP4_DST = 16,
};
#define IP4_DONT_FRAGMENT 0x4000
#define IP4_FRAGMENT_MASK 0x3fff /* "more fragments", and the offset */

/* RFC 8200 */
enum {
	IP6_LEN = 4,
	IP6_NEXT = 6,
	IP6_HOPS = 7,
	IP6_SRC = 8,
	IP6_DST = 24
};
#define IP6_VERSION_WORD (UINT32_C(6) << 28)
#define IP6_TOS_SHIFT 20
#define IP6_FLOW_MASK 0xfffff

/* RFC 768 */
enum {
	UDP_SPORT = 0,
	UDP_DPORT = 2,
	UDP_LEN = 4,
	UDP_CHECKSUM = 6
};

static unsigned int ip_version(const uint8_t *ip)
{
	return ip[0] >> 4;
}

/* RFC 1112, 6.4, and RFC 2464, 7 */
struct uet_mac uet_mac_of_group(const struct uet_ip *group)
{
	const uint8_t *low = group->bytes + UET_IPV4_OFFSET;

	if (uet_ip_is_v4(group))
		return (struct uet_mac){ { 0x01, 0x00, 0x5e, low[1] & 0x7f,
					   low[2], low[3] } };
	return (struct uet_mac){ { 0x33, 0x33, low[0], low[1], low[2],
				   low[3] } };
}

bool uet_ip_is_unspecified(const struct uet_ip *ip)
{
	if (uet_ip_is_v4(ip))
		return !get_be32(ip->bytes + UET_IPV4_OFFSET);
	return uet_ip_equal(ip, &(struct uet_ip){ 0 });
}

static bool parse_ipv4(struct uet_frame *frame)
{
	const uint8_t *ip = frame->payload;
	uint32_t header_len, total_len;

	if (frame->len < UET_IP4_HDR_LEN || ip_version(ip) != 4)
		return false;
	header_len = (ip[0] & 0xf) * 4;
	total_len = get_be16(ip + IP4_LEN);
	if (header_len < UET_IP4_HDR_LEN || total_len < header_len ||
	    total_len > frame->len || uet_checksum(ip, header_len) ||
	    get_be16(ip + IP4_FRAGMENT) & IP4_FRAGMENT_MASK)
		return false;

	frame->route.src = uet_ip_from_v4(ip + IP4_SRC);
	frame->route.dst = uet_ip_from_v4(ip + IP4_DST);
	frame->route.tos = ip[IP4_TOS];
	frame->route.hop_limit = ip[IP4_TTL];
	frame->protocol = ip[IP4_PROTOCOL];
	frame->payload += header_len;
	frame->len = total_len - header_len;
	return true;
}

static bool parse_ipv6(struct uet_frame *frame)
{
	struct uet_route *route = &frame->route;
	const uint8_t *ip = frame->payload;
	uint32_t payload_len;

	if (frame->len < UET_IP6_HDR_LEN || ip_version(ip) != 6)
		return false;
	payload_len = get_be16(ip + IP6_LEN);
	if (payload_len > frame->len - UET_IP6_HDR_LEN)
		return false;

	memcpy(&route->src, ip + IP6_SRC, sizeof(route->src));
	memcpy(&route->dst, ip + IP6_DST, sizeof(route->dst));
	route->tos = (uint8_t)(get_be32(ip) >> IP6_TOS_SHIFT);
	route->flow_label = get_be32(ip) & IP6_FLOW_MASK;
	route->hop_limit = ip[IP6_HOPS];
	frame->protocol = ip[IP6_NEXT];
	frame->payload += UET_IP6_HDR_LEN;
	frame->len = payload_len;

	/* A mapped address would pass for an IPv4 one from here on. */
	return !uet_ip_is_v4(&route->src) && !uet_ip_is_v4(&route->dst);
}

bool uet_frame_parse(struct uet_frame *frame, const uint8_t *data, uint32_t len)
{
	uint32_t header_len = UET_ETH_HDR_LEN;

	if (len < header_len)
		return false;
	*frame = (struct uet_frame){ .ethertype = get_be16(data + ETH_TYPE) };
	memcpy(&frame->dst, data + ETH_DST, UET_MAC_LEN);
	memcpy(&frame->src, data + ETH_SRC, UET_MAC_LEN);

	if (frame->ethertype == UET_ETHERTYPE_VLAN) {
		uint16_t tci;

		header_len += UET_VLAN_TAG_LEN;
		if (len < header_len)
			return false;
		tci = get_be16(data + ETH_TCI);
		frame->vlan = tci & TCI_VLAN_MASK;
		frame->route.priority = tci >> TCI_PRIORITY_SHIFT;
		frame->ethertype = get_be16(data + ETH_TYPE + UET_VLAN_TAG_LEN);
	}
	frame->payload = data + header_len;
	frame->len = len - header_len;

	switch (frame->ethertype) {
	case UET_ETHERTYPE_IPV4:
		return parse_ipv4(frame);
	case UET_ETHERTYPE_IPV6:
		return parse_ipv6(frame);
	default:
		return true;
	}
}

bool uet_frame_parse_udp(struct uet_frame *frame)
{
	struct uet_route *route = &frame->route;
	const uint8_t *udp = frame->payload;
	uint32_t len;

	if (frame->len < UET_UDP_HDR_LEN)
		return false;
	len = get_be16(udp + UDP_LEN);
	if (len < UET_UDP_HDR_LEN || len > frame->len)
		return false;

	/*
	 * UET has its own CRC, and sends zero here. But nothing else guards an
	 * IPv6 header, so there a checksum that is present must be right.
	 */
	if (frame->ethertype == UET_ETHERTYPE_IPV6 &&
	    get_be16(udp + UDP_CHECKSUM) &&
	    uet_checksum_v6(&route->src, &route->dst, IPPROTO_UDP, udp, len))
		return false;

	route->sport = get_be16(udp + UDP_SPORT);
	route->dport = get_be16(udp + UDP_DPORT);
	frame->payload += UET_UDP_HDR_LEN;
	frame->len = len - UET_UDP_HDR_LEN;
	return true;
}

uint32_t uet_eth_build(uint8_t *eth, const struct uet_mac *dst,
		       const struct uet_mac *src, uint16_t vlan,
		       uint16_t priority, uint16_t ethertype)
{
	uint32_t tag_len = vlan ? UET_VLAN_TAG_LEN : 0;

	memcpy(eth + ETH_DST, dst, UET_MAC_LEN);
	memcpy(eth + ETH_SRC, src, UET_MAC_LEN);
	if (vlan) {
		put_be16(eth + ETH_TYPE, UET_ETHERTYPE_VLAN);
		put_be16(eth + ETH_TCI,
			 (uint16_t)(priority << TCI_PRIORITY_SHIFT | vlan));
	}
	put_be16(eth + ETH_TYPE + tag_len, ethertype);
	return UET_ETH_HDR_LEN + tag_len;
}

uint32_t uet_ip_build(uint8_t *ip, const struct uet_route *route,
		      uint8_t protocol)
{
	if (uet_ip_is_v4(&route->dst)) {
		ip[0] = 4 << 4 | UET_IP4_HDR_LEN / 4;
		/* What is never fragmented needs no identity: RFC 6864, 4.1. */
		put_be16(ip + IP4_ID, 0);
		put_be16(ip + IP4_FRAGMENT, IP4_DONT_FRAGMENT);
		ip[IP4_TTL] = route->hop_limit;
		ip[IP4_PROTOCOL] = protocol;
		memcpy(ip + IP4_SRC, route->src.bytes + UET_IPV4_OFFSET, 4);
		memcpy(ip + IP4_DST, route->dst.bytes + UET_IPV4_OFFSET, 4);
		return UET_IP4_HDR_LEN;
	}

	put_be32(ip, IP6_VERSION_WORD | (route->flow_label & IP6_FLOW_MASK));
	ip[IP6_NEXT] = protocol;
	ip[IP6_HOPS] = route->hop_limit;
	memcpy(ip + IP6_SRC, &route->src, sizeof(route->src));
	memcpy(ip + IP6_DST, &route->dst, sizeof(route->dst));
	return UET_IP6_HDR_LEN;
}

void uet_ip_patch(uint8_t *ip, uint8_t tos, uint32_t payload_len)
{
	if (ip_version(ip) == 4) {
		ip[IP4_TOS] = tos;
		put_be16(ip + IP4_LEN,
			 (uint16_t)(UET_IP4_HDR_LEN + payload_len));
		put_be16(ip + IP4_CHECKSUM, 0);
		put_be16(ip + IP4_CHECKSUM, uet_checksum(ip, UET_IP4_HDR_LEN));
	} else {
		put_be32(ip, IP6_VERSION_WORD | (uint32_t)tos << IP6_TOS_SHIFT |
				     (get_be32(ip) & IP6_FLOW_MASK));
		put_be16(ip + IP6_LEN, (uint16_t)payload_len);
	}
}

void uet_udp_build(uint8_t *udp, const struct uet_route *route,
		   uint32_t payload_len)
{
	put_be16(udp + UDP_SPORT, route->sport);
	put_be16(udp + UDP_DPORT, route->dport);
	put_be16(udp + UDP_LEN, (uint16_t)(UET_UDP_HDR_LEN + payload_len));
	put_be16(udp + UDP_CHECKSUM, 0);
}

void uet_udp_seal_v6(uint8_t *ip)
{
	uint8_t *udp = ip + UET_IP6_HDR_LEN;
	uint16_t sum =
		uet_checksum_v6((const struct uet_ip *)(ip + IP6_SRC),
				(const struct uet_ip *)(ip + IP6_DST),
				IPPROTO_UDP, udp, get_be16(udp + UDP_LEN));

	/* Zero would say that there is no checksum. */
	put_be16(udp + UDP_CHECKSUM, sum ? sum : UINT16_MAX);
}
