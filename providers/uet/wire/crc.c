// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire/crc.h"

#include <isa-l/crc.h>

#include "util/bytes.h"

static uint32_t packet_crc(const struct uet_route *route, const uint8_t *packet,
			   uint32_t len)
{
	uint8_t head[2 * sizeof(struct uet_ip) + UET_UDP_HDR_LEN];
	uint8_t *udp = head;
	uint32_t crc;

	if (uet_ip_is_v4(&route->dst)) {
		udp = mempcpy(udp, route->src.bytes + UET_IPV4_OFFSET, 4);
		udp = mempcpy(udp, route->dst.bytes + UET_IPV4_OFFSET, 4);
	} else {
		udp = mempcpy(udp, &route->src, sizeof(route->src));
		udp = mempcpy(udp, &route->dst, sizeof(route->dst));
	}
	put_be64(udp, (uint64_t)route->sport << 48 |
			      (uint64_t)route->dport << 32 |
			      (UET_UDP_HDR_LEN + len) << 16);

	/* ISA-L leaves both inversions to the caller, and takes no const. */
	crc = crc32_iscsi(head, (int)(udp + UET_UDP_HDR_LEN - head), ~0U);
	return ~crc32_iscsi((uint8_t *)packet, (int)(len - UET_CRC_LEN), crc);
}

void uet_crc_append(const struct uet_route *route, uint8_t *packet,
		    uint32_t len)
{
	put_be32(packet + len - UET_CRC_LEN, packet_crc(route, packet, len));
}

bool uet_crc_valid(const struct uet_route *route, const uint8_t *packet,
		   uint32_t len)
{
	return len >= UET_CRC_LEN && get_be32(packet + len - UET_CRC_LEN) ==
					     packet_crc(route, packet, len);
}
