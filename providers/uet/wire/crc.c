// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire/crc.h"

#include <isa-l/crc.h>

#include "util/bytes.h"

#ifdef __x86_64__
/* Below this, setting up ISA-L's vector loop takes longer than the CRC. */
#define SHORT_RUN 128

__attribute__((target("sse4.2"))) static uint32_t
update_short(uint32_t crc, const uint8_t *data, uint32_t len)
{
	uint64_t word;

	for (; len >= sizeof(word); len -= sizeof(word), data += sizeof(word)) {
		memcpy(&word, data, sizeof(word));
		crc = (uint32_t)__builtin_ia32_crc32di(crc, word);
	}
	while (len--)
		crc = __builtin_ia32_crc32qi(crc, *data++);
	return crc;
}
#endif

/* Both inversions are left to the caller. */
static uint32_t update(uint32_t crc, const uint8_t *data, uint32_t len)
{
#ifdef __x86_64__
	if (len <= SHORT_RUN && __builtin_cpu_supports("sse4.2"))
		return update_short(crc, data, len);
#endif
	return crc32_iscsi((uint8_t *)data, (int)len, crc);
}

static uint32_t packet_crc(const struct uet_route *route, const uint8_t *packet,
			   uint32_t len)
{
	uint8_t head[2 * sizeof(struct uet_ip) + UET_UDP_HDR_LEN];
	uint8_t *udp = head;
	uint32_t crc;

	if (uet_ip_is_v4(&route->dst)) {
		put_be64(udp,
			 (uint64_t)get_be32(route->src.bytes + UET_IPV4_OFFSET)
					 << 32 |
				 get_be32(route->dst.bytes + UET_IPV4_OFFSET));
		udp += sizeof(uint64_t);
	} else {
		udp = mempcpy(udp, &route->src, sizeof(route->src));
		udp = mempcpy(udp, &route->dst, sizeof(route->dst));
	}
	put_be64(udp, (uint64_t)route->sport << 48 |
			      (uint64_t)route->dport << 32 |
			      (UET_UDP_HDR_LEN + len) << 16);

	crc = update(~0U, head, (uint32_t)(udp + UET_UDP_HDR_LEN - head));
	return ~update(crc, packet, len - UET_CRC_LEN);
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
