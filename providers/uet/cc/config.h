/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What congestion control is told about the network. */
#ifndef UET_CC_CONFIG_H
#define UET_CC_CONFIG_H

#include "util/util.h"

enum uet_cc_algorithm {
	UET_CC_NSCC,
	UET_CC_RCCC,
	UET_CC_BOTH,
};

enum uet_spray_policy {
	UET_SPRAY_REPS,
	UET_SPRAY_OBLIVIOUS,
	UET_SPRAY_SINGLE,
};

/* By value; each list ends with NULL. */
extern const char *const uet_cc_algorithm_names[];
extern const char *const uet_spray_policy_names[];

/* Only min_base_rtt_ns may be 0. */
struct uet_cc_config {
	enum uet_cc_algorithm algorithm;
	enum uet_spray_policy spray;
	uint32_t rate_mbps;
	uint32_t packet_size; /* of a full packet */
	uint64_t base_rtt_ns;
	/* A sample lowers the base RTT no further than this. */
	uint64_t min_base_rtt_ns;
	/*
	 * The most packets that leave together and are acknowledged as one.
	 * More than 1 says that this is a software link, whose rate and base
	 * RTT are guesses.
	 */
	uint32_t burst_packets;
	bool trimming; /* switches trim, and do not drop */
};

/* Leaves room to add windows in 32 bits, and to compare credits in 24. */
#define UET_CC_WINDOW_LIMIT (UINT32_C(1) << 28)

/* The bandwidth-delay product, in bytes. */
static inline double uet_cc_bdp(const struct uet_cc_config *config,
				uint64_t rtt_ns)
{
	return (double)rtt_ns * config->rate_mbps / 8000;
}

static inline uint32_t uet_cc_max_window(const struct uet_cc_config *config,
					 uint64_t rtt_ns)
{
	uint64_t window = (uint64_t)(1.5 * uet_cc_bdp(config, rtt_ns));

	return max_u32(min_u64(window, UET_CC_WINDOW_LIMIT),
		       config->packet_size);
}

#endif
