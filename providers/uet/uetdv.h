/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Direct verbs for uet-core: the formats of the work and completion rings.
 *
 * The rings lie in host memory and are executed by software, so every field is
 * in host order. Entry i of a ring of n entries, a power of two, is in slot
 * i % n, and i runs freely through 32 bits. Reserved fields are zero.
 */
#ifndef __UETDV_H__
#define __UETDV_H__

#include <infiniband/verbs.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum uetdv_wqe_opcode {
	UETDV_WQE_SEND = 1,
	UETDV_WQE_RDMA_WRITE = 2,
	UETDV_WQE_RDMA_READ = 3,
	UETDV_WQE_COMP_SWAP = 4,
	UETDV_WQE_FETCH_ADD = 5,
	UETDV_WQE_ATOMIC_WRITE = 6,
	UETDV_WQE_BIND_MW = 7,
	UETDV_WQE_LOCAL_INV = 8,
};

enum uetdv_wqe_flags {
	UETDV_WQE_SIGNALED = 1 << 0,
	UETDV_WQE_FENCE = 1 << 1,
	UETDV_WQE_SOLICITED = 1 << 2,
	UETDV_WQE_INLINE = 1 << 3,
	UETDV_WQE_WITH_IMM = 1 << 4, /* SEND and RDMA_WRITE */
	UETDV_WQE_WITH_INV = 1 << 5, /* SEND: the peer invalidates rkey */
};

/*
 * The start of a send WQE. What follows it in the slot depends on the opcode:
 *
 *   SEND, RDMA_WRITE       num_sge data segments, or inline_len bytes
 *   RDMA_READ              num_sge data segments
 *   COMP_SWAP, FETCH_ADD   an atomic segment, then num_sge data segments
 *   ATOMIC_WRITE           the same; the operand is in those, if there are any
 *   BIND_MW                a bind segment
 *   LOCAL_INV              nothing
 */
struct uetdv_send_wqe {
	uint8_t opcode; /* enum uetdv_wqe_opcode */
	uint8_t num_sge;
	uint16_t flags; /* enum uetdv_wqe_flags */
	uint16_t inline_len;
	uint16_t reserved;
	uint64_t wr_id;	   /* comes back in the CQE */
	uint64_t imm_data; /* RC, UC, UD and XRC carry the low half */
	uint32_t ah;	   /* UD: the handle field of the ibv_ah */
	uint32_t dest;	   /* UD: QP number. XRC: SRQ number */
	uint32_t qkey;	   /* UD */
	uint32_t rkey;	   /* to access, to invalidate, or a window's new one */
	uint64_t remote_addr;
};

/* The start of a receive WQE; num_sge data segments follow. */
struct uetdv_recv_wqe {
	uint64_t wr_id;
	uint8_t num_sge;
	uint8_t reserved[7];
};

struct uetdv_data_seg {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

struct uetdv_atomic_seg {
	uint64_t operand; /* to add, to swap in, or to write */
	uint64_t compare;
};

struct uetdv_bind_seg {
	uint64_t addr;
	uint64_t length;  /* 0 unbinds a window of type 1 */
	uint32_t mw_rkey; /* names the window; its low byte is ignored */
	uint32_t mr_lkey;
	uint32_t access; /* enum ibv_access_flags */
	uint32_t reserved;
};

/* A send WQE completes with its own opcode; the rest are numbered from 64. */
enum uetdv_cqe_opcode {
	UETDV_CQE_SEND = UETDV_WQE_SEND,
	UETDV_CQE_RDMA_WRITE = UETDV_WQE_RDMA_WRITE,
	UETDV_CQE_RDMA_READ = UETDV_WQE_RDMA_READ,
	UETDV_CQE_COMP_SWAP = UETDV_WQE_COMP_SWAP,
	UETDV_CQE_FETCH_ADD = UETDV_WQE_FETCH_ADD,
	UETDV_CQE_ATOMIC_WRITE = UETDV_WQE_ATOMIC_WRITE,
	UETDV_CQE_BIND_MW = UETDV_WQE_BIND_MW,
	UETDV_CQE_LOCAL_INV = UETDV_WQE_LOCAL_INV,
	UETDV_CQE_MALFORMED = 63, /* a send WQE with an unknown opcode */
	UETDV_CQE_RECV = 64,
	UETDV_CQE_RECV_RDMA_WITH_IMM = 65,
	UETDV_CQE_TM_ADD = 66,
	UETDV_CQE_TM_DEL = 67,
	UETDV_CQE_TM_SYNC = 68,
	UETDV_CQE_TM_RECV = 69,
	UETDV_CQE_TM_NO_TAG = 70,
};

enum uetdv_cqe_flags {
	UETDV_CQE_WITH_IMM = 1 << 0,
	UETDV_CQE_WITH_INV = 1 << 1, /* imm_data is the invalidated key */
	UETDV_CQE_GRH = 1 << 2,
	UETDV_CQE_SOLICITED = 1 << 3,
	UETDV_CQE_SRQ = 1 << 4, /* the WQE came from SRQ srq_num */
	UETDV_CQE_TM_SYNC_REQ = 1 << 5,
	UETDV_CQE_TM_MATCH = 1 << 6, /* tag and app_context are the message's */
	UETDV_CQE_TM_DATA_VALID = 1 << 7,
};

enum {
	UETDV_CQE_OWNER_MASK = 0x01,
	UETDV_CQE_OPCODE_SHIFT = 1,
};

struct uetdv_cqe {
	uint64_t wr_id;
	uint64_t imm_data;
	uint64_t tag;
	uint64_t timestamp; /* CLOCK_MONOTONIC, in nanoseconds */
	uint32_t byte_len;
	uint32_t qp_num;
	uint32_t src_qp;
	uint32_t wqe_index;
	uint32_t srq_num;
	uint32_t app_context;
	uint16_t flags; /* enum uetdv_cqe_flags */
	uint8_t sl;
	uint8_t vendor_err; /* the peer's UET return code, if it gave one */
	uint8_t reserved[2];
	uint8_t syndrome; /* enum ibv_wc_status */
	uint8_t op_own;	  /* written last */
};

/*
 * The owner bit that entry @index of a ring of @entries has once it is
 * complete: 1 on the first pass, then 0, and so on.
 */
static inline uint8_t uetdv_cqe_expected_owner(uint32_t index, uint32_t entries)
{
	return !(index & entries);
}

/* Read this first: it orders the reads of the other fields after itself. */
static inline uint8_t uetdv_get_cqe_owner(const struct uetdv_cqe *cqe)
{
	return __atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) &
	       UETDV_CQE_OWNER_MASK;
}

static inline enum uetdv_cqe_opcode
uetdv_get_cqe_opcode(const struct uetdv_cqe *cqe)
{
	return (enum uetdv_cqe_opcode)(cqe->op_own >> UETDV_CQE_OPCODE_SHIFT);
}

static inline enum ibv_wc_status
uetdv_get_cqe_syndrome(const struct uetdv_cqe *cqe)
{
	return (enum ibv_wc_status)cqe->syndrome;
}

static inline uint8_t uetdv_get_cqe_vendor_err(const struct uetdv_cqe *cqe)
{
	return cqe->vendor_err;
}

static inline uint16_t uetdv_get_cqe_flags(const struct uetdv_cqe *cqe)
{
	return cqe->flags;
}

static inline uint64_t uetdv_get_cqe_wr_id(const struct uetdv_cqe *cqe)
{
	return cqe->wr_id;
}

/* Which entry of its ring the WQE was. All before it are free again too. */
static inline uint32_t uetdv_get_cqe_wqe_index(const struct uetdv_cqe *cqe)
{
	return cqe->wqe_index;
}

static inline uint32_t uetdv_get_cqe_byte_len(const struct uetdv_cqe *cqe)
{
	return cqe->byte_len;
}

static inline uint64_t uetdv_get_cqe_imm_data(const struct uetdv_cqe *cqe)
{
	return cqe->imm_data;
}

static inline uint32_t uetdv_get_cqe_qp_num(const struct uetdv_cqe *cqe)
{
	return cqe->qp_num;
}

static inline uint32_t uetdv_get_cqe_src_qp(const struct uetdv_cqe *cqe)
{
	return cqe->src_qp;
}

static inline uint32_t uetdv_get_cqe_srq_num(const struct uetdv_cqe *cqe)
{
	return cqe->srq_num;
}

static inline uint8_t uetdv_get_cqe_sl(const struct uetdv_cqe *cqe)
{
	return cqe->sl;
}

static inline uint64_t uetdv_get_cqe_timestamp(const struct uetdv_cqe *cqe)
{
	return cqe->timestamp;
}

static inline uint64_t uetdv_get_cqe_tag(const struct uetdv_cqe *cqe)
{
	return cqe->tag;
}

static inline uint32_t uetdv_get_cqe_app_context(const struct uetdv_cqe *cqe)
{
	return cqe->app_context;
}

#ifdef __cplusplus
}
#endif

#endif /* __UETDV_H__ */
