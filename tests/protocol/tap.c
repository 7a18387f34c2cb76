// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "protocol/tap.h"

#include "wire/crc.h"

#define MAX_RULES 8

struct record {
	struct list node;
	struct packet packet;
	uint8_t bytes[];
};

static struct {
	struct list records;
	struct rule {
		const struct end *from;
		enum kind kind;
		uint32_t skip;
		uint32_t amount;
	} rules[MAX_RULES];
	unsigned int num_rules;
	void (*edit)(struct packet *packet);
} tap;

static uint32_t trailer_len(void)
{
	return net->config.host.ses.pds.crc ? UET_CRC_LEN : 0;
}

static bool has_request(const struct uet_pds_hdr *hdr)
{
	return hdr->type != UET_PDS_CP && hdr->next_hdr != UET_HDR_NONE &&
	       hdr->next_hdr <= UET_HDR_REQUEST_STD;
}

static bool has_response(const struct uet_pds_hdr *hdr)
{
	return hdr->type != UET_PDS_CP && hdr->next_hdr >= UET_HDR_RESPONSE &&
	       hdr->next_hdr <= UET_HDR_RESPONSE_DATA_SMALL;
}

static enum kind kind_of(const struct uet_pds_hdr *hdr)
{
	switch (hdr->type) {
	case UET_PDS_ACK:
	case UET_PDS_ACK_CC:
		return ACK;
	case UET_PDS_NACK:
		return NACK;
	case UET_PDS_RUDI_RESP:
		return RUDI_RESPONSE;
	case UET_PDS_CP:
		return FIRST_CP + hdr->ctl_type;
	default:
		return has_request(hdr) ? REQUEST : READ_DATA;
	}
}

static void parse(struct packet *packet, const uint8_t *bytes, uint32_t len)
{
	const struct uet_pds_hdr *hdr = &packet->pds;
	uint32_t at = uet_pds_hdr_parse(&packet->pds, bytes, len);
	uint32_t ses_len = 0;

	assert_int_not_equal(at, 0);
	if (has_request(hdr))
		ses_len = uet_ses_req_parse(&packet->req, hdr->next_hdr,
					    bytes + at, len - at);
	else if (has_response(hdr))
		ses_len = uet_ses_response_parse(
			&packet->response, hdr->next_hdr, bytes + at, len - at);
	assert_true(ses_len || hdr->type == UET_PDS_CP || !hdr->next_hdr);
	packet->kind = kind_of(hdr);
	packet->body = bytes + at + ses_len;
	packet->body_len = len - at - ses_len;
}

struct sim_packet *packet_build(const struct packet *packet)
{
	const struct uet_pds_hdr *hdr = &packet->pds;
	uint8_t bytes[SIM_MAX_PACKET] = { 0 };
	uint32_t len = uet_pds_hdr_build(bytes, hdr);
	struct sim_packet *raw;

	if (has_request(hdr))
		len += uet_ses_req_build(bytes + len, hdr->next_hdr,
					 &packet->req);
	else if (has_response(hdr))
		len += uet_ses_response_build(bytes + len, hdr->next_hdr,
					      &packet->response);
	if (packet->body_len)
		memcpy(bytes + len, packet->body, packet->body_len);
	raw = sim_packet_new(&packet->route, bytes,
			     len + packet->body_len + trailer_len());
	sim_packet_seal(net, raw);
	return raw;
}

static bool matches(const struct packet *packet, const struct end *from,
		    enum kind kind)
{
	return packet->from == from->host &&
	       (kind == ANY || kind == packet->kind);
}

static bool is_lost(const struct packet *packet)
{
	bool lost = false;

	for (unsigned int i = 0; i < tap.num_rules; i++) {
		struct rule *rule = &tap.rules[i];

		if (!matches(packet, rule->from, rule->kind) || !rule->amount)
			continue;
		if (rule->skip) {
			rule->skip--;
		} else {
			rule->amount--;
			lost = true;
		}
	}
	return lost;
}

static void apply_edit(struct packet packet, struct sim_packet *raw)
{
	struct sim_packet *edited;

	tap.edit(&packet);
	edited = packet_build(&packet);
	assert_int_equal(edited->len, raw->len);
	memcpy(raw->data, edited->data, raw->len);
	raw->route = packet.route;
	sim_packet_free(edited);
}

static enum sim_verdict hook(struct sim *sim, struct sim_packet *raw)
{
	struct record *record = sim_alloc(sim, sizeof(*record) + raw->len);
	struct packet *packet = &record->packet;

	packet->ns = sim->now_ns;
	packet->from = raw->from;
	packet->route = raw->route;
	memcpy(record->bytes, raw->data, raw->len);
	parse(packet, record->bytes, raw->len - trailer_len());
	list_add_tail(&tap.records, &record->node);
	assert_legal(packet, raw);

	if (tap.edit)
		apply_edit(*packet, raw);
	return is_lost(packet) ? SIM_DROP : SIM_PASS;
}

void tap_clear(void)
{
	list_init(&tap.records);
}

void tap_heal(void)
{
	tap.num_rules = 0;
	tap.edit = NULL;
}

void tap_attach(void)
{
	tap_clear();
	tap_heal();
	net->hook = hook;
}

uint32_t count(const struct end *from, enum kind kind)
{
	const struct record *record;
	uint32_t found = 0;

	list_for_each(&tap.records, record, node)
		found += matches(&record->packet, from, kind);
	return found;
}

const struct packet *nth(const struct end *from, enum kind kind, uint32_t n)
{
	const struct record *record;

	list_for_each(&tap.records, record, node)
		if (matches(&record->packet, from, kind) && !n--)
			return &record->packet;
	fail_msg("host %u has sent too few packets of kind %d",
		 from->host->index, kind);
	__builtin_unreachable();
}

const struct packet *last(const struct end *from, enum kind kind)
{
	return nth(from, kind, count(from, kind) - 1);
}

const struct packet *await(const struct end *from, enum kind kind)
{
	uint64_t end_ns = net->now_ns + 2 * IDLE_NS;
	uint32_t before = count(from, kind);

	while (count(from, kind) == before && sim_step(net, end_ns))
		;
	return nth(from, kind, before);
}

void lose(const struct end *from, enum kind kind, uint32_t skip,
	  uint32_t amount)
{
	assert_true(tap.num_rules < MAX_RULES);
	tap.rules[tap.num_rules++] = (struct rule){ from, kind, skip, amount };
}

void alter(void (*edit)(struct packet *packet))
{
	tap.edit = edit;
}

void inject(const struct packet *packet)
{
	sim_inject(net, packet_build(packet), 0);
	run(ROUND_TRIP_NS);
}

struct packet nack_for(const struct packet *request, uint8_t code)
{
	const struct uet_pds_req *req = &request->pds.req;
	struct packet nack = {
		.route = request->route,
		.pds.type = UET_PDS_NACK,
		.pds.nack = {
			.retx = req->retx,
			.nack_code = code,
			.nack_psn = req->psn,
			.spdcid = req->syn ? 0 : req->dpdcid,
			.dpdcid = req->spdcid,
		},
	};

	nack.route.src = request->route.dst;
	nack.route.dst = request->route.src;
	nack.route.sport = request->route.dport + path_of(request);
	nack.route.dport = request->route.sport - path_of(request);
	return nack;
}

struct packet control_like(const struct packet *request, enum uet_ctl_type type,
			   uint32_t psn, uint32_t payload)
{
	return (struct packet){
		.route = request->route,
		.pds.type = UET_PDS_CP,
		.pds.ctl_type = type,
		.pds.req = {
			.ar = true,
			.psn = psn,
			.spdcid = request->pds.req.spdcid,
			.dpdcid = request->pds.req.dpdcid,
			.payload = payload,
		},
	};
}
