// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Remembers the packets that have arrived beyond a gap. */
#include "pds/private.h"
#include "wire/ses_hdr.h"

struct held {
	struct list node;
	struct uet_pool *pool;
	struct uet_pds_packet packet;
	uint8_t data[];
};

#define HEADER_ROOM (UET_SES_REQ_STD_LEN + 36)

static const uint32_t class_len[UET_HELD_CLASSES] = {
	HEADER_ROOM + 128,
	HEADER_ROOM + 1024,
	HEADER_ROOM + 4096,
	HEADER_ROOM + 8192,
};

/* A pool never shrinks, so each size has a fixed part of the cap. */
static const uint32_t class_eighths[UET_HELD_CLASSES] = { 1, 2, 4, 1 };

void uet_reorder_configure(struct uet_pds *pds)
{
	for (int i = 0; i < UET_HELD_CLASSES; i++) {
		struct uet_pool *pool = &pds->held_pools[i];

		pool->size = sizeof(struct held) + class_len[i];
		pool->limit = (uint32_t)(pds->config.max_held_bytes / 8 *
					 (size_t)class_eighths[i] / pool->size);
	}
}

static uint32_t word_of(uint32_t psn)
{
	return psn % UET_PSN_WINDOW / 64;
}

static uint64_t bit_of(uint32_t psn)
{
	return UINT64_C(1) << psn % 64;
}

/* @psn lies in the window. */
bool uet_reorder_has(const struct uet_pdc_rx *rx, uint32_t psn)
{
	return rx->early[word_of(psn)] & bit_of(psn);
}

/* Which PSNs from @base on have arrived. None is past the window's end. */
uint64_t uet_reorder_bitmap(const struct uet_pdc_rx *rx, uint32_t base)
{
	uint32_t executed =
		uet_psn_before(base, rx->next) ? rx->next - base : 0;
	unsigned int shift = base % 64;
	uint64_t bits = rx->early[word_of(base)] >> shift;

	if (executed >= UET_SACK_BITS)
		return UINT64_MAX;
	if (shift)
		bits |= rx->early[word_of(base + 64)] << (64 - shift);
	return bits | ((UINT64_C(1) << executed) - 1);
}

static bool hold(struct uet_pdc *pdc, const struct uet_pds_packet *packet)
{
	struct list *list = &pdc->rx.held, *pos = list->prev;
	struct held *held = NULL;

	for (int i = 0; i < UET_HELD_CLASSES && !held; i++) {
		if (packet->len > class_len[i])
			continue;
		held = uet_pool_get(&pdc->pds->held_pools[i]);
		if (held)
			held->pool = &pdc->pds->held_pools[i];
	}
	if (!held)
		return false;

	held->packet = *packet;
	held->packet.route = NULL;
	held->packet.data = memcpy(held->data, packet->data, packet->len);
	while (pos != list &&
	       uet_psn_before(packet->hdr.req.psn,
			      container_of(pos, struct held, node)
				      ->packet.hdr.req.psn))
		pos = pos->prev;
	list_add_after(pos, &held->node);
	return true;
}

bool uet_reorder_add(struct uet_pdc *pdc, uint32_t psn,
		     const struct uet_pds_packet *packet)
{
	if (packet && !hold(pdc, packet))
		return false;
	pdc->rx.early[word_of(psn)] |= bit_of(psn);
	pdc->rx.num_early++;
	return true;
}

static struct held *first_held(const struct uet_pdc_rx *rx, uint32_t psn)
{
	struct held *held = list_first(&rx->held, struct held, node);

	return held && held->packet.hdr.req.psn == psn ? held : NULL;
}

const struct uet_pds_packet *uet_reorder_peek(const struct uet_pdc_rx *rx)
{
	struct held *held = first_held(rx, rx->next);

	return held ? &held->packet : NULL;
}

static void free_held(struct held *held)
{
	list_del(&held->node);
	uet_pool_put(held->pool, held);
}

/* @psn is the oldest that is remembered. */
void uet_reorder_pop(struct uet_pdc *pdc, uint32_t psn)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	struct held *held = first_held(rx, psn);

	if (held)
		free_held(held);
	rx->early[word_of(psn)] &= ~bit_of(psn);
	rx->num_early--;
}

void uet_reorder_purge(struct uet_pdc *pdc)
{
	struct uet_pdc_rx *rx = &pdc->rx;
	struct held *held, *next;

	list_for_each_safe(&rx->held, held, next, node)
		free_held(held);
	memset(rx->early, 0, sizeof(rx->early));
	rx->num_early = 0;
	rx->ack.has_early = false;
	uet_ack_retract(pdc);
}
