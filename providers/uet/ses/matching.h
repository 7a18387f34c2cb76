/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Tag matching as verbs defines it. The tag is in a header at the start of an
 * ordinary SEND, so the sender needs nothing, and the wire is as for any other.
 */
#ifndef UET_SES_MATCHING_H
#define UET_SES_MATCHING_H

#include "ses/objects.h"

#define UET_MAX_TAGS 32768
#define UET_MAX_TAG_SGE 4
#define UET_MAX_RNDV_HDR 64

/*
 * SES takes over the send queue of a QP on a matching SRQ, to fetch rendezvous
 * data. Its owner provides a ring of this shape, and posts nothing.
 */
#define UET_TAG_SQ_WRS 256
#define UET_TAG_SQ_INLINE 32

enum uet_tag_opcode {
	UET_TAG_ADD,
	UET_TAG_DEL,
	UET_TAG_SYNC,
};

struct uet_tag_op {
	enum uet_tag_opcode opcode;
	bool signaled;
	uint64_t wr_id;
	/* How many unexpected messages the application has dealt with. */
	uint32_t unexpected;
	uint32_t handle; /* ADD sets it, DEL reads it */

	uint64_t recv_wr_id;
	uint64_t tag;
	uint64_t mask;
	uint32_t num_sge;
	struct uetdv_data_seg sge[UET_MAX_TAG_SGE];
};

/* Makes @srq, which has a CQ, match tags until uet_ses_remove_srq(). */
int uet_ses_enable_tags(struct uet_ses *ses, struct uet_ses_srq *srq,
			uint32_t max_tags);

/* Takes effect at once. ENOMEM if the list is full. */
int uet_ses_tag_op(struct uet_ses *ses, struct uet_ses_srq *srq,
		   struct uet_tag_op *op);

#endif
