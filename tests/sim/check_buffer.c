// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "sim/check_buffer.h"

#define MAX_GAP 16

struct check_buffer *check_buffer_new(struct sim_host *host, uint32_t len)
{
	struct sim *sim = host->sim;
	struct check_buffer *buffer = sim_alloc(sim, sizeof(*buffer));
	uint32_t offset = 0, left = len;

	buffer->sim = sim;
	buffer->len = len;
	buffer->size = len + (CHECK_MAX_SGE + 1) * MAX_GAP;
	buffer->mr =
		sim_reg_mr(host, NULL, buffer->size, IBV_ACCESS_LOCAL_WRITE);
	buffer->memory = memset(buffer->mr->memory, CHECK_CANARY, buffer->size);
	buffer->num_sge = !!len + uet_rng_below(&sim->rng, CHECK_MAX_SGE);

	for (int i = 0; i < buffer->num_sge; i++) {
		uint32_t part = i + 1 < buffer->num_sge ?
					uet_rng_below(&sim->rng, left + 1) :
					left;

		offset += 1 + uet_rng_below(&sim->rng, MAX_GAP);
		buffer->offsets[i] = offset;
		buffer->sge[i] = sim_seg(buffer->mr, offset, part);
		offset += part;
		left -= part;
	}
	return buffer;
}

void check_buffer_write(struct check_buffer *buffer, const uint8_t *data)
{
	for (int i = 0; i < buffer->num_sge; i++) {
		memcpy(buffer->memory + buffer->offsets[i], data,
		       buffer->sge[i].length);
		data += buffer->sge[i].length;
	}
}

void check_buffer_take(struct check_buffer *buffer, uint8_t *data, uint32_t len)
{
	for (int i = 0; i < buffer->num_sge; i++) {
		uint32_t part = min_u32(len, buffer->sge[i].length);
		uint8_t *segment = buffer->memory + buffer->offsets[i];

		data = mempcpy(data, segment, part);
		memset(segment, CHECK_CANARY, part);
		len -= part;
	}
}

void check_buffer_reclaim(struct check_buffer *buffer)
{
	if (buffer->reclaimed)
		return;
	for (int i = 0; i < buffer->num_sge; i++)
		memset(buffer->memory + buffer->offsets[i], CHECK_CANARY,
		       buffer->sge[i].length);
	buffer->reclaimed = true;
}

bool check_canaries(const uint8_t *bytes, size_t len)
{
	return bytes[0] == CHECK_CANARY && !memcmp(bytes, bytes + 1, len - 1);
}

void check_buffer_blank(const struct check_buffer *buffer)
{
	if (!check_canaries(buffer->memory, buffer->size))
		sim_fail(buffer->sim,
			 "canary: a buffer changed out of bounds, or too late");
}
