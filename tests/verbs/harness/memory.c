// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Guarded buffers, and the pattern that they carry. */
#include <sys/mman.h>

#include "test.h"
#include "util/rng.h"

#define PATTERN_BLOCK 4096

static size_t guard_len(void)
{
	return getpagesize();
}

struct buffer *new_unregistered(struct side *s, size_t len)
{
	size_t span = len + 2 * guard_len();
	struct buffer *buffer = malloc(sizeof(*buffer));
	uint8_t *start = mmap(NULL, span, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(buffer && start != MAP_FAILED);
	madvise(start, span, MADV_HUGEPAGE); /* only to save time */
	memset(start, BLANK, span);
	*buffer = (struct buffer){ .data = start + guard_len(), .len = len };
	return own_object(s, OWN_BUFFER, buffer);
}

struct buffer *new_region(struct side *s, size_t len, unsigned int access)
{
	struct buffer *buffer = new_unregistered(s, len);

	buffer->mr = own_object(s, OWN_MR,
				ibv_reg_mr(s->pd, buffer->data, len, access));
	return buffer;
}

struct buffer *new_buffer(struct side *s, size_t len)
{
	return new_region(s, len, FULL_ACCESS);
}

void free_buffer(struct buffer *buffer)
{
	check_blank(buffer->data - guard_len(), guard_len());
	check_blank(buffer->data + buffer->len, guard_len());
	CHECK_OK(munmap(buffer->data - guard_len(),
			buffer->len + 2 * guard_len()));
	free(buffer);
}

struct ibv_sge slice(const struct buffer *buffer, size_t offset, size_t len)
{
	return (struct ibv_sge){ (uintptr_t)buffer->data + offset, len,
				 buffer->mr->lkey };
}

struct ibv_sge whole(const struct buffer *buffer)
{
	return slice(buffer, 0, buffer->len);
}

struct remote swap_remote(struct side *s, uint64_t addr, uint32_t rkey)
{
	struct remote mine = { addr, rkey }, theirs;

	exchange(s, &mine, &theirs, sizeof(mine));
	return theirs;
}

struct remote share(struct side *s, const struct buffer *buffer)
{
	return swap_remote(s, (uintptr_t)buffer->data, buffer->mr->rkey);
}

struct remote beyond(struct remote remote, uint64_t offset)
{
	return (struct remote){ remote.addr + offset, remote.rkey };
}

/* Makes @len bytes, at most a block, in @words. They are odd; BLANK is even. */
static const uint8_t *pattern(uint64_t *words, size_t len, uint64_t position)
{
	for (size_t i = 0; i < len / 8 + 2; i++) {
		struct uet_rng rng = { position / 8 + i };

		words[i] = uet_rng_next(&rng) | UINT64_C(0x0101010101010101);
	}
	return (uint8_t *)words + position % 8;
}

void fill(uint8_t *data, size_t len, uint64_t position)
{
	uint64_t words[PATTERN_BLOCK / 8 + 2];

	for (size_t at = 0; at < len; at += PATTERN_BLOCK) {
		size_t part = min_u64(len - at, PATTERN_BLOCK);

		memcpy(data + at, pattern(words, part, position + at), part);
	}
}

void compare_pattern(const uint8_t *data, size_t len, uint64_t position)
{
	uint64_t words[PATTERN_BLOCK / 8 + 2];

	for (size_t at = 0; at < len; at += PATTERN_BLOCK) {
		size_t part = min_u64(len - at, PATTERN_BLOCK), i = 0;
		const uint8_t *expected = pattern(words, part, position + at);

		if (!memcmp(data + at, expected, part))
			continue;
		while (i < part - 1 && data[at + i] == expected[i])
			i++;
		FAIL("byte %zu of %zu is %#x, not %#x", at + i, len,
		     data[at + i], expected[i]);
	}
}

void compare_blank(const uint8_t *data, size_t len)
{
	size_t i = 0;

	if (!len || (data[0] == BLANK && !memcmp(data, data + 1, len - 1)))
		return;
	while (i < len - 1 && data[i] == BLANK)
		i++;
	FAIL("byte %zu of %zu was overwritten with %#x", i, len, data[i]);
}

void compare_only(struct buffer *buffer, size_t offset, size_t len,
		  uint64_t position)
{
	compare_pattern(buffer->data + offset, len, position);
	memset(buffer->data + offset, BLANK, len);
	compare_blank(buffer->data, buffer->len);
}
