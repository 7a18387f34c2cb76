/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Records what the rig's hosts send, loses chosen packets, and makes others. */
#ifndef UET_PROTOCOL_TAP_H
#define UET_PROTOCOL_TAP_H

#include "protocol/rig.h"

enum kind {
	ANY,
	REQUEST, /* with an SES request, in any mode */
	READ_DATA,
	ACK,
	NACK,
	RUDI_RESPONSE,
	FIRST_CP,
};

#define CP(name) (FIRST_CP + UET_CP_##name)

struct packet {
	uint64_t ns;
	const struct sim_host *from;
	enum kind kind;
	struct uet_route route;
	struct uet_pds_hdr pds;
	struct uet_ses_req req;
	struct uet_ses_response response;
	const uint8_t *body; /* what follows the headers, up to the trailer */
	uint32_t body_len;
};

/* Fails the test unless the standard, or docs/wire.md, allows the packet. */
void assert_legal(const struct packet *packet, const struct sim_packet *raw);

void tap_attach(void);
/* The queries below forget all so far. Pointers to packets stay good. */
void tap_clear(void);
/* Loses and alters no more. */
void tap_heal(void);

uint32_t count(const struct end *from, enum kind kind);
/* These fail the test if there is no such packet. */
const struct packet *nth(const struct end *from, enum kind kind, uint32_t n);
const struct packet *last(const struct end *from, enum kind kind);
/* Runs until @from has sent one more. */
const struct packet *await(const struct end *from, enum kind kind);

#define FOR_EVER UINT32_MAX

/* Lets @skip of them pass, then loses @amount. They are still recorded. */
void lose(const struct end *from, enum kind kind, uint32_t skip,
	  uint32_t amount);

/* @edit sees each packet after it is recorded, and may change all but sizes. */
void alter(void (*edit)(struct packet *packet));

/* Builds the packet from its fields, with a good trailer. */
struct sim_packet *packet_build(const struct packet *packet);
/* Hands it to its destination unrecorded, and lets a round trip pass. */
void inject(const struct packet *packet);

/* What the receiver of @request might answer. */
struct packet nack_for(const struct packet *request, uint8_t code);
/* What the sender of @request might send on the same PDC. */
struct packet control_like(const struct packet *request, enum uet_ctl_type type,
			   uint32_t psn, uint32_t payload);

static inline uint32_t ack_psn(const struct packet *ack)
{
	return ack->pds.ack.cack_psn + ack->pds.ack.ack_psn_offset;
}

static inline bool sacks(const struct packet *ack, uint32_t psn)
{
	uint32_t bit =
		psn - (ack->pds.ack.cack_psn + ack->pds.ack.sack_psn_offset);

	return bit < UET_SACK_BITS && ack->pds.ack.sack_bitmap >> bit & 1;
}

static inline uint16_t path_of(const struct packet *packet)
{
	return uet_port_path(&net->config.host.ses.pds.ports,
			     packet->route.sport);
}

#endif
