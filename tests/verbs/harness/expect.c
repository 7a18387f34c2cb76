// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Taking completions and events. */
#include "test.h"

struct ibv_wc next_wc(struct ibv_cq *cq)
{
	uint64_t start_ns = uet_clock_ns();
	struct ibv_wc wc;
	int polled;

	while (!(polled = ibv_poll_cq(cq, 1, &wc)))
		keep_waiting(start_ns, "a completion");
	CHECK_EQ(polled, 1);
	return wc;
}

static struct ibv_wc take_status(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_wc(cq);

	if (wc.status != status)
		FAIL("request %llu completed with \"%s\", not \"%s\"",
		     (unsigned long long)wc.wr_id, ibv_wc_status_str(wc.status),
		     ibv_wc_status_str(status));
	return wc;
}

struct ibv_wc take_wc(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status)
{
	struct ibv_wc wc = take_status(cq, status);

	CHECK_EQ(wc.wr_id, id);
	return wc;
}

void take_no_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc = {};

	settle();
	if (ibv_poll_cq(cq, 1, &wc))
		FAIL("request %llu completed unexpectedly, with \"%s\"",
		     (unsigned long long)wc.wr_id,
		     ibv_wc_status_str(wc.status));
}

void complete_work(struct ibv_qp *qp, enum ibv_wc_status status,
		   struct work work)
{
	static const enum ibv_wc_opcode completes_as[] = {
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
		[IBV_WR_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
		[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
		[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
	};
	struct ibv_wc wc;

	CHECK_OK(try_work(qp, work));
	wc = take_wc(qp->send_cq, work.id, status);
	CHECK_EQ(wc.qp_num, qp->qp_num);
	if (status != IBV_WC_SUCCESS)
		return;
	CHECK_EQ(wc.opcode, completes_as[work.opcode]);
	if (work.opcode == IBV_WR_RDMA_READ && !work.list)
		CHECK_EQ(wc.byte_len, work.local.length);
}

static struct ibv_async_event next_event(struct side *s)
{
	struct ibv_async_event event;

	CHECK_OK(ibv_get_async_event(s->context, &event));
	ibv_ack_async_event(&event);
	return event;
}

void take_event(struct side *s, enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	if (!readable(s->context->async_fd, patience_ms()))
		FAIL("timed out waiting for \"%s\"", ibv_event_type_str(type));
	event = next_event(s);
	if (event.event_type != type)
		FAIL("the event is \"%s\", not \"%s\"",
		     ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
	if (object)
		CHECK((void *)event.element.qp == object);
	else
		CHECK_EQ(event.element.port_num, PORT);
}

void take_no_event(struct side *s)
{
	settle();
	if (readable(s->context->async_fd, 0))
		FAIL("unexpected event \"%s\"",
		     ibv_event_type_str(next_event(s).event_type));
}

void take_cq_event(struct ibv_cq *cq)
{
	struct ibv_cq *notified;
	void *context;

	CHECK(readable(cq->channel->fd, patience_ms()));
	CHECK_OK(ibv_get_cq_event(cq->channel, &notified, &context));
	CHECK(notified == cq && context == cq->cq_context);
	ibv_ack_cq_events(cq, 1);
}

void trade_messages(struct ibv_qp *qp, struct buffer *buffer, uint64_t n)
{
	size_t len = buffer->len / 2;
	unsigned int seen = 0;

	memset(buffer->data, BLANK, len);
	fill(buffer->data + len, len, MESSAGE(n));
	post_recv(qp, 1, slice(buffer, 0, len));
	post(qp, IBV_WR_SEND, .id = 2, .local = slice(buffer, len, len));
	for (int i = 0; i < 2; i++) {
		struct ibv_wc wc = take_status(qp->send_cq, IBV_WC_SUCCESS);

		if (wc.wr_id == 1)
			CHECK_EQ(wc.byte_len, len);
		seen |= wc.wr_id;
	}
	CHECK_EQ(seen, 3);
	compare_pattern(buffer->data, len, MESSAGE(n));
	memset(buffer->data, BLANK, buffer->len);
}
