// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Packets from the sample generators of XDP2, an independent implementation.
 * UET_VECTORS names a directory with a .pcap and a .tsv for each set. A row of
 * the .tsv has a packet's number from 1, its name, a field, and a hex value.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fields.h"

#define PCAP_MAGIC 0xa1b2c3d4
#define UET_OFFSET 42 /* Ethernet, IPv4, UDP */

struct packet {
	uint32_t len;
	uint8_t bytes[256];
	struct header pds, ses, atomic;
};

static const char *directory;

static FILE *open_vectors(const char *set, const char *suffix)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/xdp2-%s.%s", directory, set, suffix);
	file = fopen(path, "re");
	if (!file)
		fail_msg("cannot read %s", path);
	return file;
}

static void read_packet(FILE *pcap, struct packet *packet)
{
	uint32_t record[4];

	memset(packet, 0, sizeof(*packet));
	assert_int_equal(fread(record, sizeof(record), 1, pcap), 1);
	packet->len = le32toh(record[2]) - UET_OFFSET;
	assert_in_range(packet->len, 1, sizeof(packet->bytes));
	assert_int_equal(fseek(pcap, UET_OFFSET, SEEK_CUR), 0);
	assert_int_equal(fread(packet->bytes, packet->len, 1, pcap), 1);
}

/* Reads past the packet, into zeros, where XDP2's header is shorter. */
static uint32_t parse_packet(struct packet *packet)
{
	const uint32_t room = sizeof(packet->bytes);
	uint8_t form, opcode;
	uint32_t at;

	header_init(&packet->pds, HEADER_PDS, 0);
	at = header_parse(&packet->pds, packet->bytes, room);
	assert_int_not_equal(at, 0);

	form = packet->pds.pds.next_hdr;
	header_init(&packet->ses,
		    form < UET_HDR_RESPONSE ? HEADER_REQUEST : HEADER_RESPONSE,
		    form);
	at += header_parse(&packet->ses, packet->bytes + at, room - at);

	opcode = packet->ses.request.opcode;
	if (packet->ses.kind != HEADER_REQUEST ||
	    (opcode != UET_OP_ATOMIC && opcode != UET_OP_FETCHING_ATOMIC))
		return at;
	header_init(&packet->atomic, HEADER_ATOMIC, 0);
	return at +
	       header_parse(&packet->atomic, packet->bytes + at, room - at);
}

static void check_rebuilt(const struct packet *packet)
{
	const struct uet_pds_hdr *pds = &packet->pds.pds;
	uint8_t built[sizeof(packet->bytes)];
	uint32_t len = header_build(built, &packet->pds);

	if (pds->next_hdr != UET_HDR_NONE)
		len += header_build(built + len, &packet->ses);
	if (packet->atomic.kind == HEADER_ATOMIC)
		len += header_build(built + len, &packet->atomic);

	/* Sources disagree on where use_rsv_pdc is, so we never send it. */
	if ((pds->type <= UET_PDS_ROD_REQ || pds->type >= UET_PDS_RUD_CC_REQ) &&
	    pds->req.syn)
		built[10] |= packet->bytes[10] & 0x80;
	assert_memory_equal(built, packet->bytes, len);
}

static field_value parsed_value(const struct packet *packet, const char *field)
{
	const struct uet_ses_req *req = &packet->ses.request;
	uint64_t tokens = req->opcode == UET_OP_DEFERRABLE_RTR ?
				  req->match_bits :
				  req->buffer_offset;
	const char *name = strchrnul(field, '.') + 1;

	if (!strcmp(name, "initiator_token"))
		return tokens >> 32;
	if (!strcmp(name, "target_token"))
		return (uint32_t)tokens;
	if (!strcmp(name, "response_message_id"))
		name = "message_id";
	else if (!strncmp(name, "atomic_", strlen("atomic_")))
		name += strlen("atomic_");

	if (!strncmp(field, "pds.", 4))
		return header_get(&packet->pds, name);
	if (!strncmp(field, "ses.", 4))
		return header_get(&packet->ses, name);
	return header_get(&packet->atomic, name);
}

static field_value from_hex(const char *digits)
{
	field_value value = 0;

	for (; *digits; digits++)
		value = value << 4 | strtoul((char[]){ *digits, 0 }, NULL, 16);
	return value;
}

/* Unless @same_layout, only the listed fields can be compared. */
static void check_set(const char *set, bool same_layout)
{
	FILE *pcap = open_vectors(set, "pcap"), *tsv = open_vectors(set, "tsv");
	char number[8], name[64], field[64], hex[40];
	unsigned int packets = 0, fields = 0;
	struct packet packet = {};
	uint32_t file_header[6];

	assert_int_equal(fread(file_header, sizeof(file_header), 1, pcap), 1);
	assert_int_equal(le32toh(file_header[0]), PCAP_MAGIC);
	assert_int_equal(fscanf(tsv, "%*[^\n]"), 0);

	while (fscanf(tsv, "%7s %63s %63s 0x%39s", number, name, field, hex) ==
	       4) {
		if (strtoul(number, NULL, 10) != packets) {
			uint32_t len;

			read_packet(pcap, &packet);
			packets++;
			len = parse_packet(&packet);
			if (same_layout) {
				assert_int_equal(len, packet.len);
				check_rebuilt(&packet);
			}
		}
		if (!strcmp(field, "pds.use_rsv_pdc"))
			continue;
		if (parsed_value(&packet, field) != from_hex(hex))
			fail_msg("%s: %s is not 0x%s", name, field, hex);
		fields++;
	}
	assert_true(feof(tsv));
	assert_int_equal(fgetc(pcap), EOF);
	assert_int_not_equal(fields, 0);
	print_message("%u fields of %u packets\n", fields, packets);
	fclose(tsv);
	fclose(pcap);
}

static void packets_that_agree(void **state)
{
	check_set("agree", true);
	check_set("more", true);
}

static void packets_where_xdp2_departs(void **state)
{
	check_set("differ", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_that_agree),
		cmocka_unit_test(packets_where_xdp2_departs),
	};

	directory = getenv("UET_VECTORS") ?: DEFAULT_VECTORS;
	if (access(directory, R_OK)) {
		printf("skipped: no vectors in %s; set UET_VECTORS\n",
		       directory);
		return 77;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
