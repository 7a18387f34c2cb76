/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The memory of one WQE: segments in a region of their own, among canaries. */
#ifndef UET_SIM_CHECK_BUFFER_H
#define UET_SIM_CHECK_BUFFER_H

#include "sim/verbs.h"

#define CHECK_MAX_SGE 4
#define CHECK_CANARY 0xc5

struct check_buffer {
	struct sim *sim;
	struct sim_mr *mr; /* NULL once it is deregistered */
	uint32_t len;
	uint8_t num_sge;
	struct uetdv_data_seg sge[CHECK_MAX_SGE];

	uint8_t *memory;
	uint32_t size;
	uint32_t offsets[CHECK_MAX_SGE];
	bool reclaimed;
	struct list node; /* for its owner */
	struct list queued;
};

struct check_buffer *check_buffer_new(struct sim_host *host, uint32_t len);
void check_buffer_write(struct check_buffer *buffer, const uint8_t *data);

/* Moves the first @len bytes to @data, and leaves canaries in their place. */
void check_buffer_take(struct check_buffer *buffer, uint8_t *data,
		       uint32_t len);

/* The application has it back: whatever it holds, it must change no more. */
void check_buffer_reclaim(struct check_buffer *buffer);

/* Fails the run unless it holds nothing but canaries. */
void check_buffer_blank(const struct check_buffer *buffer);

bool check_canaries(const uint8_t *bytes, size_t len);

#endif
