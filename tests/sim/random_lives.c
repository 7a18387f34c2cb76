// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The lives of a connection: how each begins, and the ways that it ends. */
#include "ses/mapping.h"
#include "sim/check_idle.h"
#include "sim/random_private.h"

#define GUARD_BYTES 64
#define MAX_STAGGER_NS (2 * NSEC_PER_MSEC)
#define PSN_TOP_BYTE (~UET_PSN_MASK)

static const struct sim_qp_init qp_kinds[KINDS] = {
	[RC_ROD] = { .mode = UET_QP_ROD },
	[RC_RUDI] = { .mode = UET_QP_RUDI },
	[UC] = { .type = IBV_QPT_UC },
	[UD] = { .type = IBV_QPT_UD },
};

static struct uet_rng *rng_of(const struct end *end)
{
	return &end->run->sim->rng;
}

/* All but the QP, for a new process. */
static void create_resources(struct end *end)
{
	const struct plan *plan = &end->run->plan;
	struct node *node = &end->run->nodes[end->host->index];

	if (end->on_srq && !node->srq)
		node->srq = sim_create_srq(end->host, SRQ_DEPTH);
	end->cq = sim_create_cq(end->host, 3 * plan->depth + SRQ_DEPTH);
	end->ah = sim_create_ah(end->host, &end->peer->host->ip);
	end->window_mr = sim_reg_mr(end->host, end->window, window_len(plan),
				    SIM_ACCESS_ALL | UET_ACCESS_IDEMPOTENT);
	end->closed_mr = sim_reg_mr(end->host, end->window, window_len(plan),
				    IBV_ACCESS_LOCAL_WRITE);
}

/* Numbers are reused oldest first, so all the others must have their turn. */
static void exhaust_numbers(struct end *end)
{
	struct uet_ses *ses = sim_host_enter(end->host);
	struct uet_ses_qp filler = { .type = IBV_QPT_RC };
	uint32_t free_numbers = (1U << UET_INDEX_BITS) - 1;
	struct sim_qp *qp;

	list_for_each(&end->host->qps, qp, on_host)
		free_numbers--;
	while (--free_numbers) {
		if (uet_ses_add_qp(ses, &filler))
			sim_fail(end->run->sim, "QP numbers have run out");
		uet_ses_remove_qp(&filler);
	}
}

static void create_qp(struct end *end)
{
	struct sim_qp_init init = qp_kinds[end->connection->kind];

	init.depth = end->run->plan.depth;
	init.send_cq = end->cq;
	if (end->on_srq)
		init.srq = end->run->nodes[end->host->index].srq;
	end->qp = sim_create_qp(end->host, &init);
}

static void draw_habits(struct end *end)
{
	static const uint32_t most_requests[] = {
		[MIXED] = 20, [DEEP] = 400, [LONG] = 4
	};
	const struct plan *plan = &end->run->plan;
	struct uet_rng *rng = rng_of(end);

	end->planned = uet_rng_below(rng, most_requests[plan->shape] + 1);
	end->spoilt = UINT32_MAX;
	end->unsignalled = 0;
	end->supplied = 0;
	end->max_pause_ns = PICK(rng, 0, 20, 300, 5000) * NSEC_PER_USEC;
	end->max_lateness_ns = PICK(rng, 0, 0, 100, 3000) * NSEC_PER_USEC;
	end->replies = one_in(rng, 4);
}

static void draw_attributes(struct end *end)
{
	struct uet_ses_qp_attr *attr = &end->qp->ses.attr;
	const struct plan *plan = &end->run->plan;
	struct uet_rng *rng = rng_of(end);
	bool never_refused = !end->peer->max_lateness_ns && !end->peer->on_srq;

	attr->qkey = end->connection->qkey;
	attr->mtu = max_u32(plan->max_mtu >> one_in(rng, 4), 256);
	attr->timeout =
		plan->severity == RECOVERABLE && one_in(rng, 8) ? 0 : 14;
	attr->rnr_retry = never_refused ? PICK(rng, 0, 1, 3, 7) : 7;
	attr->min_rnr_timer = PICK(rng, 4, 8, 12, 16);
	attr->max_rd_atomic = PICK(rng, 1, 2, 16, UET_MAX_RD_ATOMIC);
}

static enum check_service service_of(const struct end *end)
{
	switch (end->connection->kind) {
	case RC_RUDI:
		return CHECK_IDEMPOTENT;
	case UD:
		return CHECK_DATAGRAM;
	case UC: /* travels as RC does, so it needs a reason to lose anything */
		return end->run->plan.severity == RECOVERABLE &&
				       !end->peer->max_lateness_ns ?
			       CHECK_EXACT :
			       CHECK_LOSSY;
	default:
		return CHECK_EXACT;
	}
}

static void begin_stream(struct end *end)
{
	struct run *run = end->run;
	const struct plan *plan = &run->plan;

	end->out = (struct check_stream){
		.sim = run->sim,
		.id = run->num_streams++,
		.service = service_of(end),
		.src_qp = end->qp->ses.num,
		.window = end->peer->window,
		.window_len = window_len(plan),
		.requests = sim_alloc(
			run->sim, end->planned * sizeof(struct check_request)),
		.network_duplicates =
			plan->replays || plan->faults.duplication > 0,
	};
	if (plan->severity == DISASTERS)
		end->out.excused = CHECK_STATUS(IBV_WC_RETRY_EXC_ERR);
	check_begin(&end->out);
	random_trace(run, "stream %u: kind %d, %u>%u, %u requests, MTU %u",
		     end->out.id, end->connection->kind, end->host->index,
		     end->peer->host->index, end->planned,
		     end->qp->ses.attr.mtu);
}

static uint32_t draw_psn(const struct end *end)
{
	struct uet_rng *rng = rng_of(end);

	if (end->connection->zero_psns)
		return 0;
	if (one_in(rng, 4))
		return (uint32_t)uet_rng_next(rng) & UET_PSN_MASK;
	return UET_PSN_MASK - uet_rng_below(rng, 40);
}

static void count_life(const struct connection *connection)
{
	struct random_totals *totals = connection->run->totals;
	uint64_t *lives[KINDS] = { &totals->rud_lives, &totals->rod_lives,
				   &totals->rudi_lives, &totals->uc_lives,
				   &totals->ud_lives };

	++*lives[connection->kind];
}

static void provide_qp(struct end *end)
{
	bool restarted = !end->cq;

	if (end->qp)
		return;
	if (restarted)
		create_resources(end);
	else if (one_in(rng_of(end), 16))
		exhaust_numbers(end);
	create_qp(end);

	/* Generations start afresh with a process: only chance protects it. */
	if (restarted && end->qp->ses.num == end->last_qpn) {
		sim_destroy_qp(end->qp);
		create_qp(end);
	}
	end->run->totals->numbers_reused += end->qp->ses.num == end->last_qpn;
	end->last_qpn = end->qp->ses.num;
}

static void prepare_life(struct connection *connection)
{
	struct end *ends = connection->ends;
	struct uet_rng *rng = rng_of(ends);
	struct end *unlucky = &ends[uet_rng_below(rng, 2)];

	connection->qkey++;
	for (int i = 0; i < 2; i++) {
		provide_qp(&ends[i]);
		draw_habits(&ends[i]);
		ends[i].first_psn = draw_psn(&ends[i]);
	}
	sim_pair_qps(ends[0].qp, ends[0].first_psn, ends[1].qp,
		     ends[1].first_psn);
	for (int i = 0; i < 2; i++) {
		draw_attributes(&ends[i]);
		begin_stream(&ends[i]);
	}
	if (connection->run->plan.severity != RECOVERABLE && one_in(rng, 2))
		unlucky->spoilt = uet_rng_below(rng, unlucky->planned);
	count_life(connection);
}

static void start(struct end *end)
{
	struct uet_ses_qp *qp = &end->qp->ses;
	struct run *run = end->run;
	uint32_t first = run->plan.config.host.ses.first_generation;

	random_trace(run, "stream %u starts, generation %#x", end->out.id,
		     qp->generation);
	run->totals->generation_8_wraps += (first ^ qp->generation) > 0xff;
	run->totals->generation_32_wraps += qp->generation < first;

	sim_start_qp(end->qp);
	/* In place of the byte that SES has drawn. */
	if (end->first_psn && one_in(rng_of(end), 2))
		qp->initiator.next_psn |= PSN_TOP_BYTE;
	end->up = true;
	random_supply_soon(end);
	random_post(end, 0);
	random_replay(run);
}

static void stop_application(struct end *end)
{
	struct sim *sim = end->run->sim;
	const struct check_stream *out = &end->out;

	random_trace(end->run, "stream %u stops", out->id);
	end->up = false;
	sim_timer_cancel(sim, &end->post_timer);
	sim_timer_cancel(sim, &end->resume_timer);
	sim_timer_cancel(sim, &end->supply_timer);
	sim_timer_cancel(sim, &end->revoke_timer);
	sim_timer_cancel(sim, &end->peer->revoke_timer);
	for (uint32_t i = out->completed; i < out->posted; i++)
		if (out->requests[i].buffer)
			check_buffer_reclaim(out->requests[i].buffer);
	random_reclaim_receives(&end->receives);
	check_target_gone(&end->peer->out);
	if (end->on_srq)
		random_refill_srq(end);
}

static void stop(struct end *end, bool destroy)
{
	if (end->up) {
		random_check_host(end->run, end->host);
		if (end->qp->ses.state == IBV_QPS_ERR &&
		    !list_empty(&end->receives))
			sim_fail(end->run->sim,
				 "stream %u: receives were not flushed",
				 end->peer->out.id);
	}
	if (destroy && end->qp) {
		sim_destroy_qp(end->qp);
		end->qp = NULL;
	} else if (end->qp) {
		sim_set_qp_state(end->qp, IBV_QPS_RESET);
	}
	stop_application(end);
}

static void check_guards(const struct end *end)
{
	if (!check_canaries(end->window - GUARD_BYTES, GUARD_BYTES) ||
	    !check_canaries(end->window + window_len(&end->run->plan),
			    GUARD_BYTES))
		sim_fail(end->run->sim, "canary: a WRITE left its region");
}

/* The ends start, and stop, at different times. */
static void advance(struct sim *sim, struct sim_timer *timer)
{
	struct connection *connection =
		container_of(timer, struct connection, timer);
	struct end *end = &connection->ends[uet_rng_below(&sim->rng, 2)];
	struct run *run = connection->run;
	bool destroy = !connection->lives_left || one_in(&sim->rng, 3);

	if (connection->phase == STARTING) {
		start(end->up ? end->peer : end);
		if (end->up && end->peer->up) {
			connection->phase = RUNNING;
			random_connection_poll(connection);
			return;
		}
	} else if (end->up && end->peer->up) {
		end->peer->out.excused |= CHECK_STATUS(IBV_WC_RETRY_EXC_ERR);
		stop(end, destroy);
	} else {
		stop(end, destroy);
		stop(end->peer, destroy);
		check_guards(end);
		check_guards(end->peer);
		if (!connection->lives_left) {
			connection->phase = OVER;
			run->connections_left--;
			return;
		}
		connection->lives_left--;
		connection->phase = STARTING;
		prepare_life(connection);
	}
	random_after(run, timer, MAX_STAGGER_NS);
}

static void end_life_soon(struct connection *connection)
{
	connection->phase = STOPPING;
	random_after(connection->run, &connection->timer, MAX_STAGGER_NS);
}

static bool is_done(const struct end *end)
{
	return !end->up || end->out.completed == end->planned;
}

/* It has its last message, so it need not wait for the ACKs to get through. */
static bool may_leave(const struct end *end)
{
	const struct check_stream *in = &end->peer->out;

	if (!end->up || !is_done(end) || end->run->plan.scarce_pdcs ||
	    in->service != CHECK_EXACT || in->received != end->peer->planned)
		return false;
	for (uint32_t i = in->completed; i < in->posted; i++)
		if (in->requests[i].wqe.opcode == UETDV_WQE_RDMA_READ)
			return false;
	return true;
}

/* Both ends agree on the PSN, unless something has been lost. */
static void check_psns(const struct end *end)
{
	const struct check_stream *out = &end->out;
	uint32_t mtu, psn = end->first_psn;

	if (!end->up || !end->peer->up || out->failure ||
	    out->service != CHECK_EXACT)
		return;
	mtu = end->qp->ses.attr.mtu;
	for (uint32_t i = 0; i < out->posted; i++)
		psn += max_u32(DIV_ROUND_UP(out->requests[i].len, mtu), 1);
	psn &= UET_PSN_MASK;
	if (uet_ses_qp_sq_psn(&end->qp->ses) != psn ||
	    uet_ses_qp_rq_psn(&end->peer->qp->ses) != psn)
		sim_fail(end->run->sim, "stream %u does not end at PSN %#x",
			 out->id, psn);
}

void random_connection_poll(struct connection *connection)
{
	struct end *ends = connection->ends;

	if (connection->phase != RUNNING)
		return;
	if (is_done(&ends[0]) && is_done(&ends[1])) {
		check_psns(&ends[0]);
		check_psns(&ends[1]);
		end_life_soon(connection);
	} else if (may_leave(&ends[0])) {
		connection->run->totals->early_departures++;
		stop(&ends[0], true);
	}
}

void random_drain(struct end *end)
{
	if (!end->up || end->qp->ses.state != IBV_QPS_RTS)
		return;
	random_trace(end->run, "stream %u goes to SQD", end->out.id);
	end->run->totals->drains++;
	sim_set_qp_state(end->qp, IBV_QPS_SQD);
	random_after(end->run, &end->resume_timer, MAX_STAGGER_NS);
}

static void resume(struct sim *sim, struct sim_timer *timer)
{
	struct end *end = container_of(timer, struct end, resume_timer);

	if (end->qp->ses.state == IBV_QPS_SQD)
		sim_set_qp_state(end->qp, IBV_QPS_RTS);
}

/*
 * The QP comes back at once, as it was, to a peer that has not noticed. A peer
 * that has never been answered is free to start over with the new life.
 */
static void bounce(struct end *end)
{
	const struct check_stream *in = &end->peer->out;

	if (end->connection->kind >= UC || !in->completed || in->failure)
		return;
	end->run->totals->one_sided_resets++;
	sim_start_qp(end->qp);
	random_post_receive(end, end->run->plan.max_len, false);
	random_replay(end->run);
}

void random_break(struct end *end)
{
	struct random_totals *totals = end->run->totals;
	struct uet_rng *rng = rng_of(end);

	if (end->connection->phase != RUNNING || !end->up)
		return;
	end->peer->out.excused |= CHECK_STATUS(IBV_WC_RETRY_EXC_ERR);
	if (one_in(rng, 3)) {
		random_trace(end->run, "stream %u goes to ERR", end->out.id);
		totals->forced_errors++;
		end->out.excused |= CHECK_STATUS(IBV_WC_WR_FLUSH_ERR);
		sim_set_qp_state(end->qp, IBV_QPS_ERR);
		return;
	}

	totals->sudden_resets++;
	stop(end, one_in(rng, 4));
	if (end->qp && one_in(rng, 2))
		bounce(end);
	/* Otherwise the peer has to find out for itself. */
	if (one_in(rng, 2))
		end_life_soon(end->connection);
	random_connection_poll(end->connection);
}

void random_restart(struct run *run, struct sim_host *host)
{
	struct node *node = &run->nodes[host->index];
	struct end *end;

	for_each_end(run, end) if (end->connection->phase == STARTING) return;
	random_trace(run, "host %u restarts", host->index);
	run->totals->restarts++;
	run->restarted = true;
	random_check_host(run, host);
	sim_add_counters(&run->totals->counters, host);
	sim_host_restart(host);
	random_reclaim_receives(&node->srq_receives);
	node->srq = NULL;

	for_each_end(run, end)
	{
		if (end->host != host)
			continue;
		stop_application(end);
		end->qp = NULL;
		end->cq = NULL;
	}
	for_each_end(run, end) random_connection_poll(end->connection);
}

static void init_end(struct connection *connection, int side, uint32_t host)
{
	struct run *run = connection->run;
	struct end *end = &connection->ends[side];
	uint32_t len = window_len(&run->plan), size = len + 2 * GUARD_BYTES;
	uint8_t *memory = memset(sim_alloc(run->sim, size), CHECK_CANARY, size);

	*end = (struct end){
		.run = run,
		.connection = connection,
		.peer = &connection->ends[!side],
		.host = &run->sim->hosts[host],
		.on_srq =
			connection->kind <= RC_ROD && one_in(&run->sim->rng, 3),
		.window = memory + GUARD_BYTES,
		.post_timer.fire = random_post_timer,
		.resume_timer.fire = resume,
		.supply_timer.fire = random_supply_timer,
		.revoke_timer.fire = random_revoke_timer,
	};
	list_init(&end->receives);
	random_fill(run, end->window, len);
}

void random_connection_init(struct run *run, uint32_t index)
{
	struct connection *connection = &run->connections[index];
	struct uet_rng *rng = &run->sim->rng;

	connection->run = run;
	connection->kind = PICK(rng, RC_RUD, RC_RUD, RC_RUD, RC_RUD, RC_ROD,
				RC_ROD, RC_RUDI, UC, UC, UD);
	connection->lives_left =
		run->plan.shape == MIXED ? PICK(rng, 0, 0, 1, 1, 2) : 0;
	connection->qkey = index << 16;
	connection->zero_psns = connection->lives_left && !one_in(rng, 4);
	connection->timer.fire = advance;
	for (int side = 0; side < 2; side++)
		init_end(connection, side, run->plan.hosts_of[index][side]);

	run->connections_left++;
	prepare_life(connection);
	random_after(run, &connection->timer, 0);
}
