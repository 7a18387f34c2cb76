/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The headers of the packet delivery sublayer, UET 1.0. */
#ifndef UET_WIRE_PDS_HDR_H
#define UET_WIRE_PDS_HDR_H

#include "util/util.h"

enum uet_pds_type {
	UET_PDS_TSS = 1,
	UET_PDS_RUD_REQ = 2,
	UET_PDS_ROD_REQ = 3,
	UET_PDS_RUDI_REQ = 4,
	UET_PDS_RUDI_RESP = 5,
	UET_PDS_UUD_REQ = 6,
	UET_PDS_ACK = 7,
	UET_PDS_ACK_CC = 8,
	UET_PDS_ACK_CCX = 9,
	UET_PDS_NACK = 10,
	UET_PDS_CP = 11,
	UET_PDS_NACK_CCX = 12,
	UET_PDS_RUD_CC_REQ = 13,
	UET_PDS_ROD_CC_REQ = 14,
};

enum uet_next_hdr {
	UET_HDR_NONE = 0,
	UET_HDR_REQUEST_SMALL = 1,
	UET_HDR_REQUEST_MEDIUM = 2,
	UET_HDR_REQUEST_STD = 3,
	UET_HDR_RESPONSE = 4,
	UET_HDR_RESPONSE_DATA = 5,
	UET_HDR_RESPONSE_DATA_SMALL = 6,
};

enum uet_ctl_type {
	UET_CP_NOOP = 0,
	UET_CP_ACK_REQ = 1,
	UET_CP_CLEAR = 2,
	UET_CP_CLEAR_REQ = 3,
	UET_CP_CLOSE = 4,
	UET_CP_CLOSE_REQ = 5,
	UET_CP_PROBE = 6,
	UET_CP_CREDIT = 7,
	UET_CP_CREDIT_REQ = 8,
	UET_CP_NEGOTIATION = 9,
};

enum uet_nack_code {
	UET_NACK_TRIMMED = 0x01,
	UET_NACK_TRIMMED_LASTHOP = 0x02,
	UET_NACK_TRIMMED_ACK = 0x03,
	UET_NACK_NO_PDC_AVAIL = 0x04,
	UET_NACK_NO_CCC_AVAIL = 0x05,
	UET_NACK_NO_BITMAP = 0x06,
	UET_NACK_NO_PKT_BUFFER = 0x07,
	UET_NACK_NO_GTD_DEL_AVAIL = 0x08,
	UET_NACK_NO_SES_MSG_AVAIL = 0x09,
	UET_NACK_NO_RESOURCE = 0x0a,
	UET_NACK_PSN_OOR_WINDOW = 0x0b,
	UET_NACK_ROD_OOO = 0x0d,
	UET_NACK_INV_DPDCID = 0x0e,
	UET_NACK_PDC_HDR_MISMATCH = 0x0f,
	UET_NACK_CLOSING = 0x10,
	UET_NACK_CLOSING_IN_ERR = 0x11,
	UET_NACK_PKT_NOT_RCVD = 0x12,
	UET_NACK_GTD_RESP_UNAVAIL = 0x13,
	UET_NACK_ACK_WITH_DATA = 0x14,
	UET_NACK_INVALID_SYN = 0x15,
	UET_NACK_PDC_MODE_MISMATCH = 0x16,
	UET_NACK_NEW_START_PSN = 0x17,
	UET_NACK_RCVD_SES_PROCG = 0x18,
	UET_NACK_UNEXP_EVENT = 0x19,
	UET_NACK_RCVR_INFER_LOSS = 0x1a,
	UET_NACK_EXP_NORMAL = 0xfd,
	UET_NACK_EXP_ERR = 0xfe,
	UET_NACK_EXP_FATAL = 0xff,
};

/* What an ACK asks of the initiator. */
enum uet_ack_request {
	UET_ACK_REQ_NONE = 0,
	UET_ACK_REQ_CLEAR = 1,
	UET_ACK_REQ_CLOSE = 2,
};

enum uet_cc_type {
	UET_CC_TYPE_NSCC = 0,
	UET_CC_TYPE_CREDIT = 1,
};

#define UET_PDS_REQ_LEN 12
#define UET_PDS_MAX_LEN 40

#define UET_MPR_UNIT 128 /* packets */
#define UET_SACK_BITS 64
#define UET_SERVICE_TIME_UNIT_NS 128
#define UET_CC_BYTES_UNIT 256 /* of rcvd_bytes and credits */
#define UET_CC_COUNTER_MASK 0xffffffU
#define UET_CREDIT_SHIFT 8 /* in the payload of a CREDIT */

/* Congestion control counts a packet as its UDP length plus this. */
#define UET_NOMINAL_OVERHEAD 40

/* A request on a PDC, or a control packet: they differ in the last fields. */
struct uet_pds_req {
	bool retx;
	bool ar;
	bool syn;
	uint32_t psn;
	uint16_t spdcid;
	uint16_t dpdcid;     /* if !syn */
	uint16_t psn_offset; /* if syn */

	int16_t clear_psn_offset;
	uint8_t ccc_id; /* the _CC_ types */
	uint32_t credit_target;

	bool isrod; /* control packets */
	uint16_t probe_opaque;
	uint32_t payload;
};

struct uet_pds_ack {
	bool m;
	bool retx;
	bool p;
	uint8_t req;		/* enum uet_ack_request */
	int16_t ack_psn_offset; /* if p, the probe's opaque value */
	uint32_t cack_psn;
	uint16_t spdcid;
	uint16_t dpdcid;

	/* ACK_CC and ACK_CCX */
	uint8_t cc_type;
	uint8_t cc_flags;
	uint8_t mpr;
	int16_t sack_psn_offset;
	uint64_t sack_bitmap;

	/* ACK_CC, by cc_type */
	uint16_t service_time;
	bool rc;
	uint8_t rcv_cwnd_pend;
	uint32_t rcvd_bytes;
	uint32_t credit;
	uint16_t ooo_count;
};

struct uet_pds_nack {
	bool m;
	bool retx;
	bool nt;
	uint8_t nack_code;
	uint8_t vendor_code;
	uint32_t nack_psn;
	uint16_t spdcid;
	uint16_t dpdcid;
	uint32_t payload;
	uint8_t nccx_type; /* NACK_CCX */
};

struct uet_pds_rudi {
	bool m;
	bool retx;
	uint32_t pkt_id;
};

struct uet_pds_hdr {
	uint8_t type; /* enum uet_pds_type */
	union {
		uint8_t next_hdr; /* enum uet_next_hdr */
		uint8_t ctl_type; /* enum uet_ctl_type */
	};
	union {
		struct uet_pds_req req;
		struct uet_pds_ack ack;
		struct uet_pds_nack nack;
		struct uet_pds_rudi rudi;
	};
};

/* The length of a header of @type, or 0 if that is no PDS type. */
uint32_t uet_pds_hdr_len(uint8_t type);

/*
 * Returns the header's length, or 0 if @buf holds no whole header of a known
 * type. Fields that the type lacks are zero.
 */
uint32_t uet_pds_hdr_parse(struct uet_pds_hdr *hdr, const uint8_t *buf,
			   uint32_t len);

/* Returns the length written. The opaque state of the CCX types is zero. */
uint32_t uet_pds_hdr_build(uint8_t *buf, const struct uet_pds_hdr *hdr);

#endif
