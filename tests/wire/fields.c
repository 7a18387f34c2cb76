// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fields.h"

#include <endian.h>

struct field {
	const char *name;
	size_t offset;
	size_t size;
};

#define MEMBER(path) \
	offsetof(struct header, path), sizeof(((struct header *)0)->path)
/* NOLINTBEGIN(bugprone-macro-parentheses): these are member names. */
#define FIELD(group, member)                          \
	{                                             \
		.name = #member, MEMBER(group.member) \
	}
/* NOLINTEND(bugprone-macro-parentheses) */
#define PROLOGUE FIELD(pds, type), FIELD(pds, next_hdr), FIELD(pds, ctl_type)

static const struct field pds_uud_fields[] = {
	PROLOGUE,
	{},
};

static const struct field pds_req_fields[] = {
	PROLOGUE,
	FIELD(pds.req, retx),
	FIELD(pds.req, ar),
	FIELD(pds.req, syn),
	FIELD(pds.req, psn),
	FIELD(pds.req, spdcid),
	FIELD(pds.req, dpdcid),
	FIELD(pds.req, psn_offset),
	FIELD(pds.req, clear_psn_offset),
	FIELD(pds.req, ccc_id),
	FIELD(pds.req, credit_target),
	FIELD(pds.req, isrod),
	FIELD(pds.req, probe_opaque),
	FIELD(pds.req, payload),
	{},
};

static const struct field pds_ack_fields[] = {
	PROLOGUE,
	FIELD(pds.ack, m),
	FIELD(pds.ack, retx),
	FIELD(pds.ack, p),
	FIELD(pds.ack, req),
	FIELD(pds.ack, ack_psn_offset),
	FIELD(pds.ack, cack_psn),
	FIELD(pds.ack, spdcid),
	FIELD(pds.ack, dpdcid),
	FIELD(pds.ack, cc_type),
	FIELD(pds.ack, cc_flags),
	FIELD(pds.ack, mpr),
	FIELD(pds.ack, sack_psn_offset),
	FIELD(pds.ack, sack_bitmap),
	FIELD(pds.ack, service_time),
	FIELD(pds.ack, rc),
	FIELD(pds.ack, rcv_cwnd_pend),
	FIELD(pds.ack, rcvd_bytes),
	FIELD(pds.ack, credit),
	FIELD(pds.ack, ooo_count),
	{},
};

static const struct field pds_nack_fields[] = {
	PROLOGUE,
	FIELD(pds.nack, m),
	FIELD(pds.nack, retx),
	FIELD(pds.nack, nt),
	FIELD(pds.nack, nack_code),
	FIELD(pds.nack, vendor_code),
	FIELD(pds.nack, nack_psn),
	FIELD(pds.nack, spdcid),
	FIELD(pds.nack, dpdcid),
	FIELD(pds.nack, payload),
	FIELD(pds.nack, nccx_type),
	{},
};

static const struct field pds_rudi_fields[] = {
	PROLOGUE,
	FIELD(pds.rudi, m),
	FIELD(pds.rudi, retx),
	FIELD(pds.rudi, pkt_id),
	{},
};

static const struct field request_fields[] = {
	FIELD(request, opcode),
	FIELD(request, version),
	FIELD(request, dc),
	FIELD(request, ie),
	FIELD(request, rel),
	FIELD(request, hd),
	FIELD(request, eom),
	FIELD(request, som),
	FIELD(request, message_id),
	FIELD(request, ri_generation),
	FIELD(request, job_id),
	FIELD(request, pid_on_fep),
	FIELD(request, resource_index),
	FIELD(request, buffer_offset),
	FIELD(request, initiator),
	FIELD(request, match_bits),
	FIELD(request, header_data),
	FIELD(request, payload_length),
	FIELD(request, message_offset),
	FIELD(request, request_length),
	{},
};

static const struct field response_fields[] = {
	FIELD(response, list),
	FIELD(response, opcode),
	FIELD(response, version),
	FIELD(response, return_code),
	FIELD(response, message_id),
	FIELD(response, ri_generation),
	FIELD(response, job_id),
	FIELD(response, modified_length),
	FIELD(response, read_request_message_id),
	FIELD(response, payload_length),
	FIELD(response, message_offset),
	FIELD(response, original_request_psn),
	{},
};

static const struct field atomic_fields[] = {
	FIELD(atomic, opcode),		 FIELD(atomic, datatype),
	FIELD(atomic, semantic_control), FIELD(atomic, compare_value),
	FIELD(atomic, swap_value),	 {},
};

static const struct field rendezvous_fields[] = {
	FIELD(rendezvous, eager_length),
	FIELD(rendezvous, read_ri_generation),
	FIELD(rendezvous, read_pid_on_fep),
	FIELD(rendezvous, read_resource_index),
	FIELD(rendezvous, read_offset),
	FIELD(rendezvous, read_memory_key),
	{},
};

static const struct field *pds_fields(uint8_t type)
{
	switch (type) {
	case UET_PDS_UUD_REQ:
		return pds_uud_fields;
	case UET_PDS_RUDI_REQ:
	case UET_PDS_RUDI_RESP:
		return pds_rudi_fields;
	case UET_PDS_ACK:
	case UET_PDS_ACK_CC:
	case UET_PDS_ACK_CCX:
		return pds_ack_fields;
	case UET_PDS_NACK:
	case UET_PDS_NACK_CCX:
		return pds_nack_fields;
	default:
		return pds_req_fields;
	}
}

static const struct field *fields_of(const struct header *header)
{
	static const struct field *const by_kind[] = {
		[HEADER_REQUEST] = request_fields,
		[HEADER_RESPONSE] = response_fields,
		[HEADER_ATOMIC] = atomic_fields,
		[HEADER_RENDEZVOUS] = rendezvous_fields,
	};

	return header->kind == HEADER_PDS ? pds_fields(header->pds.type) :
					    by_kind[header->kind];
}

static const struct field *find(const struct header *header, const char *name)
{
	const struct field *field = fields_of(header);

	while (field->name && strcmp(field->name, name))
		field++;
	if (!field->name)
		fail_msg("no field is called %s", name);
	return field;
}

/* Which byte of a field has weight 256^@n. An operand is always big-endian. */
static size_t byte_offset(const struct field *field, size_t n)
{
	bool big =
		BYTE_ORDER == BIG_ENDIAN || field->size == UET_SES_OPERAND_LEN;

	return field->offset + (big ? field->size - 1 - n : n);
}

field_value header_get(const struct header *header, const char *name)
{
	const struct field *field = find(header, name);
	const uint8_t *bytes = (const uint8_t *)header;
	field_value value = 0;

	for (size_t n = 0; n < field->size; n++)
		value |= (field_value)bytes[byte_offset(field, n)] << 8 * n;
	return value;
}

void header_set(struct header *header, const char *name, field_value value)
{
	const struct field *field = find(header, name);
	uint8_t *bytes = (uint8_t *)header;

	for (size_t n = 0; n < field->size; n++)
		bytes[byte_offset(field, n)] = (uint8_t)(value >> 8 * n);
}

const char *header_difference(const struct header *a, const struct header *b)
{
	for (const struct field *field = fields_of(a); field->name; field++)
		if (memcmp((const uint8_t *)a + field->offset,
			   (const uint8_t *)b + field->offset, field->size))
			return field->name;
	return NULL;
}

void header_init(struct header *header, enum header_kind kind, uint8_t form)
{
	memset(header, 0, sizeof(*header));
	header->kind = kind;
	header->form = form;
}

uint32_t header_parse(struct header *header, const uint8_t *buf, uint32_t len)
{
	switch (header->kind) {
	case HEADER_PDS:
		return uet_pds_hdr_parse(&header->pds, buf, len);
	case HEADER_REQUEST:
		return uet_ses_req_parse(&header->request, header->form, buf,
					 len);
	case HEADER_RESPONSE:
		return uet_ses_response_parse(&header->response, header->form,
					      buf, len);
	case HEADER_ATOMIC:
		return uet_ses_atomic_parse(&header->atomic, buf, len);
	default:
		return uet_ses_rendezvous_parse(&header->rendezvous, buf, len);
	}
}

uint32_t header_build(uint8_t *buf, const struct header *header)
{
	switch (header->kind) {
	case HEADER_PDS:
		return uet_pds_hdr_build(buf, &header->pds);
	case HEADER_REQUEST:
		return uet_ses_req_build(buf, header->form, &header->request);
	case HEADER_RESPONSE:
		return uet_ses_response_build(buf, header->form,
					      &header->response);
	case HEADER_ATOMIC:
		return uet_ses_atomic_build(buf, &header->atomic);
	default:
		return uet_ses_rendezvous_build(buf, &header->rendezvous);
	}
}
