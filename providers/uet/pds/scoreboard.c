// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pds/scoreboard.h"

static struct uet_sent **block_of(struct uet_scoreboard *board, uint32_t psn)
{
	return &board->blocks[psn / UET_BLOCK_PSNS % UET_BLOCKS];
}

static void free_block(struct uet_scoreboard *board, struct uet_pool *pool,
		       uint32_t psn)
{
	struct uet_sent **block = block_of(board, psn);

	uet_pool_put(pool, *block);
	*block = NULL;
}

struct uet_sent *uet_scoreboard_push(struct uet_scoreboard *board,
				     struct uet_pool *pool)
{
	struct uet_sent **block = block_of(board, board->next);

	if (!*block) {
		*block = uet_pool_get(pool);
		if (!*block)
			return NULL;
	}
	return uet_scoreboard_at(board, board->next++);
}

void uet_scoreboard_pop_oldest(struct uet_scoreboard *board,
			       struct uet_pool *pool)
{
	uint32_t psn = board->oldest++;

	if (uet_scoreboard_empty(board) || !(board->oldest % UET_BLOCK_PSNS))
		free_block(board, pool, psn);
}

void uet_scoreboard_pop_newest(struct uet_scoreboard *board,
			       struct uet_pool *pool)
{
	uint32_t psn = --board->next;

	if (uet_scoreboard_empty(board) || !(psn % UET_BLOCK_PSNS))
		free_block(board, pool, psn);
}
