// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "sim/check_model.h"

#define FAIL(stream, index, format, ...)                          \
	sim_fail((stream)->sim, "stream %u, request %u: " format, \
		 (stream)->id, (index), ##__VA_ARGS__)

static uint8_t *copy_of(struct sim *sim, const void *bytes, size_t len)
{
	return memcpy(sim_alloc(sim, len), bytes, len);
}

static bool fetches(const struct check_request *request)
{
	uint8_t opcode = request->wqe.opcode;

	return opcode == UETDV_WQE_RDMA_READ || opcode == UETDV_WQE_COMP_SWAP ||
	       opcode == UETDV_WQE_FETCH_ADD;
}

static bool stores(const struct check_request *request)
{
	return !request->invalid && request->wqe.opcode != UETDV_WQE_SEND &&
	       request->wqe.opcode != UETDV_WQE_RDMA_READ;
}

void check_begin(struct check_stream *stream)
{
	stream->barrier = UINT32_MAX;
	stream->shadow =
		copy_of(stream->sim, stream->window, stream->window_len);
	stream->future =
		copy_of(stream->sim, stream->window, stream->window_len);
}

static uint64_t after_atomic(const struct check_request *request,
			     const uint8_t *word)
{
	uint64_t old;

	memcpy(&old, word, sizeof(old));
	if (request->wqe.opcode == UETDV_WQE_FETCH_ADD)
		return old + request->atomic.operand;
	if (request->wqe.opcode == UETDV_WQE_COMP_SWAP &&
	    old != request->atomic.compare)
		return old;
	return request->atomic.operand;
}

void check_posted(struct check_stream *stream)
{
	uint32_t index = stream->posted++;
	struct check_request *request = &stream->requests[index];
	uint8_t *target = stream->future + request->offset;

	/* RUDI has no order, so only an error at home stops what follows. */
	if (request->status && (stream->service != CHECK_IDEMPOTENT ||
				request->status == IBV_WC_LOC_PROT_ERR))
		stream->barrier = min_u32(stream->barrier, index);
	if (request->invalid)
		return;

	if (fetches(request))
		request->fetched = copy_of(stream->sim, target, request->len);
	if (request->wqe.opcode >= UETDV_WQE_COMP_SWAP) {
		uint64_t value = after_atomic(request, target);

		memcpy(request->data, &value, sizeof(value));
	}
	if (stores(request))
		memcpy(target, request->data, request->len);
}

/* The end of the requests that may have been executed. */
static uint32_t executable(const struct check_stream *stream)
{
	return min_u32(stream->posted, stream->barrier);
}

static bool leaves(const struct check_request *request, uint32_t offset,
		   uint8_t value)
{
	return offset - request->offset < request->len && stores(request) &&
	       request->data[offset - request->offset] == value;
}

/* The first request from @first on that leaves @value at @offset, or @end. */
static uint32_t find_store(const struct check_stream *stream, uint32_t first,
			   uint32_t end, uint32_t offset, uint8_t value)
{
	while (first < end && !leaves(&stream->requests[first], offset, value))
		first++;
	return min_u32(first, end);
}

/* A READ may see what later requests store, up to the first with a fence. */
static void check_fetched(const struct check_stream *stream, uint32_t index)
{
	const struct check_request *request = &stream->requests[index];
	uint8_t *got = sim_alloc(stream->sim, request->len);
	uint32_t end = index + 1;

	while (request->wqe.opcode == UETDV_WQE_RDMA_READ &&
	       end < executable(stream) &&
	       !(stream->requests[end].wqe.flags & UETDV_WQE_FENCE))
		end++;

	check_buffer_take(request->buffer, got, request->len);
	for (uint32_t i = 0; i < request->len; i++)
		if (got[i] != request->fetched[i] &&
		    find_store(stream, index + 1, end, request->offset + i,
			       got[i]) == end)
			FAIL(stream, index, "fetched a wrong byte at %u", i);
	sim_free(got);
}

/* Another WRITE may have covered it since, but the old bytes are gone. */
static void check_overwritten(const struct check_stream *stream, uint32_t index)
{
	const struct check_request *request = &stream->requests[index];
	uint32_t end = executable(stream);

	for (uint32_t i = 0; i < request->len; i++) {
		uint32_t offset = request->offset + i;
		uint8_t value = stream->window[offset];

		if (value != request->data[i] &&
		    find_store(stream, 0, end, offset, value) == end)
			FAIL(stream, index, "succeeded without byte %u", i);
	}
}

static void succeed(struct check_stream *stream, uint32_t index)
{
	const struct check_request *request = &stream->requests[index];

	if (stream->failure)
		FAIL(stream, index, "was not flushed after an error");
	if (request->status)
		FAIL(stream, index, "succeeded, in place of status %d",
		     request->status);
	if (fetches(request))
		check_fetched(stream, index);
	if (stream->service == CHECK_IDEMPOTENT && stores(request))
		check_overwritten(stream, index);
	if (stream->service == CHECK_EXACT)
		stream->proven = max_u32(stream->proven, index + 1);
}

static void fail(struct check_stream *stream, uint32_t index,
		 enum ibv_wc_status status)
{
	uint32_t allowed =
		stream->excused | CHECK_STATUS(stream->requests[index].status);

	if (stream->failure)
		allowed = CHECK_STATUS(IBV_WC_WR_FLUSH_ERR);
	if (!(allowed & CHECK_STATUS(status)))
		FAIL(stream, index, "ended with status %d, and not %d", status,
		     stream->failure ? IBV_WC_WR_FLUSH_ERR :
				       stream->requests[index].status);
	if (!stream->failure)
		stream->failure = status;
}

void check_send_cqe(struct check_stream *stream, const struct uetdv_cqe *cqe)
{
	if (cqe->wr_id < stream->completed || cqe->wr_id >= stream->posted ||
	    cqe->wqe_index != cqe->wr_id)
		FAIL(stream, cqe->wqe_index, "completed, but is not due to");

	while (stream->completed <= cqe->wr_id) {
		uint32_t index = stream->completed++;
		const struct check_request *request = &stream->requests[index];
		bool signalled = request->wqe.flags & UETDV_WQE_SIGNALED;
		bool named = index == cqe->wr_id;

		if (named && cqe->syndrome)
			fail(stream, index, cqe->syndrome);
		else if (named != signalled)
			FAIL(stream, index, "is signalled wrongly");
		else
			succeed(stream, index);
		if (named && uetdv_get_cqe_opcode(cqe) != request->wqe.opcode)
			FAIL(stream, index, "completed with another opcode");
		if (request->buffer)
			check_buffer_reclaim(request->buffer);
	}
}

/* What a successful receive has told the application. */
struct arrival {
	const struct uetdv_cqe *cqe;
	const uint8_t *data; /* NULL for a WRITE */
	uint32_t len;
};

static bool is_arrival_of(const struct arrival *arrival,
			  const struct check_request *request)
{
	const struct uetdv_send_wqe *wqe = &request->wqe;
	const struct uetdv_cqe *cqe = arrival->cqe;
	bool imm = wqe->flags & UETDV_WQE_WITH_IMM;

	return check_takes_receive(request) && !request->invalid &&
	       arrival->len == request->len &&
	       imm == !!(cqe->flags & UETDV_CQE_WITH_IMM) &&
	       (!imm || cqe->imm_data == wqe->imm_data) &&
	       !(wqe->flags & UETDV_WQE_SOLICITED) ==
		       !(cqe->flags & UETDV_CQE_SOLICITED) &&
	       (wqe->opcode == UETDV_WQE_SEND) == !!arrival->data &&
	       (!arrival->data ||
		!memcmp(arrival->data, request->data, request->len));
}

static uint32_t next_to_receive(const struct check_stream *stream)
{
	uint32_t index = stream->received;

	while (index < stream->posted &&
	       !check_takes_receive(&stream->requests[index]))
		index++;
	return index;
}

static void receive_in_order(struct check_stream *stream,
			     const struct arrival *arrival)
{
	uint32_t next = next_to_receive(stream), index = next;
	uint32_t end = executable(stream);

	if (stream->service == CHECK_EXACT)
		end = min_u32(end, next + 1);
	else
		index = max_u32(next, stream->executed);
	while (index < end && !is_arrival_of(arrival, &stream->requests[index]))
		index++;
	if (index >= end)
		FAIL(stream, next, "is not what the receive holds");

	stream->requests[index].deliveries++;
	stream->received = index + 1;
	stream->proven = max_u32(stream->proven, index + 1);
}

static void receive_datagram(struct check_stream *stream,
			     const struct arrival *arrival)
{
	for (uint32_t i = 0; i < executable(stream); i++) {
		struct check_request *request = &stream->requests[i];

		if ((!request->deliveries || stream->network_duplicates) &&
		    is_arrival_of(arrival, request)) {
			request->deliveries++;
			return;
		}
	}
	FAIL(stream, stream->posted, "no datagram is what the receive holds");
}

static void receive_error(struct check_stream *stream,
			  enum ibv_wc_status status)
{
	uint32_t index = next_to_receive(stream);

	if (status != IBV_WC_WR_FLUSH_ERR &&
	    (stream->recv_failed || index == stream->posted ||
	     status != stream->requests[index].recv_status))
		FAIL(stream, index, "its receive ended with status %d", status);
	stream->recv_failed = true;
}

void check_recv_cqe(struct check_stream *stream, const struct uetdv_cqe *cqe,
		    struct check_buffer *buffer)
{
	uint32_t skip = stream->service == CHECK_DATAGRAM ? CHECK_GRH_LEN : 0;
	struct arrival arrival = { .cqe = cqe, .len = cqe->byte_len - skip };
	uint8_t *data = NULL;

	if (stream->retired)
		FAIL(stream, stream->received,
		     "took a receive of the target's next life");
	if (cqe->syndrome) {
		receive_error(stream, cqe->syndrome);
		check_buffer_reclaim(buffer);
		return;
	}
	if (stream->recv_failed || cqe->src_qp != stream->src_qp)
		FAIL(stream, stream->received, "a receive has a false CQE");

	if (uetdv_get_cqe_opcode(cqe) == UETDV_CQE_RECV) {
		data = sim_alloc(stream->sim, cqe->byte_len);
		check_buffer_take(buffer, data, cqe->byte_len);
		arrival.data = data + skip;
	}
	if (stream->service == CHECK_DATAGRAM)
		receive_datagram(stream, &arrival);
	else
		receive_in_order(stream, &arrival);
	sim_free(data);

	/* UC uses a receive again after it has dropped part of a message. */
	if (stream->service != CHECK_LOSSY)
		check_buffer_blank(buffer);
	check_buffer_reclaim(buffer);
}

/*
 * Whether the window is the shadow, but for some of the bytes of the next
 * request, if that is a WRITE; and never its last.
 */
static bool matches_shadow(const struct check_stream *stream)
{
	const struct check_request *next = &stream->requests[stream->executed];
	const uint8_t *window = stream->window, *shadow = stream->shadow;
	uint32_t start, end;
	uint8_t stray = 0;

	if (!memcmp(window, shadow, stream->window_len))
		return true;
	if (stream->executed >= executable(stream) ||
	    next->wqe.opcode != UETDV_WQE_RDMA_WRITE || !next->len)
		return false;

	start = next->offset;
	end = start + next->len - 1;
	if (memcmp(window + end, shadow + end, stream->window_len - end) ||
	    memcmp(window, shadow, start))
		return false;
	for (uint32_t i = start; i < end; i++)
		stray |= (window[i] != shadow[i]) &
			 (window[i] != next->data[i - start]);
	return !stray;
}

/* The window must be what some prefix of the requests leaves. */
static void check_prefix(struct check_stream *stream)
{
	uint32_t first = stream->executed;

	while (stream->executed < stream->proven || !matches_shadow(stream)) {
		const struct check_request *next =
			&stream->requests[stream->executed];

		if (stream->executed >= executable(stream) ||
		    (check_takes_receive(next) && !next->deliveries))
			FAIL(stream, first,
			     "memory fits no prefix of %u to %u requests",
			     stream->proven, stream->executed);
		if (stores(next))
			memcpy(stream->shadow + next->offset, next->data,
			       next->len);
		stream->executed++;
	}
}

/* Each change must come from a WRITE; on UC, from none that has been passed. */
static void check_changes(struct check_stream *stream)
{
	uint32_t end = executable(stream), latest = stream->executed;

	if (!memcmp(stream->window, stream->shadow, stream->window_len))
		return;
	for (uint32_t i = 0; i < stream->window_len; i++) {
		uint8_t value = stream->window[i];
		uint32_t index;

		if (value == stream->shadow[i])
			continue;
		index = find_store(stream, stream->executed, end, i, value);
		if (index == end)
			FAIL(stream, stream->executed,
			     "memory has a byte at %u that no WRITE explains",
			     i);
		stream->shadow[i] = value;
		latest = max_u32(latest, index);
	}
	if (stream->service == CHECK_LOSSY)
		stream->executed = latest;
}

void check_window(struct check_stream *stream)
{
	if (stream->retired &&
	    memcmp(stream->retired, stream->window, stream->window_len))
		FAIL(stream, stream->executed,
		     "memory changed after the target's life");

	if (stream->service == CHECK_EXACT) {
		check_prefix(stream);
	} else {
		check_changes(stream);
		stream->executed = max_u32(stream->executed, stream->proven);
	}
}

void check_target_gone(struct check_stream *stream)
{
	check_window(stream);
	if (stream->retired)
		return;
	stream->retired = stream->window;
	stream->window =
		copy_of(stream->sim, stream->window, stream->window_len);
}
