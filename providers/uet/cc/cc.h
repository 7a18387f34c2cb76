/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Congestion control, as PDS sees it. Sizes are nominal bytes. PDS reports each
 * transmission with uet_ccc_sent(), and its end, whatever that is, with one
 * uet_ccc_release().
 */
#ifndef UET_CC_CC_H
#define UET_CC_CC_H

#include "util/list.h"
#include "util/rng.h"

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

struct uet_cc_config {
	enum uet_cc_algorithm algorithm;
	enum uet_spray_policy spray;
	uint32_t rate_mbps;
	uint32_t packet_size; /* of a full packet */
	uint64_t base_rtt_ns;
	/* A sample lowers the base RTT no further than this. */
	uint64_t min_base_rtt_ns;
	/* The most packets that leave together and are acknowledged as one. */
	uint32_t burst_packets;
	bool trimming; /* switches trim, and do not drop */
};

/* What one ACK tells. Its packets have been released already. */
struct uet_cc_ack {
	uint32_t acked;	 /* newly known to have arrived */
	uint64_t rtt_ns; /* less the service time; 0 if there is no sample */
	bool marked;
	uint8_t rcv_cwnd_pend;
	bool restore_cwnd;
};

/* A congestion control context: the sender's side. */
struct uet_ccc {
	uint32_t inflight;
	uint32_t inflight_packets;
};

/* @config outlives @ccc. Without @credits it runs NSCC whatever @config says.
 */
void uet_ccc_init(struct uet_ccc *ccc, const struct uet_cc_config *config,
		  bool credits, uint64_t now_ns);
bool uet_ccc_can_send(const struct uet_ccc *ccc);
/* Whether the packet just reported as sent should ask for an ACK. */
bool uet_ccc_wants_ack(const struct uet_ccc *ccc);
void uet_ccc_sent(struct uet_ccc *ccc, uint32_t size);
void uet_ccc_release(struct uet_ccc *ccc, uint32_t size);
void uet_ccc_ack(struct uet_ccc *ccc, uint64_t now_ns,
		 const struct uet_cc_ack *ack);
void uet_ccc_loss(struct uet_ccc *ccc, uint64_t now_ns, uint32_t size);
void uet_ccc_trim(struct uet_ccc *ccc, uint64_t now_ns, uint32_t size,
		  bool last_hop);
uint32_t uet_ccc_window(const struct uet_ccc *ccc);

/*
 * A receiver with a small buffer gives each sender a share of it, as a code of
 * four bits; 0 is "no limit". Against a share, a packet counts as its size plus
 * UET_RX_PACKET_COST, and one packet may always be in flight.
 */
uint8_t uet_cc_share_code(uint32_t bytes);
void uet_ccc_set_share(struct uet_ccc *ccc, uint8_t code);

/* RCCC. Credits and targets are the running totals of the wire. */
bool uet_ccc_uses_credits(const struct uet_ccc *ccc);
void uet_ccc_credit(struct uet_ccc *ccc, uint32_t credit);
uint32_t uet_ccc_credit_target(const struct uet_ccc *ccc, uint64_t backlog);
/* Whether only a credit, and no ACK, can let the next packet go. */
bool uet_ccc_starved(const struct uet_ccc *ccc);
/* Lets one packet go on no credit, in case the grants were lost. */
void uet_ccc_overdraw(struct uet_ccc *ccc);

/* RCCC, the receiver's side: one granter, and an account for each sender. */
struct uet_credit_account {
	uint32_t credit;
};

struct uet_credit_granter {
	struct list waiting;
};

void uet_granter_init(struct uet_credit_granter *granter,
		      const struct uet_cc_config *config);
void uet_account_init(struct uet_credit_account *account);
void uet_account_close(struct uet_credit_account *account);
void uet_granter_demand(struct uet_credit_granter *granter,
			struct uet_credit_account *account, uint32_t target);
/* An account whose credit has just grown, or NULL if none is due yet. */
struct uet_credit_account *uet_granter_grant(struct uet_credit_granter *granter,
					     uint64_t now_ns);
/* When uet_granter_grant() next has something, or UET_NEVER. */
uint64_t uet_granter_deadline(const struct uet_credit_granter *granter);

/* The choice among @paths paths, a power of two, for each burst. */
enum uet_path_verdict {
	UET_PATH_GOOD,
	UET_PATH_MARKED, /* ECN */
	UET_PATH_TRIMMED,
	UET_PATH_LOST,
};

struct uet_spray {
	uint16_t paths;
};

void uet_spray_init(struct uet_spray *spray, enum uet_spray_policy policy,
		    uint16_t paths, struct uet_rng *rng);
uint16_t uet_spray_next(struct uet_spray *spray, struct uet_rng *rng,
			uint64_t now_ns);
/* Called once an ACK, trim or loss event; @rtt_ns is the smoothed RTT. */
void uet_spray_feedback(struct uet_spray *spray, uint16_t path,
			enum uet_path_verdict verdict, uint64_t now_ns,
			uint64_t rtt_ns);

#endif
