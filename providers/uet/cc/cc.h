/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Congestion control, as PDS sees it. Sizes are nominal bytes. PDS reports each
 * transmission with uet_ccc_sent(), and its end, whatever that is, with one
 * uet_ccc_release(), before the ACK, loss or trim that ended it.
 */
#ifndef UET_CC_CC_H
#define UET_CC_CC_H

#include "cc/nscc.h"
#include "cc/rccc.h"
#include "cc/spray.h"
#include "wire/addr.h"

/* ACK_Gen_Trigger: a receiver may wait for so much before it acknowledges. */
#define UET_CC_ACK_TRIGGER 16384

/* A congestion control context: the sender's side. */
struct uet_ccc {
	uint32_t inflight;
	uint32_t inflight_packets;
	/* Of the receiver's buffer, less the room for one more full packet. */
	uint32_t share;
	uint32_t packet_size;
	enum uet_cc_algorithm algorithm;
	struct uet_rccc rccc;
	struct uet_nscc nscc; /* with RCCC alone, its window never moves */
};

/*
 * @config outlives @ccc. Without @credits it runs NSCC whatever @config says.
 */
void uet_ccc_init(struct uet_ccc *ccc, const struct uet_cc_config *config,
		  bool credits, uint64_t now_ns);

static inline uint32_t uet_ccc_window(const struct uet_ccc *ccc)
{
	return ccc->nscc.cwnd;
}

static inline bool uet_ccc_uses_credits(const struct uet_ccc *ccc)
{
	return ccc->algorithm != UET_CC_NSCC;
}

static inline bool uet_ccc_lacks_credit(const struct uet_ccc *ccc)
{
	return uet_ccc_uses_credits(ccc) && ccc->rccc.balance <= 0;
}

static inline bool uet_ccc_can_send(const struct uet_ccc *ccc)
{
	uint32_t cost = ccc->inflight_packets * UET_RX_PACKET_COST;

	return ccc->inflight + ccc->packet_size <= uet_ccc_window(ccc) &&
	       ccc->inflight + cost <= ccc->share && !uet_ccc_lacks_credit(ccc);
}

/* The smaller of the window and the share. */
static inline uint32_t uet_ccc_limit(const struct uet_ccc *ccc)
{
	return min_u32(uet_ccc_window(ccc), ccc->share);
}

/* Whether the packet just reported as sent should ask for an ACK. */
static inline bool uet_ccc_wants_ack(const struct uet_ccc *ccc)
{
	return !uet_ccc_can_send(ccc) ||
	       uet_ccc_window(ccc) < UET_CC_ACK_TRIGGER;
}

static inline void uet_ccc_sent(struct uet_ccc *ccc, uint32_t size)
{
	ccc->inflight += size;
	ccc->inflight_packets++;
	ccc->rccc.balance -= size;
}

static inline void uet_ccc_release(struct uet_ccc *ccc, uint32_t size)
{
	ccc->inflight -= size;
	ccc->inflight_packets--;
}

void uet_ccc_ack(struct uet_ccc *ccc, uint64_t now_ns,
		 const struct uet_cc_ack *ack);
void uet_ccc_loss(struct uet_ccc *ccc, uint64_t now_ns, uint32_t size);
void uet_ccc_trim(struct uet_ccc *ccc, uint64_t now_ns, uint32_t size,
		  bool last_hop);

/*
 * A receiver with a small buffer gives each sender a share of it, as a code of
 * four bits; 0 is "no limit". Against a share, a packet counts as its size plus
 * UET_RX_PACKET_COST, and one packet may always be in flight.
 */
uint8_t uet_cc_share_code(uint32_t bytes);
void uet_ccc_set_share(struct uet_ccc *ccc, uint8_t code);

/* RCCC. Credits and targets are the running totals of the wire. */
void uet_ccc_credit(struct uet_ccc *ccc, uint32_t credit);
uint32_t uet_ccc_credit_target(const struct uet_ccc *ccc, uint64_t backlog);
/* Whether only a credit, and no ACK, can let the next packet go. */
bool uet_ccc_starved(const struct uet_ccc *ccc);
/* Lets one packet go on no credit, in case the grants were lost. */
void uet_ccc_overdraw(struct uet_ccc *ccc);
/* How many have gone so, and are not yet paid for. */
uint32_t uet_ccc_overdrawn_packets(const struct uet_ccc *ccc);

#endif
