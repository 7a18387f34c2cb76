/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Each test gets two new network namespaces, joined by a veth of MTU 9000:
 *
 *	NEAR	near0	10.0.0.1  fd00::1  fe80::1
 *	FAR	far0	10.0.0.2  fd00::2  fe80::2
 *
 * It starts in NEAR. Only the commands that it runs have capabilities.
 */
#ifndef UET_TESTS_LINK_NETNS_H
#define UET_TESTS_LINK_NETNS_H

#include "support.h"

enum side {
	NEAR,
	FAR
};

/* Exits with 77 if there can be no namespaces. */
void require_namespaces(void);
int setup_namespaces(void **state);
int teardown_namespaces(void **state);

#define netns_test(f)                                        \
	cmocka_unit_test_setup_teardown(f, setup_namespaces, \
					teardown_namespaces)

void enter(enum side side);
/* Runs a shell command, which must succeed, in the present namespace. */
void run(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Opens a link in FAR, and returns to NEAR. */
struct end open_far(const char *text);

/* The descriptor of this process's socket on @port. */
int socket_on(uint16_t port);

#endif
