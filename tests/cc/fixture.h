/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_TESTS_CC_FIXTURE_H
#define UET_TESTS_CC_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cc/cc.h"

#define US NSEC_PER_USEC
#define START_NS NSEC_PER_SEC
#define MTU 4096

/* The standard's reference network, where both scaling factors are 1. */
#define BASE_RTT (12 * US)
#define MAX_WND 225000

static inline struct uet_cc_config reference_config(void)
{
	return (struct uet_cc_config){
		.rate_mbps = 100000,
		.packet_size = MTU,
		.base_rtt_ns = BASE_RTT,
		.burst_packets = 1,
	};
}

/* Sends full packets while it may, and returns how many. */
static inline uint32_t send_all(struct uet_ccc *ccc)
{
	uint32_t packets = 0;

	for (; uet_ccc_can_send(ccc); packets++)
		uet_ccc_sent(ccc, MTU);
	return packets;
}

static inline void release_all(struct uet_ccc *ccc)
{
	while (ccc->inflight_packets)
		uet_ccc_release(ccc, MTU);
}

#endif
