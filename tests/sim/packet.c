// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Packets, queues of them, and the trace. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/internal.h"
#include "wire/crc.h"

#define IPV4_HDR_LEN 20
#define IPV6_HDR_LEN 40
#define ETH_HDR_AND_FCS 18
#define ETH_MIN_FRAME 64
#define ETH_PREAMBLE_AND_GAP 20

/* The least that the standard lets a switch keep: 24 bytes after IP. */
#define TRIMMED_LEN (24 - UET_UDP_HDR_LEN)

struct sim_packet *sim_packet_new(const struct uet_route *route,
				  const void *data, uint32_t len)
{
	/* No slack, so that a sanitizer sees a read beyond the end. */
	struct sim_packet *packet = sim_need(malloc(sizeof(*packet) + len));

	*packet = (struct sim_packet){
		.route = *route,
		.len = len,
		.arrival.fire = sim_packet_arrive,
	};
	if (data)
		memcpy(packet->data, data, len);
	return packet;
}

struct sim_packet *sim_packet_clone(const struct sim_packet *packet)
{
	struct sim_packet *copy =
		sim_packet_new(&packet->route, packet->data, packet->len);

	copy->from = packet->from;
	copy->to = packet->to;
	copy->port = packet->port;
	return copy;
}

void sim_packet_free(struct sim_packet *packet)
{
	free(packet);
}

void sim_packet_seal(const struct sim *sim, struct sim_packet *packet)
{
	if (sim->config.host.ses.pds.crc && packet->len >= UET_CRC_LEN)
		uet_crc_append(&packet->route, packet->data, packet->len);
}

void sim_packet_trim(const struct sim *sim, struct sim_packet *packet,
		     bool last_hop)
{
	const struct uet_pds_config *pds = &sim->config.host.ses.pds;
	uint8_t dscp =
		last_hop ? pds->dscp_trimmed_last_hop : pds->dscp_trimmed;

	packet->len = min_u32(packet->len, TRIMMED_LEN);
	packet->route.tos =
		dscp << UET_DSCP_SHIFT | (packet->route.tos & UET_ECN_MASK);
}

uint32_t sim_wire_bytes(bool ipv6, uint32_t len)
{
	uint32_t frame = ETH_HDR_AND_FCS +
			 (ipv6 ? IPV6_HDR_LEN : IPV4_HDR_LEN) +
			 UET_UDP_HDR_LEN + len;

	return max_u32(frame, ETH_MIN_FRAME) + ETH_PREAMBLE_AND_GAP;
}

void sim_queue_push(struct sim_queue *queue, struct sim_packet *packet,
		    uint32_t bytes)
{
	list_add_tail(&queue->packets, &packet->queued);
	queue->count++;
	queue->bytes += bytes;
}

struct sim_packet *sim_queue_take(struct sim_queue *queue,
				  struct sim_packet *packet, uint32_t bytes)
{
	list_del(&packet->queued);
	queue->count--;
	queue->bytes -= bytes;
	return packet;
}

void sim_queue_purge(struct sim_queue *queue)
{
	struct sim_packet *packet, *next;

	list_for_each_safe(&queue->packets, packet, next, queued)
		sim_packet_free(packet);
	*queue = (struct sim_queue){ 0 };
	list_init(&queue->packets);
}

static void trace_header(const struct uet_pds_hdr *hdr)
{
	const struct uet_pds_req *req = &hdr->req;
	const struct uet_pds_ack *ack = &hdr->ack;

	switch (hdr->type) {
	case UET_PDS_RUD_REQ:
	case UET_PDS_ROD_REQ:
	case UET_PDS_RUD_CC_REQ:
	case UET_PDS_ROD_CC_REQ:
	case UET_PDS_CP:
		fprintf(stderr, "%s/%u pdc %x psn %x%s%s%s",
			hdr->type == UET_PDS_CP ? "CP" : "REQ", hdr->next_hdr,
			req->spdcid, req->psn, req->syn ? " syn" : "",
			req->retx ? " retx" : "", req->ar ? " ar" : "");
		break;
	case UET_PDS_ACK:
	case UET_PDS_ACK_CC:
		fprintf(stderr,
			"ACK/%u pdc %x cack %x %+d sack %+d:%" PRIx64 "%s%s%s",
			hdr->next_hdr, ack->dpdcid, ack->cack_psn,
			ack->ack_psn_offset, ack->sack_psn_offset,
			ack->sack_bitmap, ack->m ? " m" : "",
			ack->retx ? " retx" : "", ack->p ? " probe" : "");
		break;
	case UET_PDS_NACK:
		fprintf(stderr, "NACK 0x%02x pdc %x psn %x",
			hdr->nack.nack_code, hdr->nack.dpdcid,
			hdr->nack.nack_psn);
		break;
	default:
		fprintf(stderr, "type %u", hdr->type);
	}
}

void sim_trace(const struct sim *sim, const struct sim_packet *packet,
	       const char *fate)
{
	struct uet_pds_hdr hdr;

	if (!sim->trace)
		return;
	fprintf(stderr, "%12.3f %-8s %d>%d port %u len %u ",
		(double)(sim->now_ns - SIM_START_NS) / NSEC_PER_USEC, fate,
		(int)sim_host_index(sim, &packet->route.src),
		(int)sim_host_index(sim, &packet->route.dst),
		packet->route.sport, packet->len);
	if (uet_pds_hdr_parse(&hdr, packet->data, packet->len))
		trace_header(&hdr);
	fputc('\n', stderr);
}

void sim_drop(struct sim *sim, struct sim_packet *packet, uint64_t *counter,
	      const char *why)
{
	sim_trace(sim, packet, why);
	sim_packet_free(packet);
	++*counter;
}
