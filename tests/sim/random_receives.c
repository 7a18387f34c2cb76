// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posts a receive, in time or late, for each request that needs one. */
#include "sim/random_private.h"

static struct node *node_of(const struct end *end)
{
	return &end->run->nodes[end->host->index];
}

static struct list *receives_of(struct end *end)
{
	return end->on_srq ? &node_of(end)->srq_receives : &end->receives;
}

static bool has_room(const struct end *end)
{
	const struct uet_ses_wq *wq =
		end->on_srq ? &node_of(end)->srq->ses.wq : &end->qp->ses.rq;

	return wq->posted - wq->fetched < wq->entries;
}

void random_post_receive(struct end *end, uint32_t len, bool bad_key)
{
	struct check_buffer *buffer;

	if (!has_room(end))
		return;
	buffer = random_buffer(end, len);
	for (int i = 0; i < buffer->num_sge; i++)
		buffer->sge[i].lkey ^= bad_key;
	list_add_tail(receives_of(end), &buffer->queued);
	if (end->on_srq)
		sim_post_srq_recv(node_of(end)->srq, (uintptr_t)buffer,
				  buffer->sge, buffer->num_sge);
	else
		sim_post_recv(end->qp, (uintptr_t)buffer, buffer->sge,
			      buffer->num_sge);
}

static uint32_t room_for(const struct end *end,
			 const struct check_request *request)
{
	struct uet_rng *rng = &end->run->sim->rng;

	/* There is no telling which message it will take. */
	if (end->on_srq || end->peer->out.service != CHECK_EXACT)
		return end->run->plan.max_len + CHECK_GRH_LEN;
	if (request->recv_status == IBV_WC_LOC_LEN_ERR)
		return request->len - 1 - skewed(rng, request->len - 1);
	if (request->wqe.opcode != UETDV_WQE_SEND)
		return skewed(rng, 16);
	return request->len + skewed(rng, 16);
}

void random_supply(struct end *end)
{
	const struct check_stream *in = &end->peer->out;

	for (; end->up && end->supplied < in->posted; end->supplied++) {
		const struct check_request *request =
			&in->requests[end->supplied];

		if (!check_takes_receive(request))
			continue;
		if (request->status == IBV_WC_RNR_RETRY_EXC_ERR ||
		    !has_room(end))
			return;
		random_post_receive(end, room_for(end, request),
				    request->recv_status ==
					    IBV_WC_LOC_PROT_ERR);
		if (end->max_lateness_ns && one_in(&end->run->sim->rng, 2)) {
			end->supplied++;
			random_supply_soon(end);
			return;
		}
	}
}

void random_supply_soon(struct end *end)
{
	if (!end->max_lateness_ns)
		random_supply(end);
	else if (!end->supply_timer.slot)
		random_after(end->run, &end->supply_timer,
			     end->max_lateness_ns);
}

void random_supply_timer(struct sim *sim, struct sim_timer *timer)
{
	random_supply(container_of(timer, struct end, supply_timer));
}

/* @end has stopped, and may have used receives that were meant for others. */
void random_refill_srq(const struct end *end)
{
	struct end *other;

	for_each_end(end->run, other)
	{
		if (!other->on_srq || other->host != end->host)
			continue;
		other->supplied = other->peer->out.received;
		random_after(end->run, &other->supply_timer,
			     other->max_lateness_ns);
	}
}

/* The QPs of an SRQ take its WQEs in order, but may finish in any. */
static struct check_buffer *find_receive(struct end *end, uint64_t wr_id)
{
	struct check_buffer *buffer;

	list_for_each(receives_of(end), buffer, queued) {
		if ((uintptr_t)buffer == wr_id)
			return buffer;
		if (!end->on_srq)
			break;
	}
	sim_fail(end->run->sim, "stream %u completed a receive out of turn",
		 end->peer->out.id);
}

void random_received(struct end *end, const struct uetdv_cqe *cqe)
{
	struct check_buffer *buffer = find_receive(end, cqe->wr_id);
	struct random_totals *totals = end->run->totals;
	struct end *other;

	list_del(&buffer->queued);
	check_recv_cqe(&end->peer->out, cqe, buffer);
	if (!cqe->syndrome) {
		totals->receives++;
		totals->srq_receives += end->on_srq;
		totals->ud_receives += end->connection->kind == UD;
	}
	for_each_end(end->run, other) if (other->up && receives_of(other) ==
							       receives_of(end))
		random_supply_soon(other);
}

void random_reclaim_receives(struct list *receives)
{
	struct check_buffer *buffer;

	list_for_each(receives, buffer, queued)
		check_buffer_reclaim(buffer);
	list_init(receives);
}
