/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The state of SES, and what its files offer each other. */
#ifndef UET_SES_PRIVATE_H
#define UET_SES_PRIVATE_H

#include "pds/pds.h"
#include "ses/mapping.h"
#include "ses/ses.h"
#include "util/ids.h"
#include "util/pool.h"

#define UET_SES_MAX_PIDS 8
#define UET_ATOMIC_SIZE 8

/* What a matching SRQ has made of a message. */
enum uet_match {
	UET_MATCH_NONE, /* it is not on one */
	UET_MATCH_NO_TAG,
	UET_MATCH_UNEXPECTED,
	UET_MATCH_EAGER,
	UET_MATCH_RENDEZVOUS,
	UET_MATCH_INCOMPLETE, /* a rendezvous that its buffer cannot hold */
};

/*
 * One message's run of packets, at either end. Its PSNs are msg.first_psn and
 * the msg.packets - 1 that follow; their low 24 bits are the verbs PSNs.
 */
struct uet_flow {
	struct uet_pds_msg msg;
	struct list node;
	uint8_t opcode; /* enum uet_ses_opcode */
	uint16_t message_id;
	uint32_t length;
	uint32_t mtu; /* the data in each packet but the last */
	uint32_t key;
	uint64_t addr;
	uint64_t header_data;
	uint32_t pieces; /* that responses have brought, or taken */

	/* At the initiator. The WQE's header is a copy: rings can change. */
	struct uetdv_send_wqe wqe;
	const void *segments; /* what follows the header in the ring */
	uint32_t wqe_index;
	enum ibv_wc_status status;
	uint8_t vendor_err;
	uint8_t rnr_rounds;
	bool awaits_data;
	bool data_started;
	uint32_t data_psn; /* of a READ's first piece, coming back */
	struct list read_node;

	/* At the target. */
	const void *pd;
	uint32_t request_psn; /* of the first packet */
	bool discard;	      /* UC: drop the rest in silence */
	enum uet_match match;
	uint32_t skip; /* leading bytes that are not for the receive buffer */
};

struct uet_ses {
	struct uet_ses_config config;
	struct uet_pds *pds;
	struct uet_counters *counters;
	uint64_t now_ns;
	struct uet_rng rng;

	struct uet_ses_pid {
		uint16_t pid;
		struct uet_ids qps;
	} pids[UET_SES_MAX_PIDS];
	unsigned int num_pids;
	struct list qps;
	uint32_t num_qps;
	struct uet_ids regions;
	struct uet_ids srqs;
	struct uet_ids ahs;
	struct uet_group *groups;

	struct uet_pool flows;
	uint32_t num_reads; /* that targets have yet to answer */

	struct list unpublished; /* CQs */
	uint32_t num_published;
	struct list failing; /* QPs */
	struct list stalled; /* QPs to try again at the next transmit */
	struct list starved; /* QPs to try again at retry_ns */
	uint64_t retry_ns;
};

static inline uint32_t uet_packets_for(uint32_t length, uint32_t mtu)
{
	return length <= mtu ? 1 : (length - 1) / mtu + 1;
}

/* The data in packet @index. */
static inline uint32_t uet_flow_piece(const struct uet_flow *flow,
				      uint32_t index)
{
	return min_u32(flow->mtu, flow->length - index * flow->mtu);
}

static inline bool uet_flow_is_atomic(const struct uet_flow *flow)
{
	return flow->opcode == UET_OP_ATOMIC ||
	       flow->opcode == UET_OP_FETCHING_ATOMIC;
}

static inline enum ibv_qp_state uet_qp_state(const struct uet_ses_qp *qp)
{
	return atomic_load_explicit(&qp->state, memory_order_relaxed);
}

static inline bool uet_qp_can_receive(const struct uet_ses_qp *qp)
{
	enum ibv_qp_state state = uet_qp_state(qp);

	return state >= IBV_QPS_RTR && state <= IBV_QPS_SQE;
}

static inline bool uet_qp_is_reliable(const struct uet_ses_qp *qp)
{
	return qp->type != IBV_QPT_UC && qp->type != IBV_QPT_UD;
}

static inline bool uet_qp_matches_tags(const struct uet_ses_qp *qp)
{
	return qp->srq && qp->srq->tags;
}

/* cq.c. A CQE that finds no room returns false, or fails @qp. */
bool uet_cq_write(struct uet_ses *ses, struct uet_ses_cq *cq,
		  enum uetdv_cqe_opcode opcode, struct uetdv_cqe *cqe);
void uet_cq_push(struct uet_ses_qp *qp, struct uet_ses_cq *cq,
		 enum uetdv_cqe_opcode opcode, struct uetdv_cqe *cqe);
void uet_cq_publish_all(struct uet_ses *ses);

/* qp.c */
struct uet_ses_qp *uet_qp_find(struct uet_ses *ses, uint32_t qpn);
struct uet_pdc_attr uet_qp_pdc_attr(struct uet_ses_qp *qp,
				    const struct uet_pdc_ops *ops,
				    uint64_t give_up_ns);
/* Safe in an upcall: the QP moves to @state in uet_qp_run_failures(). */
void uet_qp_fail(struct uet_ses_qp *qp, enum ibv_qp_state state);
void uet_qp_run_failures(struct uet_ses *ses);
void uet_qp_raise(struct uet_ses_qp *qp, enum ibv_event_type type);

/* keys.c. A span is a checked range of a region. */
struct uet_span {
	uint8_t *addr;
	bool on_demand;
};

bool uet_key_local(struct uet_ses *ses, const void *pd, uint32_t lkey,
		   uint64_t addr, uint32_t len, uint32_t access,
		   struct uet_span *span);
enum uet_return_code uet_key_remote(struct uet_ses_qp *qp, const void *pd,
				    uint32_t rkey, uint64_t addr, uint32_t len,
				    uint32_t access, struct uet_span *span);
bool uet_key_bind(struct uet_ses_qp *qp, uint32_t rkey,
		  const struct uetdv_bind_seg *bind);
bool uet_key_invalidate(struct uet_ses_qp *qp, uint32_t rkey, bool remote);
void uet_key_unbind_all(struct uet_ses_qp *qp);

/* copy.c. These return false on a bad key or a missing page. */
struct uet_sgl {
	const void *pd;
	const struct uetdv_data_seg *sge;
	uint32_t num_sge;
};

bool uet_span_read(struct uet_ses *ses, const struct uet_span *span, void *dst,
		   uint32_t len);
bool uet_span_write(struct uet_ses *ses, const struct uet_span *span,
		    const void *src, uint32_t len);
bool uet_sgl_read(struct uet_ses *ses, const struct uet_sgl *sgl,
		  uint32_t offset, void *dst, uint32_t len);
bool uet_sgl_write(struct uet_ses *ses, const struct uet_sgl *sgl,
		   uint32_t offset, const void *src, uint32_t len);

/* sq.c */
struct uet_flow *uet_sq_fetch(struct uet_ses_qp *qp);
bool uet_sq_has_work(const struct uet_ses_qp *qp);
void uet_sq_retire(struct uet_ses_qp *qp);
void uet_sq_stall(struct uet_ses_qp *qp);
void uet_sq_starve(struct uet_ses_qp *qp);
/* Completes every WQE in error, or if !@complete, forgets those fetched. */
void uet_sq_flush(struct uet_ses_qp *qp, bool complete);

/* wqe.c */
enum ibv_wc_status uet_wqe_decode(struct uet_ses_qp *qp, struct uet_flow *flow);
struct uet_sgl uet_wqe_sgl(const struct uet_ses_qp *qp,
			   const struct uet_flow *flow);

/* request.c */
void uet_request_plan(struct uet_flow *flow);
void uet_request_build(struct uet_ses_qp *qp, struct uet_flow *flow,
		       uint32_t dest_qpn, uint32_t index, uint8_t *buf);

/* A request, parsed. */
struct uet_request {
	const struct uet_pds_packet *packet;
	struct uet_ses_req hdr;
	const uint8_t *data;
	uint32_t len;
};

bool uet_request_parse(struct uet_ses *ses, struct uet_request *req,
		       const struct uet_pds_packet *packet);

/* initiator.c */
void uet_initiator_kick(struct uet_ses_qp *qp);

/* rq.c */
bool uet_rq_take(struct uet_ses_qp *qp, struct uet_ses_srq *srq);
uint64_t uet_rq_capacity(const struct uet_ses_recv *recv);
bool uet_rq_place(struct uet_ses_qp *qp, uint32_t offset, const void *data,
		  uint32_t len);
struct uetdv_cqe uet_rq_cqe(uint64_t header_data, uint32_t byte_len,
			    uint32_t src_qp);
/* Writes a CQE for the receive in progress, which goes on. */
void uet_rq_report(struct uet_ses_qp *qp, enum uetdv_cqe_opcode opcode,
		   struct uetdv_cqe *cqe);
void uet_rq_complete(struct uet_ses_qp *qp, enum uetdv_cqe_opcode opcode,
		     struct uetdv_cqe *cqe);
void uet_rq_complete_in_error(struct uet_ses_qp *qp, enum ibv_wc_status status);
void uet_rq_flush(struct uet_ses_qp *qp);

/* matching.c */
void uet_tags_destroy(struct uet_ses_srq *srq);
/* Finds a SEND its receive buffer. Returns false if it must come again. */
bool uet_tags_begin(struct uet_ses_qp *qp, struct uet_flow *flow,
		    const struct uet_request *req);
enum uetdv_cqe_opcode uet_tags_finish(const struct uet_flow *flow,
				      struct uetdv_cqe *cqe);
void uet_tags_complete_send(struct uet_ses_qp *qp,
			    const struct uetdv_send_wqe *wqe,
			    struct uetdv_cqe *cqe);

/* accept.c */
struct uet_ses_qp *uet_accept_find_qp(struct uet_ses *ses,
				      const struct uet_request *req);
struct uet_pds_response uet_accept_refusal(struct uet_ses_qp *qp,
					   const struct uet_request *req);
struct uet_pdc *uet_accept(void *context, const struct uet_pds_packet *packet);

/* target.c */
extern const struct uet_pdc_ops uet_target_ops;
void uet_target_respond(struct uet_pds_response *response,
			const struct uet_ses_req *req,
			enum uet_return_code code);
void uet_target_fail(struct uet_ses_qp *qp, enum uet_return_code code);
/* Lets go of the PDC, the message in progress and the reads. */
void uet_target_disconnect(struct uet_ses_qp *qp);

/* read.c */
enum uet_return_code uet_read_build(struct uet_ses_qp *qp,
				    const struct uet_flow *flow,
				    uint32_t offset, uint32_t len,
				    uint8_t *buf);
bool uet_read_has_room(const struct uet_ses_qp *qp);
void uet_read_queue(struct uet_ses_qp *qp, struct uet_flow *flow);
struct uet_pds_msg *uet_read_next(void *owner);
void uet_read_build_piece(void *owner, struct uet_pds_msg *msg, uint32_t index,
			  uint8_t *buf);
void uet_read_acked(void *owner, uint32_t psn);
void uet_read_drop_all(struct uet_ses_qp *qp);

/* atomic.c */
enum uet_return_code uet_atomic_execute(struct uet_ses_qp *qp, const void *pd,
					const struct uet_request *req,
					struct uet_pds_response *response);

/* datagram.c */
void uet_datagram_send(struct uet_ses_qp *qp);
void uet_datagram_receive(struct uet_ses *ses, const struct uet_request *req);
void uet_datagram_deliver(struct uet_ses_qp *qp, const struct uet_request *req);

/* multicast.c */
void uet_multicast_receive(struct uet_ses *ses, const struct uet_request *req);
void uet_multicast_destroy(struct uet_ses *ses);

/* idempotent.c */
void uet_idempotent_receive(struct uet_ses *ses, const struct uet_request *req);

#endif
