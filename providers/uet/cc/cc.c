// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cc/cc.h"

#define KIB 1024

const char *const uet_cc_algorithm_names[] = {
	[UET_CC_NSCC] = "nscc",
	[UET_CC_RCCC] = "rccc",
	[UET_CC_BOTH] = "both",
	NULL,
};

const char *const uet_spray_policy_names[] = {
	[UET_SPRAY_REPS] = "reps",
	[UET_SPRAY_OBLIVIOUS] = "oblivious",
	[UET_SPRAY_SINGLE] = "single",
	NULL,
};

/* By share code: 14 equal ratios from 16 KiB to 4 MiB. */
static const uint16_t share_kib[] = {
	0,   16,  24,  35,  52,	  78,	116,  172,
	256, 380, 566, 841, 1250, 1857, 2760, 4096,
};

void uet_ccc_init(struct uet_ccc *ccc, const struct uet_cc_config *config,
		  bool credits, uint64_t now_ns)
{
	*ccc = (struct uet_ccc){
		.share = UINT32_MAX,
		.packet_size = config->packet_size,
		.algorithm = credits ? config->algorithm : UET_CC_NSCC,
	};
	uet_rccc_init(&ccc->rccc, config);
	uet_nscc_init(&ccc->nscc, config, now_ns);
}

static bool uses_nscc(const struct uet_ccc *ccc)
{
	return ccc->algorithm != UET_CC_RCCC;
}

void uet_ccc_ack(struct uet_ccc *ccc, uint64_t now_ns,
		 const struct uet_cc_ack *ack)
{
	uet_rccc_stop_speculating(&ccc->rccc);
	if (uses_nscc(ccc))
		uet_nscc_ack(&ccc->nscc, now_ns, ack, ccc->inflight);
}

void uet_ccc_loss(struct uet_ccc *ccc, uint64_t now_ns, uint32_t size)
{
	if (uses_nscc(ccc))
		uet_nscc_loss(&ccc->nscc, now_ns, size, ccc->inflight);
}

void uet_ccc_trim(struct uet_ccc *ccc, uint64_t now_ns, uint32_t size,
		  bool last_hop)
{
	uet_rccc_stop_speculating(&ccc->rccc);
	if (uses_nscc(ccc))
		uet_nscc_trim(&ccc->nscc, now_ns, size, ccc->inflight,
			      last_hop && uet_ccc_uses_credits(ccc));
}

uint8_t uet_cc_share_code(uint32_t bytes)
{
	uint8_t code = ARRAY_SIZE(share_kib) - 1;

	while (code > 1 && share_kib[code] > bytes / KIB)
		code--;
	return code;
}

void uet_ccc_set_share(struct uet_ccc *ccc, uint8_t code)
{
	uint32_t share = share_kib[code % ARRAY_SIZE(share_kib)] * KIB;
	uint32_t packet = ccc->packet_size + UET_RX_PACKET_COST;

	ccc->share = share ? share - min_u32(share, packet) : UINT32_MAX;
}

void uet_ccc_credit(struct uet_ccc *ccc, uint32_t credit)
{
	uet_rccc_credit(&ccc->rccc, credit);
}

uint32_t uet_ccc_credit_target(const struct uet_ccc *ccc, uint64_t backlog)
{
	uint32_t limit = min_u32(uet_ccc_window(ccc) + ccc->packet_size,
				 ccc->rccc.max_balance);

	return uet_rccc_target(&ccc->rccc, min_u64(backlog, limit));
}

bool uet_ccc_starved(const struct uet_ccc *ccc)
{
	return uet_ccc_lacks_credit(ccc) && !ccc->inflight_packets;
}

void uet_ccc_overdraw(struct uet_ccc *ccc)
{
	uet_rccc_overdraw(&ccc->rccc);
}

uint32_t uet_ccc_overdrawn_packets(const struct uet_ccc *ccc)
{
	int64_t owed = ccc->rccc.debt - ccc->rccc.balance;

	return owed > 0 ? (uint32_t)(owed / ccc->packet_size) : 0;
}
