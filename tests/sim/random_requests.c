// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Draws requests, some of them wrong on purpose, and posts them. */
#include "sim/random_private.h"

#define WORD sizeof(uint64_t)

/* What follows a WQE in its slot. */
union tail {
	struct uetdv_data_seg sge[CHECK_MAX_SGE];
	struct {
		struct uetdv_atomic_seg atomic;
		struct uetdv_data_seg result[CHECK_MAX_SGE];
	};
	uint8_t bytes[UET_MAX_INLINE];
};

static bool is_atomic(const struct check_request *request)
{
	return request->wqe.opcode >= UETDV_WQE_COMP_SWAP;
}

static bool carries_data(const struct check_request *request)
{
	return request->wqe.opcode <= UETDV_WQE_RDMA_WRITE;
}

static uint8_t draw_opcode(enum kind kind, struct uet_rng *rng)
{
	switch (kind) {
	case UD:
		return UETDV_WQE_SEND;
	case UC:
		return PICK(rng, UETDV_WQE_SEND, UETDV_WQE_RDMA_WRITE);
	case RC_RUDI:
		return PICK(rng, UETDV_WQE_RDMA_WRITE, UETDV_WQE_RDMA_READ);
	default:
		return PICK(rng, UETDV_WQE_SEND, UETDV_WQE_SEND, UETDV_WQE_SEND,
			    UETDV_WQE_RDMA_WRITE, UETDV_WQE_RDMA_WRITE,
			    UETDV_WQE_RDMA_WRITE, UETDV_WQE_RDMA_READ,
			    UETDV_WQE_RDMA_READ, UETDV_WQE_COMP_SWAP,
			    UETDV_WQE_FETCH_ADD, UETDV_WQE_FETCH_ADD,
			    UETDV_WQE_ATOMIC_WRITE);
	}
}

static uint32_t draw_len(const struct end *end, struct uet_rng *rng)
{
	uint32_t mtu = end->qp->ses.attr.mtu, max = end->run->plan.max_len;

	if (end->connection->kind == UD)
		max = min_u32(max, mtu);
	switch (uet_rng_below(rng, 4)) {
	case 0:
		return skewed(rng, max);
	case 1: /* at the edge of a packet */
		return min_u32(max,
			       mtu * (1 + uet_rng_below(rng, max / mtu + 1)) +
				       uet_rng_below(rng, 3) - 1);
	default:
		return uet_rng_below(rng, max + 1);
	}
}

static void draw_range(const struct end *end, struct check_request *request,
		       struct uet_rng *rng)
{
	uint32_t start = 0, room = end->out.window_len;

	/* RUDI's READs keep to a half that its WRITEs leave alone. */
	if (end->connection->kind == RC_RUDI) {
		room /= 2;
		start = carries_data(request) ? 0 : room;
	}
	if (is_atomic(request)) {
		request->len = WORD;
		request->offset = WORD * skewed(rng, room / WORD - 1);
	} else {
		request->len = draw_len(end, rng);
		request->offset =
			start + uet_rng_below(rng, room - request->len + 1);
	}
}

static void draw_flags(struct end *end, struct check_request *request,
		       struct uet_rng *rng)
{
	struct uetdv_send_wqe *wqe = &request->wqe;
	enum kind kind = end->connection->kind;

	/* Only a CQE frees the ring's slots, or tells that all is done. */
	if (!one_in(rng, 3) || end->out.posted + 1 == end->planned ||
	    end->unsignalled + 1 == end->run->plan.depth)
		wqe->flags |= UETDV_WQE_SIGNALED;
	end->unsignalled = wqe->flags ? 0 : end->unsignalled + 1;

	if (kind < UC && one_in(rng, end->run->plan.shape == DEEP ? 200 : 5))
		wqe->flags |= UETDV_WQE_FENCE;
	if (!carries_data(request))
		return;
	if (request->len <= UET_MAX_INLINE && one_in(rng, 3))
		wqe->flags |= UETDV_WQE_INLINE;
	if (kind != RC_RUDI && one_in(rng, 3)) {
		wqe->flags |= UETDV_WQE_WITH_IMM;
		wqe->imm_data = (uint32_t)uet_rng_next(rng);
	}
	if (check_takes_receive(request) && one_in(rng, 4))
		wqe->flags |= UETDV_WQE_SOLICITED;
}

static void aim(struct check_request *request, const struct sim_mr *mr)
{
	request->wqe.rkey = mr->ses.key;
	request->wqe.remote_addr = mr->ses.iova + request->offset;
}

static void draw(struct end *end, struct check_request *request)
{
	struct uet_rng *rng = &end->run->sim->rng;
	struct uetdv_send_wqe *wqe = &request->wqe;

	wqe->opcode = draw_opcode(end->connection->kind, rng);
	wqe->wr_id = end->out.posted;
	wqe->ah = end->ah;
	wqe->dest = end->qp->ses.attr.dest_qpn;
	wqe->qkey = end->connection->qkey;
	draw_range(end, request, rng);
	draw_flags(end, request, rng);
	aim(request, end->peer->window_mr);

	request->data = sim_alloc(end->run->sim, request->len);
	if (carries_data(request))
		random_fill(end->run, request->data, request->len);
	request->atomic.operand = uet_rng_next(rng);
	if (wqe->opcode == UETDV_WQE_COMP_SWAP && !one_in(rng, 3))
		memcpy(&request->atomic.compare,
		       end->out.future + request->offset, WORD);

	if (wqe->flags & UETDV_WQE_INLINE) {
		wqe->inline_len = (uint16_t)request->len;
	} else if (wqe->opcode != UETDV_WQE_ATOMIC_WRITE) {
		request->buffer = random_buffer(end, request->len);
		wqe->num_sge = request->buffer->num_sge;
		if (carries_data(request))
			check_buffer_write(request->buffer, request->data);
	}
}

static bool doom(struct check_request *request, enum ibv_wc_status status)
{
	request->invalid = true;
	request->status = status;
	return true;
}

/* It races with the request, which may fail or not; and so may the next. */
static bool revoke_soon(struct end *end, struct sim_mr **mr,
			enum ibv_wc_status status)
{
	end->doomed_mr = mr;
	end->out.excused |= CHECK_STATUS(status);
	random_after(end->run, &end->revoke_timer, 2 * NSEC_PER_MSEC);
	return true;
}

void random_revoke_timer(struct sim *sim, struct sim_timer *timer)
{
	struct end *end = container_of(timer, struct end, revoke_timer);

	random_trace(end->run, "stream %u loses a region", end->out.id);
	end->run->totals->regions_revoked++;
	sim_dereg_mr(*end->doomed_mr);
	*end->doomed_mr = NULL;
}

static bool spoil_local(struct end *end, struct check_request *request,
			struct uet_rng *rng)
{
	struct check_buffer *buffer = request->buffer;

	if (!buffer)
		return false;
	if (one_in(rng, 2))
		return revoke_soon(end, &buffer->mr, IBV_WC_LOC_PROT_ERR);
	for (int i = 0; i < buffer->num_sge; i++)
		buffer->sge[i].lkey ^= 1;
	return doom(request, IBV_WC_LOC_PROT_ERR);
}

static bool spoil_remote(struct end *end, struct check_request *request,
			 struct uet_rng *rng)
{
	const struct sim_mr *mr = end->peer->window_mr;
	struct uetdv_send_wqe *wqe = &request->wqe;
	bool told = end->connection->kind != UC;

	switch (uet_rng_below(rng, 5)) {
	case 0:
		wqe->rkey ^= 1;
		break;
	case 1:
		aim(request, end->peer->closed_mr);
		break;
	case 2: /* only its end is out of bounds */
		wqe->remote_addr = mr->ses.iova + mr->ses.length -
				   (is_atomic(request) ? 0 : request->len - 1);
		break;
	case 3:
		if (!is_atomic(request))
			return false;
		wqe->remote_addr += 4;
		return doom(request, IBV_WC_REM_INV_REQ_ERR);
	default:
		end->alias_mr = sim_reg_mr(mr->host, mr->memory, mr->ses.length,
					   mr->ses.access);
		aim(request, end->alias_mr);
		return revoke_soon(end, &end->alias_mr,
				   told ? IBV_WC_REM_ACCESS_ERR :
					  IBV_WC_SUCCESS);
	}
	return doom(request, told ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
}

/* random_supply() does the harm. */
static bool spoil_receive(struct end *end, struct check_request *request,
			  struct uet_rng *rng)
{
	if (end->connection->kind >= UC || end->peer->on_srq)
		return false;
	if (end->qp->ses.attr.rnr_retry < 7 && one_in(rng, 2))
		return doom(request, IBV_WC_RNR_RETRY_EXC_ERR);
	if (one_in(rng, 2)) {
		request->recv_status = IBV_WC_LOC_LEN_ERR;
		return doom(request, IBV_WC_REM_INV_REQ_ERR);
	}
	request->recv_status = IBV_WC_LOC_PROT_ERR;
	return doom(request, IBV_WC_REM_OP_ERR);
}

/* Returns false if the request does not lend itself to the error drawn. */
static bool spoil(struct end *end, struct check_request *request)
{
	struct uet_rng *rng = &end->run->sim->rng;

	if (!request->len)
		return false;
	if (one_in(rng, 4))
		return spoil_local(end, request, rng);
	if (request->wqe.opcode == UETDV_WQE_SEND)
		return spoil_receive(end, request, rng);
	return spoil_remote(end, request, rng);
}

static void post_wqe(struct end *end, const struct check_request *request)
{
	union tail tail = { .atomic = request->atomic };

	if (request->wqe.flags & UETDV_WQE_INLINE)
		memcpy(tail.bytes, request->data, request->len);
	if (request->buffer)
		memcpy(is_atomic(request) ? tail.result : tail.sge,
		       request->buffer->sge, sizeof(tail.sge));
	if (!sim_post_wqe(end->qp, &request->wqe, &tail, sizeof(tail)))
		sim_fail(end->run->sim, "stream %u has no room", end->out.id);
}

static void count_request(struct random_totals *totals,
			  const struct check_request *request)
{
	const struct uetdv_send_wqe *wqe = &request->wqe;

	totals->sends += wqe->opcode == UETDV_WQE_SEND;
	totals->writes += wqe->opcode == UETDV_WQE_RDMA_WRITE;
	totals->reads += wqe->opcode == UETDV_WQE_RDMA_READ;
	totals->atomics += is_atomic(request);
	totals->fences += !!(wqe->flags & UETDV_WQE_FENCE);
	totals->inline_requests += !!(wqe->flags & UETDV_WQE_INLINE);
	totals->unsignalled += !(wqe->flags & UETDV_WQE_SIGNALED);
}

static void post_one(struct end *end)
{
	struct check_stream *stream = &end->out;
	struct check_request *request = &stream->requests[stream->posted];

	draw(end, request);
	if (stream->posted >= end->spoilt && end->peer->up &&
	    spoil(end, request)) {
		end->spoilt = UINT32_MAX;
		end->peer->out.excused |= CHECK_STATUS(IBV_WC_RETRY_EXC_ERR) |
					  CHECK_STATUS(IBV_WC_WR_FLUSH_ERR);
	}
	random_trace(
		end->run,
		"stream %u posts %u: opcode %u, flags %#x, %u bytes at %u, to end with %d",
		stream->id, stream->posted, request->wqe.opcode,
		request->wqe.flags, request->len, request->offset,
		request->status);
	count_request(end->run->totals, request);
	check_posted(stream);
	random_supply_soon(end->peer);
	post_wqe(end, request);
	end->run->progress_ns = end->run->sim->now_ns;
}

/* Posts up to @count, and more later; a CQE must follow a full ring. */
void random_post(struct end *end, uint32_t count)
{
	const struct check_stream *stream = &end->out;

	while (end->up && stream->posted < end->planned &&
	       stream->posted - stream->completed < end->run->plan.depth) {
		if (!count--) {
			if (!end->post_timer.slot)
				random_after(end->run, &end->post_timer,
					     end->max_pause_ns);
			return;
		}
		post_one(end);
	}
}

void random_post_timer(struct sim *sim, struct sim_timer *timer)
{
	struct end *end = container_of(timer, struct end, post_timer);
	uint32_t most = end->replies ? 1 : end->run->plan.depth;

	random_post(end, 1 + uet_rng_below(&sim->rng, most));
}
