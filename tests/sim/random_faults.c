// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The faults that strike now and then, and a watch on what the wire carries. */
#include "pds/pds.h"
#include "sim/random_private.h"

/* A few of these in a row are still far from the time to give up. */
#define MAX_OUTAGE_NS (20 * NSEC_PER_MSEC)
#define MAX_REPLAY_DELAY_NS (4 * NSEC_PER_MSEC)
#define MAX_PACKETS_BETWEEN 100

static void count_control(struct random_totals *totals, uint8_t type)
{
	totals->closes += type == UET_CP_CLOSE;
	totals->close_requests += type == UET_CP_CLOSE_REQ;
	totals->clears += type == UET_CP_CLEAR;
	totals->credits += type == UET_CP_CREDIT;
}

static void count_nack(struct random_totals *totals, uint8_t code)
{
	totals->rnr_nacks += code == UET_NACK_NO_RESOURCE;
	totals->no_pdc_nacks += code == UET_NACK_NO_PDC_AVAIL;
	totals->rod_gap_nacks += code == UET_NACK_ROD_OOO;
	totals->stale_pdc_nacks += code == UET_NACK_INV_DPDCID;
}

static bool starts_a_life(const struct run *run, uint32_t psn)
{
	const struct end *end;

	for_each_end(run, end) if (end->first_psn ==
				   (psn & UET_PSN_MASK)) return true;
	return false;
}

static void count_request(const struct run *run, const struct uet_pds_req *req)
{
	if (req->retx)
		return;
	run->totals->psn_24_wraps += !req->syn && !(req->psn & UET_PSN_MASK);
	run->totals->psn_32_wraps += !req->syn && !req->psn;
	run->totals->reopenings +=
		req->syn && !req->psn_offset && !starts_a_life(run, req->psn);
}

/* Returns whether the packet is a SYN. */
static bool count_packet(const struct run *run, const struct sim_packet *packet)
{
	struct uet_pds_hdr hdr;

	if (!uet_pds_hdr_parse(&hdr, packet->data, packet->len))
		sim_fail(run->sim, "a host has sent no PDS header");
	switch (hdr.type) {
	case UET_PDS_CP:
		count_control(run->totals, hdr.ctl_type);
		return false;
	case UET_PDS_NACK:
		count_nack(run->totals, hdr.nack.nack_code);
		return false;
	case UET_PDS_RUD_REQ:
	case UET_PDS_ROD_REQ:
	case UET_PDS_RUD_CC_REQ:
		count_request(run, &hdr.req);
		return hdr.req.syn && !hdr.req.psn_offset;
	default:
		return false;
	}
}

static enum sim_verdict watch(struct sim *sim, struct sim_packet *packet)
{
	struct run *run = sim->user;
	bool opens = count_packet(run, packet);

	if (run->plan.replays && (opens || one_in(&sim->rng, 8))) {
		struct sim_packet **slot =
			&run->kept[uet_rng_below(&sim->rng, MAX_KEPT)];

		sim_packet_free(*slot);
		*slot = sim_packet_clone(packet);
	}
	/* Counting packets, and not time, aims the blow at work in flight. */
	if (run->disturbances_left && !run->countdown--)
		random_after(run, &run->disturb_timer, 20 * NSEC_PER_USEC);
	return SIM_PASS;
}

void random_replay(struct run *run)
{
	struct uet_rng *rng = &run->sim->rng;

	for (int i = 0; i < MAX_KEPT; i++) {
		if (!run->kept[i] || one_in(rng, 2))
			continue;
		run->totals->replays++;
		sim_inject(run->sim, sim_packet_clone(run->kept[i]),
			   skewed(rng, MAX_REPLAY_DELAY_NS));
	}
}

static void heal(struct sim *sim, struct sim_timer *timer)
{
	random_trace(sim->user, "partitions heal");
	for (uint32_t from = 0; from < sim->config.hosts; from++)
		for (uint32_t to = 0; to < sim->config.hosts; to++)
			sim_partition(&sim->hosts[from], &sim->hosts[to],
				      false);
}

static void partition(struct run *run, struct end *end)
{
	struct sim *sim = run->sim;
	uint64_t duration_ns = uet_rng_below(&sim->rng, MAX_OUTAGE_NS);

	if (run->plan.severity == DISASTERS && one_in(&sim->rng, 2))
		duration_ns = uet_rng_below(&sim->rng, 4 * NSEC_PER_SEC);
	random_trace(run, "host %u is cut off from host %u", end->host->index,
		     end->peer->host->index);
	run->totals->partitions++;
	sim_partition(end->host, end->peer->host, true);
	if (one_in(&sim->rng, 2))
		sim_partition(end->peer->host, end->host, true);
	sim_timer_set(sim, &run->heal_timer, sim->now_ns + duration_ns);
}

static void close_job(struct run *run, struct sim_host *host)
{
	random_trace(run, "host %u closes its job", host->index);
	run->totals->jobs_closed++;
	uet_pds_close_job(uet_ses_pds(sim_host_enter(host)),
			  host->config.ses.job_id);
}

/* As when the application closes one of several contexts. */
static void linger(struct run *run, struct sim_host *host)
{
	struct uet_pds *pds = uet_ses_pds(sim_host_enter(host));

	uet_pds_hurry_acks(pds);
	run->totals->lingers += uet_pds_linger(pds);
}

static void stall(struct run *run, struct sim_host *host)
{
	random_trace(run, "host %u stalls", host->index);
	run->totals->stalls++;
	sim_host_stall(host, skewed(&run->sim->rng, MAX_OUTAGE_NS));
}

static void disturb(struct sim *sim, struct sim_timer *timer)
{
	struct run *run = sim->user;
	struct uet_rng *rng = &sim->rng;
	struct connection *connection = &run->connections[uet_rng_below(
		rng, run->plan.num_connections)];
	struct end *end = &connection->ends[uet_rng_below(rng, 2)];

	run->disturbances_left--;
	run->countdown = uet_rng_below(rng, MAX_PACKETS_BETWEEN);
	switch (uet_rng_below(rng, 9)) {
	case 0:
		stall(run, end->host);
		break;
	case 1:
		partition(run, end);
		break;
	case 2:
		if (run->plan.severity != RECOVERABLE)
			random_break(end);
		break;
	case 3:
		if (run->plan.severity == DISASTERS && !run->restarted)
			random_restart(run, end->host);
		break;
	case 4:
		random_replay(run);
		break;
	case 5:
		random_drain(end);
		break;
	case 6:
		linger(run, end->host);
		break;
	default:
		close_job(run, end->host);
	}
}

void random_faults_start(struct run *run)
{
	struct sim *sim = run->sim;

	sim->faults = run->plan.faults;
	sim->hook = watch;
	sim_port(sim, SIM_TOR_DOWN, 0)->rate_mbps /= run->plan.slowdown;
	run->disturb_timer.fire = disturb;
	run->heal_timer.fire = heal;
	run->disturbances_left = PICK(&sim->rng, 0, 2, 4, 10);
	run->countdown = uet_rng_below(&sim->rng, MAX_PACKETS_BETWEEN);
}

/* The faults of the network go on, and the PDCs have to close despite them. */
void random_faults_stop(struct run *run)
{
	random_replay(run);
	run->sim->hook = NULL;
	sim_timer_cancel(run->sim, &run->disturb_timer);
	for (int i = 0; i < MAX_KEPT; i++)
		sim_packet_free(run->kept[i]);
}
