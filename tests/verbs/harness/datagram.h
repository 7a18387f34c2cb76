/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A UD QP, with an address handle for its peer. */
#ifndef UET_TESTS_VERBS_DATAGRAM_H
#define UET_TESTS_VERBS_DATAGRAM_H

#include "test.h"

struct endpoint {
	struct ibv_qp *qp;
	struct buffer *out;
	struct buffer *in; /* room for a GRH, and for one byte over the MTU */
	/* Where send_datagram() sends. */
	struct ibv_ah *ah;
	uint32_t dest;
	uint32_t qkey;
};

struct endpoint new_endpoint(struct side *s);
void send_datagram(const struct endpoint *e, uint64_t n, size_t len,
		   unsigned int flags);
void await_datagram(const struct endpoint *e);
/* Checks message @n, copies out its GRH, and leaves the buffer blank. */
struct ibv_wc take_datagram(const struct endpoint *e, uint64_t n, size_t len,
			    struct ibv_grh *grh);
#define expect_datagram(...) AT(take_datagram(__VA_ARGS__))

#endif
