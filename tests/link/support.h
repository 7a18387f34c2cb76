/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the tests of links share. */
#ifndef UET_TESTS_LINK_SUPPORT_H
#define UET_TESTS_LINK_SUPPORT_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "link/link.h"
#include "util/clock.h"

#define MAX_PACKETS 8192

/* Everything written to stderr between the two must be one line with @text. */
void capture_log(void);
void assert_logged(const char *text);

struct uet_ip ip(const char *text);

/* A started link with one pid. */
struct end {
	struct uet_link *link;
	uint16_t pid;
};

/* Returns the first error from parsing, creating and finishing. */
int try_create(const char *text, struct uet_link **link);
struct uet_link *create(const char *text);
struct end start_end(struct uet_link *link);
struct end open_end(const char *text);
void close_end(struct end end);
struct uet_link_attr query(struct uet_link *link);
struct uet_route route_to(struct end from, const char *src, struct end to,
			  const char *dst);

/* A packet is its number and a pattern that follows from it. */
bool try_put(struct end from, const struct uet_route *route, uint32_t number,
	     uint32_t len);
void put(struct end from, const struct uet_route *route, uint32_t number,
	 uint32_t len);
void flush(struct end end);

struct packet {
	struct uet_route route;
	uint32_t number;
	uint32_t len;
	bool intact;
};

struct inbox {
	unsigned int count;
	struct packet packets[MAX_PACKETS];
};

/* Emptied by collect() and expect(). */
extern struct inbox inbox;

void unpack(const struct uet_rx_burst *burst);
/* Calls receive() once and adds to the inbox; returns the number of bursts. */
unsigned int poll_end(struct end end, unsigned int max);
/* Waits for exactly @count packets. */
void collect(struct end end, unsigned int count);
/* Waits for exactly @count, whole and numbered from @first. */
void expect(struct end end, uint32_t first, unsigned int count);
/* Sends one packet, which must arrive with the whole route as it was. */
void assert_delivers(struct end from, struct end to, struct uet_route route);

bool readable(int fd, int timeout_ms);

#endif
