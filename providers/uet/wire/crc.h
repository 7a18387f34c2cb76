/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The CRC32C trailer. It covers the IP addresses, the UDP header with a zero
 * checksum, and the UET packet. @len always includes the trailer.
 */
#ifndef UET_WIRE_CRC_H
#define UET_WIRE_CRC_H

#include "wire/addr.h"

#define UET_CRC_LEN 4

void uet_crc_append(const struct uet_route *route, uint8_t *packet,
		    uint32_t len);

bool uet_crc_valid(const struct uet_route *route, const uint8_t *packet,
		   uint32_t len);

#endif
