/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The choice of a path for each burst. */
#ifndef UET_CC_SPRAY_H
#define UET_CC_SPRAY_H

#include "cc/config.h"
#include "util/rng.h"

#define UET_SPRAY_MAX_PATHS 256
#define UET_SPRAY_RING_SIZE 8

enum uet_path_verdict {
	UET_PATH_GOOD,
	UET_PATH_MARKED, /* ECN */
	UET_PATH_TRIMMED,
	UET_PATH_LOST,
};

struct uet_path_record {
	uint8_t rest : 6;    /* rounds that it must still sit out */
	uint8_t strikes : 2; /* rests for loss since it last delivered */
};

struct uet_spray {
	uint16_t paths;
	enum uet_spray_policy policy;

	/* A round visits every path once, in steps of an odd stride. */
	uint8_t path;
	uint8_t stride;
	uint16_t left_in_round;

	/* REPS: paths that have just delivered a packet unmarked. */
	uint8_t ring[UET_SPRAY_RING_SIZE];
	uint8_t ring_head;
	uint8_t ring_count;

	uint16_t resting;  /* how many paths are */
	bool round_counts; /* towards their rest */
	uint64_t rtt_ns;
	/* No round counts before this; nor does a single path change. */
	uint64_t hold_until_ns;
	struct uet_path_record records[UET_SPRAY_MAX_PATHS];
};

/* @paths is a power of two. Those beyond UET_SPRAY_MAX_PATHS go unused. */
void uet_spray_init(struct uet_spray *spray, enum uet_spray_policy policy,
		    uint16_t paths, struct uet_rng *rng);
uint16_t uet_spray_next(struct uet_spray *spray, struct uet_rng *rng,
			uint64_t now_ns);
/* Called once an ACK, trim or loss event; @rtt_ns is the smoothed RTT. */
void uet_spray_feedback(struct uet_spray *spray, uint16_t path,
			enum uet_path_verdict verdict, uint64_t now_ns,
			uint64_t rtt_ns);

#endif
