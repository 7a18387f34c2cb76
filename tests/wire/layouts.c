// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Every header, against a second statement of its layout. A round trip alone
 * would pass a mistake that the builder and the parser share.
 */
#include <stdio.h>
#include <stdlib.h>

#include "fields.h"
#include "util/rng.h"

#define SEEDS 500
#define UNTOUCHED 0xa5

/*
 * Fields from the most significant bit down, as NAME:BITS. With =LOW or
 * =LOW-HIGH the layout holds for those values only. "_" is reserved.
 */
struct layout {
	enum header_kind kind;
	uint8_t form;
	const char *fields;
};

#define PDS(types) "type:5=" types " next_hdr:4 "
#define OPEN "psn:32 spdcid:16 dpdcid:16 "
#define OPENING "psn:32 spdcid:16 _:4 psn_offset:12 "
#define REQ(types, syn) \
	PDS(types) "_:2 retx:1 ar:1 syn:1=" syn " _:2 clear_psn_offset:16 "
#define REQ_CC "ccc_id:8 credit_target:24"
#define CP(syn)                                                   \
	"type:5=11 ctl_type:4 _:1 isrod:1 retx:1 ar:1 syn:1=" syn \
	" _:2 probe_opaque:16 "
#define ACK(type)                                         \
	PDS(type)                                         \
	"_:1 m:1 retx:1 p:1 req:2 _:1 ack_psn_offset:16 " \
	"cack_psn:32 spdcid:16 dpdcid:16 "
#define SACK(cc_types)                                                \
	"cc_type:4=" cc_types " cc_flags:4 mpr:8 sack_psn_offset:16 " \
	"sack_bitmap:64 "
#define NACK(type)                                           \
	PDS(type)                                            \
	"_:1 m:1 retx:1 nt:1 _:3 nack_code:8 vendor_code:8 " \
	"nack_psn:32 spdcid:16 dpdcid:16 payload:32 "

#define SES(hd, som)                                                          \
	"_:2 opcode:6 version:2 dc:1 ie:1 rel:1 hd:1=" hd " eom:1 som:1=" som \
	" "
#define TARGET \
	"ri_generation:8 job_id:24 _:4 pid_on_fep:12 _:4 resource_index:12 "
#define SHORT(hd) SES(hd, "0-1") "_:2 request_length:14 " TARGET
#define MATCH "initiator:32 match_bits:64 "
#define STANDARD(som) \
	SES("0-1", som) "message_id:16 " TARGET "buffer_offset:64 " MATCH
#define RESPONSE "list:2 opcode:6 version:2 return_code:6 "
#define ATOMIC(opcodes) \
	"opcode:8=" opcodes " datatype:8 semantic_control:8 _:8 "

static const struct layout layouts[] = {
	{ HEADER_PDS, 0, REQ("2-3", "0") OPEN },
	{ HEADER_PDS, 0, REQ("2-3", "1") OPENING },
	{ HEADER_PDS, 0, REQ("13-14", "0") OPEN REQ_CC },
	{ HEADER_PDS, 0, REQ("13-14", "1") OPENING REQ_CC },
	{ HEADER_PDS, 0, CP("0") OPEN "payload:32" },
	{ HEADER_PDS, 0, CP("1") OPENING "payload:32" },
	{ HEADER_PDS, 0, PDS("4-5") "_:1 m:1 retx:1 _:20 pkt_id:32" },
	{ HEADER_PDS, 0, PDS("6") "_:23" },
	{ HEADER_PDS, 0, ACK("7") },
	{ HEADER_PDS, 0,
	  ACK("8") SACK("0") "service_time:16 rc:1 rcv_cwnd_pend:7 "
			     "rcvd_bytes:24 ooo_count:16" },
	{ HEADER_PDS, 0, ACK("8") SACK("1") "credit:24 _:24 ooo_count:16" },
	{ HEADER_PDS, 0, ACK("9") SACK("0-15") "_:128" },
	{ HEADER_PDS, 0, NACK("10") },
	{ HEADER_PDS, 0, NACK("12") "nccx_type:4 _:124" },

	{ HEADER_REQUEST, 1, SHORT("0-1") "buffer_offset:64" },
	{ HEADER_REQUEST, 2, SHORT("0") "buffer_offset:64 " MATCH },
	{ HEADER_REQUEST, 2, SHORT("1") "header_data:64 " MATCH },
	{ HEADER_REQUEST, 3, STANDARD("1") "header_data:64 request_length:32" },
	{ HEADER_REQUEST, 3,
	  STANDARD("0") "_:18 payload_length:14 message_offset:32 "
			"request_length:32" },

	{ HEADER_RESPONSE, 4,
	  RESPONSE "message_id:16 ri_generation:8 job_id:24 "
		   "modified_length:32" },
	{ HEADER_RESPONSE, 5,
	  RESPONSE
	  "message_id:16 _:8 job_id:24 read_request_message_id:16 "
	  "_:2 payload_length:14 modified_length:32 message_offset:32" },
	{ HEADER_RESPONSE, 6,
	  RESPONSE "_:2 payload_length:14 _:8 job_id:24 "
		   "original_request_psn:32" },

	{ HEADER_ATOMIC, 0, ATOMIC("0-12") },
	{ HEADER_ATOMIC, 0,
	  ATOMIC("13-19") "compare_value:128 swap_value:128" },
	{ HEADER_ATOMIC, 0, ATOMIC("20-255") },
	{ HEADER_RENDEZVOUS, 0,
	  "eager_length:32 read_ri_generation:8 read_pid_on_fep:12 "
	  "read_resource_index:12 read_offset:64 read_memory_key:64" },
};

/* One header with random fields, in each of its shapes. */
struct sample {
	const struct layout *layout;
	unsigned int seed;
	struct header header;
	uint32_t len;
	uint8_t bytes[MAX_HEADER_LEN];
	uint8_t noisy[MAX_HEADER_LEN]; /* with random reserved bits */
};

static void pack(uint8_t *bytes, size_t at, size_t bits, field_value value)
{
	for (; bits--; at++)
		bytes[at / 8] |= (uint8_t)((value >> bits & 1) << (7 - at % 8));
}

/* Draws a value of @bits, within the range that *@text may start with. */
static field_value draw(struct uet_rng *rng, size_t bits, char **text)
{
	field_value value = uet_rng_next(rng);
	uint32_t low, high;

	if (**text != '=')
		return (value << 64 | uet_rng_next(rng)) >> (128 - bits);
	low = strtoul(*text + 1, text, 10);
	high = **text == '-' ? strtoul(*text + 1, text, 10) : low;
	return low + uet_rng_below(rng, high - low + 1);
}

static struct sample make_sample(const struct layout *layout, unsigned int seed)
{
	struct sample sample = { .layout = layout, .seed = seed };
	char *text = (char *)layout->fields;
	struct uet_rng rng = { seed };
	size_t at = 0;
	char name[32];
	int used;

	header_init(&sample.header, layout->kind, layout->form);
	while (sscanf(text, " %31[a-z_]:%n", name, &used) == 1) {
		size_t bits = strtoul(text + used, &text, 10);
		field_value value = draw(&rng, bits, &text);

		pack(sample.noisy, at, bits, value);
		if (strcmp(name, "_")) {
			pack(sample.bytes, at, bits, value);
			header_set(&sample.header, name, value);
		}
		at += bits;
	}
	assert_int_equal(at % 32, 0);
	sample.len = at / 8;
	return sample;
}

static void check(const struct sample *sample, bool holds, const char *what)
{
	if (!holds)
		fail_msg("%s, with seed %u of \"%s\"", what, sample->seed,
			 sample->layout->fields);
}

static void for_each_sample(void (*test)(const struct sample *sample))
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		for (unsigned int seed = 0; seed < SEEDS; seed++) {
			struct sample sample = make_sample(&layouts[i], seed);

			test(&sample);
		}
}

/* Parses from a block of just @len bytes, so that ASan sees a stray read. */
static uint32_t parse_exactly(struct header *parsed,
			      const struct sample *sample, const uint8_t *bytes,
			      uint32_t len)
{
	uint8_t *block = malloc(len + 1);
	uint32_t used;

	assert_non_null(block);
	memset(parsed, UNTOUCHED, sizeof(*parsed));
	parsed->kind = sample->layout->kind;
	parsed->form = sample->layout->form;
	used = header_parse(parsed, memcpy(block + 1, bytes, len), len);
	free(block);
	return used;
}

static void check_parse(const struct sample *sample, const uint8_t *bytes,
			uint32_t len)
{
	const char *difference;
	struct header parsed;

	check(sample, parse_exactly(&parsed, sample, bytes, len) == sample->len,
	      "parsed length");
	difference = header_difference(&sample->header, &parsed);
	check(sample, !difference, difference);
}

static void round_trip(const struct sample *sample)
{
	uint8_t built[MAX_HEADER_LEN];

	memset(built, UNTOUCHED, sizeof(built));
	check(sample, header_build(built, &sample->header) == sample->len,
	      "built length");
	check(sample, !memcmp(built, sample->bytes, sample->len),
	      "built bytes");
	for (size_t i = sample->len; i < sizeof(built); i++)
		check(sample, built[i] == UNTOUCHED, "a write past the end");
	check_parse(sample, built, sample->len);
	check_parse(sample, built, sizeof(built));
}

static void parse_noisy(const struct sample *sample)
{
	check_parse(sample, sample->noisy, sample->len);
}

static void parse_truncated(const struct sample *sample)
{
	struct header parsed;

	for (uint32_t len = 0; len < sample->len; len++)
		check(sample,
		      !parse_exactly(&parsed, sample, sample->bytes, len),
		      "a truncated header was accepted");
}

static void every_header_round_trips(void **state)
{
	for_each_sample(round_trip);
}

static void reserved_bits_are_ignored(void **state)
{
	for_each_sample(parse_noisy);
}

static void truncation_is_refused_at_every_length(void **state)
{
	for_each_sample(parse_truncated);
}

static void only_types_2_to_14_are_pds_headers(void **state)
{
	for (unsigned int type = 0; type < 32; type++) {
		uint8_t bytes[MAX_HEADER_LEN] = { type << 3 };
		struct uet_pds_hdr hdr;
		uint32_t len = uet_pds_hdr_parse(&hdr, bytes, sizeof(bytes));

		assert_int_equal(len != 0, type >= 2 && type <= 14);
		assert_int_equal(len, uet_pds_hdr_len(type));
		assert_true(len <= UET_PDS_MAX_LEN);
	}
}

static void next_hdr_must_announce_the_header(void **state)
{
	const uint8_t bytes[MAX_HEADER_LEN] = {};
	struct header header;

	for (uint8_t form = 0; form < 16; form++) {
		header_init(&header, HEADER_REQUEST, form);
		assert_int_equal(!header_parse(&header, bytes, sizeof(bytes)),
				 form < 1 || form > 3);
		header_init(&header, HEADER_RESPONSE, form);
		assert_int_equal(!header_parse(&header, bytes, sizeof(bytes)),
				 form < 4 || form > 6);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_header_round_trips),
		cmocka_unit_test(reserved_bits_are_ignored),
		cmocka_unit_test(truncation_is_refused_at_every_length),
		cmocka_unit_test(only_types_2_to_14_are_pds_headers),
		cmocka_unit_test(next_hdr_must_announce_the_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
