// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UD queue pairs, on UUD. */
#include <netinet/in.h>

#include "ses/private.h"
#include "util/bytes.h"
#include "wire/crc.h"

#define QKEY_USE_OWN (UINT32_C(1) << 31)

#define GRH_LEN 40
#define IPV4_HDR_LEN 20
#define IPV4_DONT_FRAGMENT 0x4000

/* On RoCE, a completion's SL tells the kind of header, and programs read it. */
enum {
	SL_ROCE_V2_IPV6 = 1,
	SL_ROCE_V2_IPV4 = 2,
};

/* Returns false if the link is full. */
static bool send_flow(struct uet_ses_qp *qp, struct uet_flow *flow)
{
	struct uet_ses *ses = qp->ses;
	struct uet_ses_ah *ah = uet_ids_find(&ses->ahs, flow->wqe.ah);
	uint32_t dest_qpn = flow->wqe.dest & UET_QPN_MASK;
	uint8_t *buf;

	if (unlikely(!ah || ah->pd != qp->pd)) {
		flow->status = IBV_WC_LOC_QP_OP_ERR;
		return true;
	}
	buf = uet_pds_reserve_uud(ses->pds, &ah->route, &ah->cache,
				  uet_qpn_pid(qp->num), uet_qpn_pid(dest_qpn),
				  flow->msg.last_len);
	if (!buf)
		return false;

	flow->key =
		flow->wqe.qkey & QKEY_USE_OWN ? qp->attr.qkey : flow->wqe.qkey;
	uet_request_build(qp, flow, dest_qpn, 0, buf);
	if (likely(!flow->status))
		uet_pds_commit(ses->pds);
	qp->attr.route.src = ah->route.src; /* to know its own multicast by */
	qp->initiator.next_psn++;
	flow->msg.packets = 0;
	return true;
}

void uet_datagram_send(struct uet_ses_qp *qp)
{
	struct list *flows = &qp->initiator.flows;

	while (!list_empty(flows) || uet_sq_fetch(qp)) {
		struct uet_flow *flow =
			list_first(flows, struct uet_flow, node);
		bool failed;

		if (!flow->status && !send_flow(qp, flow)) {
			uet_sq_stall(qp);
			return;
		}
		failed = flow->status;
		uet_sq_retire(qp);
		if (failed)
			return;
	}
}

static void build_ipv4(uint8_t *ip, const struct uet_route *route,
		       uint16_t udp_len)
{
	uint32_t sum = 0;

	ip[0] = 4 << 4 | IPV4_HDR_LEN / 4;
	ip[1] = route->tos;
	put_be16(ip + 2, IPV4_HDR_LEN + udp_len);
	put_be16(ip + 6, IPV4_DONT_FRAGMENT);
	ip[8] = route->hop_limit;
	ip[9] = IPPROTO_UDP;
	memcpy(ip + 12, route->src.bytes + UET_IPV4_OFFSET, 4);
	memcpy(ip + 16, route->dst.bytes + UET_IPV4_OFFSET, 4);

	for (int i = 0; i < IPV4_HDR_LEN; i += 2)
		sum += get_be16(ip + i);
	sum = (sum & 0xffff) + (sum >> 16);
	put_be16(ip + 10, (uint16_t) ~(sum + (sum >> 16)));
}

static void build_ipv6(uint8_t *ip, const struct uet_route *route,
		       uint16_t udp_len)
{
	put_be32(ip, 6U << 28 | (uint32_t)route->tos << 20 | route->flow_label);
	put_be16(ip + 4, udp_len);
	ip[6] = IPPROTO_UDP;
	ip[7] = route->hop_limit;
	memcpy(ip + 8, &route->src, sizeof(route->src));
	memcpy(ip + 24, &route->dst, sizeof(route->dst));
}

/* As on RoCE v2: the IPv6 header, or the IPv4 one in the last 20 bytes. */
static void build_grh(struct uet_ses *ses, uint8_t *grh,
		      const struct uet_pds_packet *packet)
{
	uint16_t udp_len =
		(uint16_t)(UET_UDP_HDR_LEN + uet_pds_hdr_len(packet->hdr.type) +
			   packet->len +
			   (ses->config.pds.crc ? UET_CRC_LEN : 0));

	memset(grh, 0, GRH_LEN);
	if (uet_ip_is_v4(&packet->route->dst))
		build_ipv4(grh + GRH_LEN - IPV4_HDR_LEN, packet->route,
			   udp_len);
	else
		build_ipv6(grh, packet->route, udp_len);
}

void uet_datagram_deliver(struct uet_ses_qp *qp, const struct uet_request *req)
{
	struct uet_counters *counters = qp->ses->counters;
	uint8_t grh[GRH_LEN];
	struct uetdv_cqe cqe;

	if (qp->type != IBV_QPT_UD || !uet_qp_can_receive(qp)) {
		counters->rx_no_qp++;
		return;
	}
	if (uet_req_key(&req->hdr) != qp->attr.qkey) {
		counters->rx_bad_qkey++;
		return;
	}
	if (!uet_rq_take(qp, qp->srq)) {
		counters->rx_not_ready++;
		return;
	}
	if (GRH_LEN + req->len > uet_rq_capacity(&qp->target.recv)) {
		uet_target_fail(qp, UET_RC_TOO_LONG);
		return;
	}

	build_grh(qp->ses, grh, req->packet);
	if (!uet_rq_place(qp, 0, grh, GRH_LEN) ||
	    !uet_rq_place(qp, GRH_LEN, req->data, req->len)) {
		uet_target_fail(qp, UET_RC_HOST_UNSUCCESS_CMPL);
		return;
	}
	cqe = uet_rq_cqe(req->hdr.header_data, GRH_LEN + req->len,
			 req->hdr.initiator);
	cqe.flags |= UETDV_CQE_GRH;
	cqe.sl = uet_ip_is_v4(&req->packet->route->dst) ? SL_ROCE_V2_IPV4 :
							  SL_ROCE_V2_IPV6;
	uet_rq_complete(qp, UETDV_CQE_RECV, &cqe);
}

static bool well_formed(struct uet_ses *ses, const struct uet_request *req)
{
	const struct uet_ses_req *hdr = &req->hdr;

	return (hdr->opcode == UET_OP_DATAGRAM_SEND ||
		hdr->opcode == UET_OP_SEND) &&
	       hdr->som && hdr->eom && !hdr->ie &&
	       hdr->request_length == req->len &&
	       hdr->initiator <= UET_QPN_MASK &&
	       req->packet->peer_pid ==
		       uet_pds_peer_pid(ses->pds, uet_qpn_pid(hdr->initiator));
}

void uet_datagram_receive(struct uet_ses *ses, const struct uet_request *req)
{
	uint32_t qpn = uet_qpn(req->hdr.pid_on_fep, req->hdr.resource_index);
	bool multicast = uet_ip_is_multicast(&req->packet->route->dst);
	bool our_job = req->hdr.job_id == ses->config.job_id;
	struct uet_ses_qp *qp = multicast ? NULL : uet_qp_find(ses, qpn);

	if (!well_formed(ses, req))
		ses->counters->rx_malformed++;
	else if (our_job && qp)
		uet_datagram_deliver(qp, req);
	else if (our_job && multicast && qpn == UET_MULTICAST_QPN)
		uet_multicast_receive(ses, req);
	else
		ses->counters->rx_no_qp++;
}
