/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Every header behind one interface, and its fields by name. */
#ifndef UET_TESTS_WIRE_FIELDS_H
#define UET_TESTS_WIRE_FIELDS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "wire/ses_hdr.h"

#define MAX_HEADER_LEN 64

/* Wide enough for an atomic's operand. */
typedef unsigned __int128 field_value;

enum header_kind {
	HEADER_PDS,
	HEADER_REQUEST,
	HEADER_RESPONSE,
	HEADER_ATOMIC,
	HEADER_RENDEZVOUS,
};

struct header {
	enum header_kind kind;
	uint8_t form; /* the next_hdr that announced a request or a response */
	union {
		struct uet_pds_hdr pds;
		struct uet_ses_req request;
		struct uet_ses_response response;
		struct uet_ses_atomic atomic;
		struct uet_ses_rendezvous rendezvous;
	};
};

void header_init(struct header *header, enum header_kind kind, uint8_t form);
uint32_t header_parse(struct header *header, const uint8_t *buf, uint32_t len);
uint32_t header_build(uint8_t *buf, const struct header *header);

/* A PDS header's type must be set first: it says what other names mean. */
field_value header_get(const struct header *header, const char *name);
void header_set(struct header *header, const char *name, field_value value);

/* The name of the first field that differs, or NULL. */
const char *header_difference(const struct header *a, const struct header *b);

#endif
