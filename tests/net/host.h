/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A stack on a port that keeps what is sent. */
#ifndef UET_TESTS_NET_HOST_H
#define UET_TESTS_NET_HOST_H

#include "net/net.h"
#include "tests/link/support.h"

#define MAX_SENT 128

struct sent_frame {
	uint32_t len;
	uint8_t bytes[UET_NET_MAX_FRAME];
};

/* Host n is 10.0.0.n/24 and fd00::n/64, at 02:00:00:00:00:0n. */
struct host {
	struct uet_net_port port;
	struct sent_frame sent[MAX_SENT];
	unsigned int num_sent;
	unsigned int room; /* the port is full when it holds this many */
	uint64_t dropped;
	struct uet_net net;
};

extern struct host one, two;
extern uint64_t now_ns;

/* A cmocka set-up function. */
int reset_hosts(void **state);
#define HOST_TEST(test) cmocka_unit_test_setup(test, reset_hosts)

/* From @host to @dst, on ports 1000 and 2000. */
struct uet_route route_from(const struct host *host, const char *dst);

/* Commits @len bytes of @fill, and polls. */
void send_udp(struct host *host, const struct uet_route *route,
	      struct uet_header_cache *cache, uint8_t fill, uint32_t len);

/* Receives from a copy of just that length, so a sanitizer sees any overrun. */
enum uet_net_verdict feed(struct host *host, const uint8_t *bytes, uint32_t len,
			  struct uet_frame *frame);

/* Gives @to all that @from has sent. Returns how many were datagrams for it. */
unsigned int carry(struct host *from, struct host *to);

/* Has host one resolve host two's address @dst, leaving nothing sent. */
void introduce(const char *dst);

/* Returns the length. */
uint32_t from_hex(uint8_t *bytes, const char *hex);
void assert_frame(const struct sent_frame *frame, const char *hex);

#endif
