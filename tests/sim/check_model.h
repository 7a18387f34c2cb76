/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What verbs promises of the requests that one QP sends to another in one life.
 * The model knows nothing of packets: it sees posts, CQEs and memory, as the
 * two applications would. Each function fails the run on a broken promise.
 */
#ifndef UET_SIM_CHECK_MODEL_H
#define UET_SIM_CHECK_MODEL_H

#include "sim/check_buffer.h"

#define CHECK_GRH_LEN 40
#define CHECK_STATUS(status) (UINT32_C(1) << (status))

enum check_service {
	CHECK_EXACT,	  /* once, in order, and success proves it */
	CHECK_LOSSY,	  /* UC: at most once, in order */
	CHECK_IDEMPOTENT, /* RUDI: at least once, in any order */
	CHECK_DATAGRAM,	  /* UD: as often as the network delivers it */
};

struct check_request {
	struct uetdv_send_wqe wqe; /* wr_id is its index */
	struct uetdv_atomic_seg atomic;
	uint32_t len;
	uint32_t offset;	     /* in the window */
	struct check_buffer *buffer; /* NULL if it needs none */
	uint8_t *data;		     /* that it sends, or leaves behind */

	/* For one that must not be executed: how it, and its receive, end. */
	bool invalid;
	enum ibv_wc_status status;
	enum ibv_wc_status recv_status;

	/* The model's own. */
	uint8_t *fetched;
	uint32_t deliveries;
};

struct check_stream {
	struct sim *sim;
	unsigned int id;
	enum check_service service;
	uint32_t src_qp;
	/* The target's memory, which no other stream may reach. */
	const uint8_t *window;
	uint32_t window_len;
	struct check_request *requests;
	/* The errors that any request may end in, as CHECK_STATUS() bits. */
	uint32_t excused;
	bool network_duplicates;

	/* The model's own. Each count is of requests, from the first. */
	uint32_t posted;
	uint32_t completed;
	uint32_t received; /* up to the last that took a receive */
	uint32_t proven;   /* by a CQE at either end, to be executed */
	uint32_t executed; /* at least; shadow holds their result */
	uint32_t barrier;  /* none from here on may be executed */
	uint8_t *shadow;
	uint8_t *future;	/* the window once all posted are executed */
	const uint8_t *retired; /* the real window, if the target has gone */
	enum ibv_wc_status failure;
	bool recv_failed;
};

static inline bool check_takes_receive(const struct check_request *request)
{
	return request->wqe.opcode == UETDV_WQE_SEND ||
	       request->wqe.flags & UETDV_WQE_WITH_IMM;
}

/* The caller has filled in the first group of fields. */
void check_begin(struct check_stream *stream);

/* The caller has filled in, and posted, requests[posted]. */
void check_posted(struct check_stream *stream);

void check_send_cqe(struct check_stream *stream, const struct uetdv_cqe *cqe);
void check_recv_cqe(struct check_stream *stream, const struct uetdv_cqe *cqe,
		    struct check_buffer *buffer);

/* For between steps, once the CQEs of both ends have been passed in. */
void check_window(struct check_stream *stream);

/* The target QP's life is over: nothing more may be executed. */
void check_target_gone(struct check_stream *stream);

#endif
