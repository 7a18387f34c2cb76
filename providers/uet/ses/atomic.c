// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Executes atomic operations. Operands are big-endian on the wire alone. */
#include "ses/private.h"
#include "util/bytes.h"

struct operation {
	uint8_t opcode;
	uint64_t operand;
	uint64_t compare;
};

static enum uet_return_code parse(struct operation *op,
				  const struct uet_request *req)
{
	const size_t narrow = UET_SES_OPERAND_LEN - UET_ATOMIC_SIZE;
	bool fetching = req->hdr.opcode == UET_OP_FETCHING_ATOMIC;
	struct uet_ses_atomic hdr;
	uint32_t hdr_len = uet_ses_atomic_parse(&hdr, req->data, req->len);

	if (!hdr_len)
		return UET_RC_AMO_UNSUPPORTED_SIZE;
	if (fetching ?
		    hdr.opcode != UET_AMO_SUM && hdr.opcode != UET_AMO_CSWAP :
		    hdr.opcode != UET_AMO_WRITE)
		return UET_RC_AMO_UNSUPPORTED_OP;
	if (hdr.datatype != UET_AMO_UINT64)
		return UET_RC_AMO_UNSUPPORTED_DT;
	if (req->len - hdr_len !=
	    (hdr.opcode == UET_AMO_CSWAP ? 0 : UET_ATOMIC_SIZE))
		return UET_RC_AMO_UNSUPPORTED_SIZE;

	op->opcode = hdr.opcode;
	op->compare = get_be64(hdr.compare_value + narrow);
	op->operand =
		get_be64(hdr.opcode == UET_AMO_CSWAP ? hdr.swap_value + narrow :
						       req->data + hdr_len);
	return UET_RC_OK;
}

/* Returns the old value. */
static uint64_t apply(const struct operation *op, uint64_t *word)
{
	uint64_t old = op->compare;

	switch (op->opcode) {
	case UET_AMO_SUM:
		return __atomic_fetch_add(word, op->operand, __ATOMIC_ACQ_REL);
	case UET_AMO_CSWAP:
		__atomic_compare_exchange_n(word, &old, op->operand, false,
					    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
		return old;
	default:
		return __atomic_exchange_n(word, op->operand, __ATOMIC_ACQ_REL);
	}
}

/* The page may go at any time, so this is atomic only against the device. */
static bool apply_on_demand(struct uet_ses *ses, const struct operation *op,
			    void *addr, uint64_t *old)
{
	uint64_t word;

	if (!ses->config.copy_checked(&word, addr, sizeof(word)))
		return false;
	*old = apply(op, &word);
	return word == *old ||
	       ses->config.copy_checked(addr, &word, sizeof(word));
}

static void respond(struct uet_pds_response *response,
		    const struct uet_ses_req *req, uint64_t old)
{
	const struct uet_ses_response hdr = {
		.opcode = UET_RESPONSE_W_DATA,
		.return_code = UET_RC_OK,
		.message_id = req->message_id,
		.job_id = req->job_id,
		.modified_length = req->request_length,
		.read_request_message_id = req->message_id,
		.payload_length = UET_ATOMIC_SIZE,
	};
	uint32_t len = uet_ses_response_build(response->bytes,
					      UET_HDR_RESPONSE_DATA, &hdr);

	put_be64(response->bytes + len, old);
	response->next_hdr = UET_HDR_RESPONSE_DATA;
	response->len = (uint8_t)(len + UET_ATOMIC_SIZE);
}

/* Fills in @response only for an operation that fetches. */
enum uet_return_code uet_atomic_execute(struct uet_ses_qp *qp, const void *pd,
					const struct uet_request *req,
					struct uet_pds_response *response)
{
	bool fetching = req->hdr.opcode == UET_OP_FETCHING_ATOMIC;
	uint32_t access =
		fetching ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_WRITE;
	struct operation op;
	enum uet_return_code code = parse(&op, req);
	struct uet_span span;
	uint64_t old;

	if (code != UET_RC_OK)
		return code;
	if (!(qp->attr.access & access))
		return UET_RC_PERM_VIOLATION;
	if (req->hdr.buffer_offset % UET_ATOMIC_SIZE)
		return UET_RC_AMO_UNALIGNED;
	code = uet_key_remote(qp, pd, uet_req_key(&req->hdr),
			      req->hdr.buffer_offset, UET_ATOMIC_SIZE, access,
			      &span);
	if (code != UET_RC_OK)
		return code;
	if ((uintptr_t)span.addr % UET_ATOMIC_SIZE)
		return UET_RC_AMO_UNALIGNED;

	if (!span.on_demand)
		old = apply(&op, (uint64_t *)(void *)span.addr);
	else if (!apply_on_demand(qp->ses, &op, span.addr, &old))
		return UET_RC_AT_NO_TRANS;
	if (fetching)
		respond(response, &req->hdr, old);
	return UET_RC_OK;
}
