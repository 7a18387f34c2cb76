// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "net/net.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>

#include "net/control.h"

static bool same_prefix(const struct uet_ip *a, const struct uet_ip *b,
			unsigned int bits)
{
	unsigned int whole = bits / CHAR_BIT, rest = bits % CHAR_BIT;

	if (memcmp(a, b, whole) != 0)
		return false;
	return !rest ||
	       !((a->bytes[whole] ^ b->bytes[whole]) >> (CHAR_BIT - rest));
}

bool uet_net_on_link(const struct uet_net_subnet *subnet,
		     const struct uet_ip *ip)
{
	static const struct uet_ip link_local = { { 0xfe, 0x80 } };

	return same_prefix(ip, &subnet->addr, subnet->prefix_len) ||
	       same_prefix(ip, &link_local, 10);
}

void uet_net_init(struct uet_net *net, const struct uet_net_config *config,
		  struct uet_net_port *port, uint64_t *tx_dropped,
		  uint32_t seed)
{
	/* The large members come last; their pages stay untouched. */
	memset(net, 0, offsetof(struct uet_net, neighbours));
	net->config = *config;
	net->port = port;
	net->tx_dropped = tx_dropped;
	for (size_t i = 0; i < ARRAY_SIZE(net->waiting); i++)
		net->waiting[i] = &net->room[i];
	uet_neigh_init(&net->neighbours, seed);
}

void uet_net_announce(struct uet_net *net)
{
	const struct uet_net_subnet *subnets = net->config.subnets;

	if (subnets[UET_NET_IPV4].present)
		uet_arp_request(net, &subnets[UET_NET_IPV4].addr);
	if (subnets[UET_NET_IPV6].present)
		uet_ndp_announce(net);
}

static struct uet_ip *find_group(struct uet_net *net,
				 const struct uet_ip *group)
{
	for (unsigned int i = 0; i < net->num_groups; i++)
		if (uet_ip_equal(&net->groups[i], group))
			return &net->groups[i];
	return NULL;
}

int uet_net_set_multicast(struct uet_net *net, const struct uet_ip *group,
			  bool member)
{
	struct uet_ip *joined = find_group(net, group);

	if (member && !joined) {
		if (net->num_groups == UET_NET_MAX_GROUPS)
			return ENOSPC;
		net->groups[net->num_groups++] = *group;
	} else if (!member && joined) {
		*joined = net->groups[--net->num_groups];
	}
	return 0;
}

static void remove_waiting(struct uet_net *net, unsigned int index)
{
	struct uet_net_waiting *freed = net->waiting[index];

	net->num_waiting--;
	for (unsigned int i = index; i < net->num_waiting; i++)
		net->waiting[i] = net->waiting[i + 1];
	net->waiting[net->num_waiting] = freed;
}

/* Sends, in order, what has been resolved, and drops what never will be. */
static void settle_waiting(struct uet_net *net)
{
	unsigned int i = 0;

	net->backlog = false;
	while (i < net->num_waiting) {
		const struct uet_net_waiting *packet = net->waiting[i];
		const struct uet_neigh *neigh =
			uet_neigh_find(&net->neighbours, &packet->next_hop);

		if (!neigh) {
			++*net->tx_dropped;
		} else if (neigh->state == UET_NEIGH_INCOMPLETE) {
			i++;
			continue;
		} else {
			uint8_t *frame = net->port->reserve(net->port);

			if (!frame) {
				net->backlog = true;
				return;
			}
			memcpy(frame, packet->frame, packet->len);
			memcpy(frame, &neigh->mac, UET_MAC_LEN);
			uet_net_send(net, frame, packet->len);
		}
		remove_waiting(net, i);
	}
}

/* Fills *@mac for UET_NET_SEND, and *@next_hop for UET_NET_WAIT. */
static enum uet_net_fate resolve(struct uet_net *net, const struct uet_ip *dst,
				 struct uet_mac *mac, struct uet_ip *next_hop)
{
	const struct uet_net_subnet *subnet =
		&net->config.subnets[uet_net_family(dst)];
	const struct uet_mac *known;

	if (!subnet->present)
		return UET_NET_DROP;
	if (uet_ip_is_multicast(dst)) {
		*mac = uet_mac_of_group(dst);
		return UET_NET_SEND;
	}
	if (uet_net_on_link(subnet, dst))
		*next_hop = *dst;
	else if (subnet->has_gateway)
		*next_hop = subnet->gateway;
	else
		return UET_NET_DROP;

	known = uet_neigh_use(&net->neighbours, next_hop);
	if (!known)
		return UET_NET_WAIT;
	*mac = *known;
	return UET_NET_SEND;
}

/* Makes @header anew. It stays empty, for next time, unless it has a MAC. */
static enum uet_net_fate make_header(struct uet_net *net,
				     const struct uet_route *route,
				     struct uet_header_cache *header,
				     struct uet_ip *next_hop)
{
	struct uet_mac mac = { 0 };
	enum uet_net_fate fate = resolve(net, &route->dst, &mac, next_hop);

	header->epoch = fate == UET_NET_SEND ? net->neighbours.epoch : 0;
	header->len = (uint16_t)uet_net_build_ip(net, header->bytes, &mac,
						 route, IPPROTO_UDP);
	return fate;
}

uint8_t *uet_net_reserve(struct uet_net *net, const struct uet_route *route,
			 struct uet_header_cache *cache, uint32_t len)
{
	uint32_t ip_len = uet_net_ip_header_len(&route->dst);
	struct uet_header_cache uncached;
	struct uet_net_waiting *spare;
	uint8_t *udp;

	/* What has waited goes first. */
	if (unlikely(net->backlog)) {
		settle_waiting(net);
		if (net->backlog)
			return NULL;
	}
	spare = net->waiting[net->num_waiting];

	if (unlikely(ip_len + UET_UDP_HDR_LEN + len > net->config.mtu)) {
		net->tx.fate = UET_NET_DROP;
		return spare->frame;
	}
	if (likely(cache && cache->epoch == net->neighbours.epoch)) {
		net->tx.fate = UET_NET_SEND;
	} else {
		cache = cache ? cache : &uncached;
		net->tx.fate = make_header(net, route, cache, &spare->next_hop);
	}

	net->tx.frame = net->tx.fate == UET_NET_SEND ?
				net->port->reserve(net->port) :
				spare->frame;
	if (!net->tx.frame)
		return NULL;

	memcpy(net->tx.frame, cache->bytes, sizeof(cache->bytes));
	udp = net->tx.frame + cache->len;
	uet_ip_patch(udp - ip_len, route->tos, UET_UDP_HDR_LEN + len);
	uet_udp_build(udp, route, len);
	net->tx.ipv6 = ip_len == UET_IP6_HDR_LEN ? udp - ip_len : NULL;
	net->tx.len = cache->len + UET_UDP_HDR_LEN + len;
	return udp + UET_UDP_HDR_LEN;
}

void uet_net_commit(struct uet_net *net)
{
	if (net->tx.fate == UET_NET_DROP) {
		++*net->tx_dropped;
		return;
	}
	if (net->tx.ipv6)
		uet_udp_seal_v6(net->tx.ipv6);
	if (likely(net->tx.fate == UET_NET_SEND)) {
		uet_net_send(net, net->tx.frame, net->tx.len);
		return;
	}

	net->waiting[net->num_waiting++]->len = net->tx.len;
	/* The oldest gives way, so that a dead peer cannot keep the queue. */
	if (net->num_waiting > UET_NET_MAX_WAITING) {
		remove_waiting(net, 0);
		++*net->tx_dropped;
	}
}

static bool is_for_station(const struct uet_net *net,
			   const struct uet_frame *frame)
{
	return frame->vlan == net->config.vlan &&
	       (uet_mac_equal(&frame->dst, &net->config.mac) ||
		uet_mac_is_group(&frame->dst)) &&
	       !uet_mac_is_group(&frame->src) &&
	       !uet_ip_is_multicast(&frame->route.src);
}

enum uet_net_verdict uet_net_receive(struct uet_net *net, const uint8_t *data,
				     uint32_t len, uint64_t now_ns,
				     struct uet_frame *frame)
{
	const struct uet_ip *dst = &frame->route.dst;
	bool consumed;

	if (!uet_frame_parse(frame, data, len) || !is_for_station(net, frame))
		return UET_NET_IGNORED;

	switch (frame->protocol) {
	case IPPROTO_UDP:
		if ((uet_net_is_local(net, dst) || find_group(net, dst)) &&
		    uet_frame_parse_udp(frame))
			return UET_NET_DATAGRAM;
		return UET_NET_IGNORED;
	case IPPROTO_ICMP:
	case IPPROTO_ICMPV6:
		consumed = uet_icmp_receive(net, frame, now_ns);
		break;
	default:
		consumed = frame->ethertype == UET_ETHERTYPE_ARP &&
			   uet_arp_receive(net, frame, now_ns);
	}
	if (!consumed)
		return UET_NET_IGNORED;
	settle_waiting(net);
	return UET_NET_CONSUMED;
}

static void solicit(void *net, const struct uet_ip *ip)
{
	if (uet_ip_is_v4(ip))
		uet_arp_request(net, ip);
	else
		uet_ndp_solicit(net, ip);
}

void uet_net_poll(struct uet_net *net, uint64_t now_ns)
{
	if (likely(now_ns < uet_net_deadline(net) && !net->backlog))
		return;
	uet_neigh_expire(&net->neighbours, now_ns, solicit, net);
	settle_waiting(net);
}
