// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Makes hostile packets from honest ones. Bytes drawn at random would stop at
 * the CRC, or else at a PDCID, a PSN, a QP number or a key.
 */
#include "fuzz/fuzz.h"
#include "ses/mapping.h"
#include "wire/crc.h"

#define MAX_EDITS 4
#define HEADERS_LEN 96 /* where edits fall */

struct draft {
	struct uet_route route;
	uint32_t len; /* without the trailer */
	uint8_t data[SIM_MAX_PACKET];
};

static uint32_t trailer_len(const struct fuzz_world *world)
{
	return world->sim->config.host.ses.pds.crc ? UET_CRC_LEN : 0;
}

static const struct sim_packet *pick(const struct fuzz_world *world,
				     struct fuzz_input *input)
{
	uint32_t age = fuzz_byte(input);

	return world->recent[(world->num_seen - 1 - age) % FUZZ_RECENT];
}

/* Appends @packet from @offset on. */
static void append(const struct fuzz_world *world, struct draft *draft,
		   const struct sim_packet *packet, uint32_t offset)
{
	uint32_t len = packet->len - trailer_len(world) - offset;

	memcpy(draft->data + draft->len, packet->data + offset, len);
	draft->len += len;
}

/* Adds a small number to the big-endian field that ends at @last. */
static void nudge(struct draft *draft, uint32_t last, int delta)
{
	for (uint32_t i = 0; i < sizeof(uint32_t) && i <= last; i++) {
		delta += draft->data[last - i];
		draft->data[last - i] = (uint8_t)delta;
		delta >>= 8;
	}
}

static void resize(struct draft *draft, uint32_t len)
{
	len = min_u32(len, SIM_MAX_PACKET - UET_CRC_LEN);
	if (len > draft->len)
		memset(draft->data + draft->len, 0, len - draft->len);
	draft->len = len;
}

static void edit(struct draft *draft, struct fuzz_input *input)
{
	uint8_t how = fuzz_byte(input), where = fuzz_byte(input);
	uint8_t value = fuzz_byte(input);
	uint32_t at = where % HEADERS_LEN;

	switch (how % 8) {
	case 0:
		resize(draft, where << 6 | value >> 2);
		break;
	case 1:
		resize(draft, draft->len - min_u32(draft->len, where) + value);
		break;
	case 2:
		draft->route.tos = value;
		draft->route.sport += (int8_t)where / 8;
		break;
	case 3:
	case 4:
		if (at < draft->len)
			nudge(draft, at, (int8_t)value);
		break;
	default:
		if (at < draft->len)
			draft->data[at] ^= value;
	}
}

static void edit_and_send(struct fuzz_world *world, struct draft *draft,
			  struct fuzz_input *input)
{
	struct sim_packet *packet;

	for (int edits = fuzz_byte(input) % MAX_EDITS; edits; edits--)
		edit(draft, input);
	packet = sim_packet_new(&draft->route, NULL,
				draft->len + trailer_len(world));
	memcpy(packet->data, draft->data, draft->len);
	sim_packet_seal(world->sim, packet);
	sim_inject(world->sim, packet, 0);
}

void fuzz_send_edited(struct fuzz_world *world, struct fuzz_input *input)
{
	const struct sim_packet *model = pick(world, input);
	struct draft draft;

	if (!model)
		return;
	draft.route = model->route;
	draft.len = 0;
	append(world, &draft, model, 0);
	edit_and_send(world, &draft, input);
}

/* Where a header keeps what ties it to a PDC. */
struct ties {
	uint32_t *psn;
	uint16_t *spdcid;
	uint16_t *dpdcid;
};

static struct ties ties_of(struct uet_pds_hdr *hdr)
{
	switch (hdr->type) {
	case UET_PDS_ACK:
	case UET_PDS_ACK_CC:
	case UET_PDS_ACK_CCX:
		return (struct ties){ &hdr->ack.cack_psn, &hdr->ack.spdcid,
				      &hdr->ack.dpdcid };
	case UET_PDS_NACK:
	case UET_PDS_NACK_CCX:
		return (struct ties){ &hdr->nack.nack_psn, &hdr->nack.spdcid,
				      &hdr->nack.dpdcid };
	case UET_PDS_RUDI_REQ:
	case UET_PDS_RUDI_RESP:
		return (struct ties){ .psn = &hdr->rudi.pkt_id };
	default:
		return (struct ties){ &hdr->req.psn, &hdr->req.spdcid,
				      &hdr->req.dpdcid };
	}
}

static struct uet_route reversed(const struct fuzz_world *world,
				 const struct sim_packet *model)
{
	const struct sim_host *to = model->from;
	const struct sim_host *from = &world->sim->hosts[!to->index];
	const struct uet_port_plan *ports = &to->config.ses.pds.ports;
	struct uet_route route = sim_route(from, &to->ip);

	route.sport = uet_source_port(ports, from->pid, 0);
	route.dport = uet_dest_port(ports, to->pid);
	return route;
}

/*
 * A PDS header of the input's own, on the PDC of one recent packet, in either
 * direction; then the SES part of another.
 */
void fuzz_send_forged(struct fuzz_world *world, struct fuzz_input *input)
{
	const struct sim_packet *model = pick(world, input);
	const struct sim_packet *body = pick(world, input);
	uint8_t raw[UET_PDS_MAX_LEN] = { fuzz_byte(input) };
	uint8_t how = fuzz_byte(input);
	struct uet_pds_hdr old, hdr;
	struct ties from, to;
	struct draft draft;

	raw[0] &= 0x7f;
	for (uint32_t i = 1; i < uet_pds_hdr_len(raw[0] >> 3); i++)
		raw[i] = fuzz_byte(input);
	if (!model || !uet_pds_hdr_parse(&hdr, raw, sizeof(raw)))
		return;
	uet_pds_hdr_parse(&old, model->data, model->len);
	from = ties_of(&old);
	to = ties_of(&hdr);

	*to.psn = *from.psn + (int8_t)*to.psn * (how & 2 ? 16 : 1);
	if (to.spdcid && from.spdcid) {
		*to.spdcid = how & 1 ? *from.dpdcid : *from.spdcid;
		*to.dpdcid = how & 1 ? *from.spdcid : *from.dpdcid;
	}
	if (to.psn == &hdr.ack.cack_psn) {
		hdr.ack.ack_psn_offset %= 8;
		hdr.ack.sack_psn_offset %= 128;
	} else if (to.psn == &hdr.nack.nack_psn) {
		hdr.nack.payload = *to.psn + (int8_t)hdr.nack.payload;
	} else if (to.psn == &hdr.req.psn && how & 4) {
		hdr.req.payload = *to.psn + (int8_t)hdr.req.payload;
		hdr.req.clear_psn_offset %= 8;
		hdr.req.psn_offset %= 8;
	}

	draft.route = how & 1 ? reversed(world, model) : model->route;
	draft.len = uet_pds_hdr_build(draft.data, &hdr);
	if (body)
		append(world, &draft, body,
		       uet_pds_hdr_parse(&old, body->data, body->len));
	edit_and_send(world, &draft, input);
}

/* A recent request, some PSNs on, aimed at the edges of any region. */
void fuzz_send_request(struct fuzz_world *world, struct fuzz_input *input)
{
	const struct sim_packet *model = pick(world, input);
	const struct uet_ses_region *region;
	const struct fuzz_host *target;
	uint8_t how = fuzz_byte(input);
	struct uet_pds_hdr hdr;
	struct uet_ses_req req;
	struct draft draft;
	uint32_t hdr_len;

	if (!model)
		return;
	hdr_len = uet_pds_hdr_parse(&hdr, model->data, model->len);
	if (hdr.type == UET_PDS_CP ||
	    !uet_ses_req_parse(&req, hdr.next_hdr, model->data + hdr_len,
			       model->len - hdr_len))
		return;

	target = &world->hosts[!model->from->index];
	region = how % 8 < FUZZ_REGIONS ? &target->regions[how % 8]->ses :
					  &target->window;
	req.match_bits += (uint64_t)region->key - uet_req_key(&req);
	req.buffer_offset = region->iova + (int8_t)fuzz_byte(input) +
			    (how & 8 ? region->length - req.request_length : 0);
	*ties_of(&hdr).psn += how >> 4;

	draft.route = model->route;
	draft.len = uet_pds_hdr_build(draft.data, &hdr);
	draft.len +=
		uet_ses_req_build(draft.data + draft.len, hdr.next_hdr, &req);
	append(world, &draft, model, draft.len);
	edit_and_send(world, &draft, input);
}
