// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Echo (RFC 792, RFC 4443) and neighbour discovery (RFC 4861). */
#include <netinet/in.h>

#include "net/checksum.h"
#include "net/control.h"
#include "util/bytes.h"

enum {
	ICMP_TYPE = 0,
	ICMP_CODE = 1,
	ICMP_CHECKSUM = 2,
	ICMP_HDR_LEN = 8
};

enum {
	ICMP4_ECHO_REPLY = 0,
	ICMP4_ECHO_REQUEST = 8,
	ICMP6_ECHO_REQUEST = 128,
	ICMP6_ECHO_REPLY = 129,
	NDP_SOLICITATION = 135,
	NDP_ADVERTISEMENT = 136,
};

enum {
	NDP_FLAGS = 4,
	NDP_TARGET = 8,
	NDP_OPTIONS = 24
};
enum {
	NDP_SOLICITED = 0x40,
	NDP_OVERRIDE = 0x20
};
enum {
	OPTION_TYPE = 0,
	OPTION_UNITS = 1,
	OPTION_VALUE = 2,
	OPTION_UNIT = 8
};
enum {
	OPTION_SOURCE_MAC = 1,
	OPTION_TARGET_MAC = 2
};

/* Proves that no router has forwarded the packet. */
#define NDP_HOP_LIMIT 255

static const struct uet_ip all_nodes = { { 0xff, 0x02, [15] = 1 } };

/* RFC 4291, 2.7.1 */
static struct uet_ip solicited_node(const struct uet_ip *ip)
{
	struct uet_ip group = { { 0xff, 0x02, [11] = 1, [12] = 0xff } };

	memcpy(group.bytes + 13, ip->bytes + 13, 3);
	return group;
}

static uint16_t icmp_checksum(const struct uet_route *route,
			      const uint8_t *icmp, uint32_t len)
{
	if (uet_ip_is_v4(&route->dst))
		return uet_checksum(icmp, len);
	return uet_checksum_v6(&route->src, &route->dst, IPPROTO_ICMPV6, icmp,
			       len);
}

/* Sends @message with its type, and so its checksum, replaced. */
static void send_icmp(struct uet_net *net, const struct uet_mac *dst,
		      const struct uet_route *route, uint8_t type,
		      const uint8_t *message, uint32_t len)
{
	uint32_t ip_len = uet_net_ip_header_len(&route->dst);
	uint8_t *frame = net->port->reserve(net->port);
	uint32_t offset;
	uint8_t *icmp;

	if (!frame || ip_len + len > net->config.mtu)
		return;
	offset = uet_net_build_ip(net, frame, dst, route,
				  uet_ip_is_v4(&route->dst) ? IPPROTO_ICMP :
							      IPPROTO_ICMPV6);
	icmp = frame + offset;
	uet_ip_patch(icmp - ip_len, route->tos, len);
	memcpy(icmp, message, len);
	icmp[ICMP_TYPE] = type;
	put_be16(icmp + ICMP_CHECKSUM, 0);
	put_be16(icmp + ICMP_CHECKSUM, icmp_checksum(route, icmp, len));
	uet_net_send(net, frame, offset + len);
}

/* The reply goes back to the MAC that the request came from. */
static bool answer_echo(struct uet_net *net, const struct uet_frame *frame,
			uint8_t type)
{
	const struct uet_route route = {
		.src = frame->route.dst,
		.dst = frame->route.src,
		.tos = frame->route.tos & ~UET_ECN_MASK,
		.hop_limit = UET_DEFAULT_HOP_LIMIT,
		.priority = frame->route.priority,
	};

	if (!uet_net_is_local(net, &route.src) ||
	    uet_ip_is_unspecified(&route.dst))
		return false;
	send_icmp(net, &frame->src, &route, type, frame->payload, frame->len);
	return true;
}

static uint8_t mac_option(uint8_t type)
{
	return type == NDP_SOLICITATION ? OPTION_SOURCE_MAC : OPTION_TARGET_MAC;
}

/* @mac is NULL if @dst is a group. */
static void send_ndp(struct uet_net *net, const struct uet_ip *dst,
		     const struct uet_mac *mac, uint8_t type, uint8_t flags,
		     const struct uet_ip *target)
{
	uint8_t message[NDP_OPTIONS + OPTION_UNIT] = { [NDP_FLAGS] = flags };
	const struct uet_mac group_mac = uet_mac_of_group(dst);
	uint8_t *option = message + NDP_OPTIONS;
	const struct uet_route route = {
		.src = net->config.subnets[UET_NET_IPV6].addr,
		.dst = *dst,
		.hop_limit = NDP_HOP_LIMIT,
	};

	memcpy(message + NDP_TARGET, target, sizeof(*target));
	option[OPTION_TYPE] = mac_option(type);
	option[OPTION_UNITS] = 1;
	memcpy(option + OPTION_VALUE, &net->config.mac, UET_MAC_LEN);
	send_icmp(net, mac ? mac : &group_mac, &route, type, message,
		  sizeof(message));
}

void uet_ndp_solicit(struct uet_net *net, const struct uet_ip *target)
{
	const struct uet_ip group = solicited_node(target);

	send_ndp(net, &group, NULL, NDP_SOLICITATION, 0, target);
}

void uet_ndp_announce(struct uet_net *net)
{
	send_ndp(net, &all_nodes, NULL, NDP_ADVERTISEMENT, NDP_OVERRIDE,
		 &net->config.subnets[UET_NET_IPV6].addr);
}

struct ndp_message {
	struct uet_ip target;
	struct uet_mac mac; /* from the option, or else from the frame */
};

/* The checks that 7.1.1 and 7.1.2 have in common. */
static bool parse_ndp(const struct uet_frame *frame, struct ndp_message *ndp)
{
	const uint8_t *icmp = frame->payload;
	uint32_t option_len;

	if (frame->len < NDP_OPTIONS || frame->len % OPTION_UNIT ||
	    frame->route.hop_limit != NDP_HOP_LIMIT)
		return false;
	memcpy(&ndp->target, icmp + NDP_TARGET, sizeof(ndp->target));
	ndp->mac = frame->src;

	for (uint32_t at = NDP_OPTIONS; at < frame->len; at += option_len) {
		const uint8_t *option = icmp + at;

		option_len = option[OPTION_UNITS] * OPTION_UNIT;
		if (!option_len || option_len > frame->len - at)
			return false;
		if (option[OPTION_TYPE] == mac_option(icmp[ICMP_TYPE]))
			memcpy(&ndp->mac, option + OPTION_VALUE, UET_MAC_LEN);
	}
	return !uet_ip_is_v4(&ndp->target) &&
	       !uet_ip_is_multicast(&ndp->target) &&
	       !uet_mac_is_group(&ndp->mac);
}

static bool receive_solicitation(struct uet_net *net,
				 const struct uet_frame *frame, uint64_t now_ns)
{
	const struct uet_ip *asker = &frame->route.src;
	struct ndp_message ndp;

	if (!parse_ndp(frame, &ndp) || !uet_net_is_local(net, &ndp.target))
		return false;

	/* A host that probes whether an address is free has none yet. */
	if (uet_ip_is_unspecified(asker)) {
		uet_ndp_announce(net);
		return true;
	}
	send_ndp(net, asker, &ndp.mac, NDP_ADVERTISEMENT,
		 NDP_SOLICITED | NDP_OVERRIDE, &ndp.target);
	uet_neigh_learn(&net->neighbours, asker, &ndp.mac, UET_NEIGH_ASKED,
			now_ns);
	return true;
}

static bool receive_advertisement(struct uet_net *net,
				  const struct uet_frame *frame,
				  uint64_t now_ns)
{
	uint8_t flags = frame->payload[NDP_FLAGS];
	const struct uet_neigh *known;
	struct ndp_message ndp;

	if (!parse_ndp(frame, &ndp) ||
	    (flags & NDP_SOLICITED &&
	     !uet_net_is_local(net, &frame->route.dst)))
		return false;

	/* A proxy's answer does not replace the owner's: 7.2.5. */
	known = uet_neigh_find(&net->neighbours, &ndp.target);
	if (known && known->state != UET_NEIGH_INCOMPLETE &&
	    !(flags & NDP_OVERRIDE) && !uet_mac_equal(&known->mac, &ndp.mac))
		return true;

	uet_neigh_learn(&net->neighbours, &ndp.target, &ndp.mac,
			flags & NDP_SOLICITED ? UET_NEIGH_ANSWERED :
						UET_NEIGH_ANNOUNCED,
			now_ns);
	return true;
}

bool uet_icmp_receive(struct uet_net *net, const struct uet_frame *frame,
		      uint64_t now_ns)
{
	const uint8_t *icmp = frame->payload;

	if (frame->len < ICMP_HDR_LEN || icmp[ICMP_CODE] ||
	    icmp_checksum(&frame->route, icmp, frame->len))
		return false;

	if (frame->ethertype == UET_ETHERTYPE_IPV4)
		return frame->protocol == IPPROTO_ICMP &&
		       icmp[ICMP_TYPE] == ICMP4_ECHO_REQUEST &&
		       answer_echo(net, frame, ICMP4_ECHO_REPLY);
	if (frame->protocol != IPPROTO_ICMPV6)
		return false;

	switch (icmp[ICMP_TYPE]) {
	case ICMP6_ECHO_REQUEST:
		return answer_echo(net, frame, ICMP6_ECHO_REPLY);
	case NDP_SOLICITATION:
		return receive_solicitation(net, frame, now_ns);
	case NDP_ADVERTISEMENT:
		return receive_advertisement(net, frame, now_ns);
	default:
		return false;
	}
}
