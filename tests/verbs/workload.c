// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A random mix of every operation, in both directions at once. Both sides draw
 * the same rounds from one seed, so each knows what the other's will do.
 */
#include "harness/transfer.h"
#include "util/rng.h"

#define STEPS 48 /* in a round; each has a slot of its own in each buffer */
#define SLOT (48 * KIB)

struct step {
	enum ibv_wr_opcode opcode;
	uint32_t len;
	size_t at;
	uint64_t position;
	size_t remote_at; /* a READ fetches what the last WRITE left */
	uint32_t cut;	  /* between its two SGEs */
	bool signalled;
	bool inlined;
};

struct run {
	struct ibv_qp *qp;
	struct buffer *out, *in, *counter;
	struct remote peer_in, peer_counter;
	uint64_t additions;
};

static bool fetches(const struct step *step)
{
	return step->opcode == IBV_WR_RDMA_READ ||
	       step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* A round starts with a WRITE, and ends with a SEND that both ends see. */
static void draw_round(struct step *steps, uint64_t seed)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_SEND,	   IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_READ,  IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	static const uint32_t scales[] = { 2, 65, 1500, 9000, SLOT - 8 };
	const struct step *written = steps;
	struct uet_rng rng = { seed };

	for (struct step *step = steps; step < steps + STEPS; step++) {
		size_t i = step - steps;

		step->opcode =
			opcodes[i ? uet_rng_below(&rng, ARRAY_SIZE(opcodes)) :
				    0];
		step->len = uet_rng_below(
			&rng, scales[uet_rng_below(&rng, ARRAY_SIZE(scales))]);
		step->at = step->remote_at = i * SLOT + uet_rng_below(&rng, 8);
		step->position = uet_rng_next(&rng) >> 1;
		step->signalled = uet_rng_below(&rng, 2);
		if (i == STEPS - 1) {
			step->opcode = IBV_WR_SEND;
			step->signalled = true;
		} else if (step->opcode == IBV_WR_RDMA_WRITE) {
			written = step;
		} else if (step->opcode == IBV_WR_RDMA_READ) {
			step->len = written->len;
			step->remote_at = written->at;
			step->position = written->position;
		} else if (step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
			step->len = sizeof(uint64_t);
			step->at = i * SLOT;
		}
		step->cut = step->len > 8 ?
				    1 + uet_rng_below(&rng, step->len - 1) :
				    step->len;
		step->inlined = !fetches(step) && step->len <= 64 &&
				uet_rng_below(&rng, 2);
	}
}

static void post_steps(struct run *run, const struct step *steps)
{
	for (const struct step *step = steps; step < steps + STEPS; step++) {
		struct ibv_sge list[] = { slice(run->out, step->at, step->cut),
					  slice(run->out, step->at + step->cut,
						step->len - step->cut) };
		bool adds = step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

		if (!fetches(step))
			fill(run->out->data + step->at, step->len,
			     step->position);
		post(run->qp, step->opcode, .id = step->position,
		     .imm = step->position, .list = list,
		     .num_sge = (step->len > 0) + (step->len > step->cut),
		     .unsignalled = !step->signalled,
		     .flags = step->inlined ? IBV_SEND_INLINE : 0, .operand = 1,
		     .remote = adds ? run->peer_counter :
				      beyond(run->peer_in, step->remote_at));
	}
}

static void post_receives(struct run *run, const struct step *steps)
{
	for (const struct step *step = steps; step < steps + STEPS; step++)
		if (takes_receive(step->opcode))
			post_recv(run->qp, step->position,
				  slice(run->in, step->at, SLOT - 8));
}

/* A receive's completion vouches for every WRITE before it. */
static void take_receives(struct run *run, const struct step *steps)
{
	const struct step *checked = steps;

	for (const struct step *step = steps; step < steps + STEPS; step++) {
		struct ibv_wc wc;

		if (!takes_receive(step->opcode))
			continue;
		wc = expect_wc(run->qp->recv_cq, step->position);
		check_receive(&wc, step->opcode, step->len, step->position);
		for (; checked <= step; checked++)
			if (!fetches(checked))
				check_pattern(run->in->data + checked->at,
					      checked->len, checked->position);
	}
}

static void take_sends(struct run *run, const struct step *steps)
{
	for (const struct step *step = steps; step < steps + STEPS; step++)
		if (step->signalled)
			expect_wc(run->qp->send_cq, step->position);
	for (const struct step *step = steps; step < steps + STEPS; step++) {
		uint8_t *data = run->out->data + step->at;

		if (step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			CHECK_EQ(*(uint64_t *)data, run->additions++);
		else
			check_pattern(data, step->len, step->position);
	}
}

/* Whatever is left is a stray byte, or a message executed a second time. */
static void wipe(struct run *run, const struct step *mine,
		 const struct step *theirs)
{
	for (size_t i = 0; i < STEPS; i++) {
		memset(run->out->data + mine[i].at, BLANK, mine[i].len);
		if (!fetches(&theirs[i]))
			memset(run->in->data + theirs[i].at, BLANK,
			       theirs[i].len);
	}
	check_untouched(run->out);
	check_untouched(run->in);
}

static void run_workload(struct side *s, unsigned int rounds)
{
	uint64_t seed = setting("VERBS_TEST_SEED", 1);
	struct run run = {
		.out = new_buffer(s, STEPS * SLOT),
		.in = new_buffer(s, STEPS * SLOT),
		.counter = new_buffer(s, 8),
	};

	memset(run.counter->data, 0, 8);
	run.peer_in = share(s, run.in);
	run.peer_counter = share(s, run.counter);
	s->init.recv_cq = new_cq(s, STEPS);
	s->attr.sq_psn = 0xffffff - 1000 * s->index;
	run.qp = connected_qp(s);

	for (uint64_t round = 0; round < rounds; round++) {
		struct step mine[STEPS], theirs[STEPS];
		bool late = round % 4 == s->index;

		note("seed %lu, round %lu", seed, round);
		draw_round(mine, MESSAGE(seed) + 2 * round + s->initiator);
		draw_round(theirs, MESSAGE(seed) + 2 * round + !s->initiator);
		if (!late)
			post_receives(&run, theirs);
		meet(s);
		post_steps(&run, mine);
		if (late)
			post_receives(&run, theirs);
		take_receives(&run, theirs);
		take_sends(&run, mine);
		meet(s);
		wipe(&run, mine, theirs);
	}
	CHECK_EQ(*(uint64_t *)run.counter->data, swap(s, run.additions));
	expect_no_wc(run.qp->send_cq);
	expect_no_wc(run.qp->recv_cq);
	check_untouched(run.in);
}

TEST(mixed, 2)
{
	run_workload(s, 12);
}

TEST(mixed_at_length, 2, .ours = true, .apart = true)
{
	run_workload(s, 150);
}

TEST(mixed_with_faults, 2, .ours = true, .apart = true, .options = FAULTS)
{
	run_workload(s, 100);
	close_and_log(s);
	CHECK(counter(s, "retransmits") && counter(s, "rx_duplicates") &&
	      counter(s, "rx_early") && counter(s, "rx_bad_crc"));
}

TEST(mixed_with_heavy_faults, 2, .ours = true, .apart = true,
     .options = "loss=15,dup=15,reorder=30,corrupt=5")
{
	run_workload(s, 8);
}

TEST(mixed_in_small_packets_with_faults, 2, .ours = true, .apart = true,
     .options = FAULTS)
{
	s->attr.path_mtu = IBV_MTU_256;
	run_workload(s, 12);
}

TEST(mixed_while_idle_pdcs_close, 2, .ours = true, .apart = true,
     .options = FAULTS ",idle=1")
{
	run_workload(s, 40);
	close_and_log(s);
	CHECK(counter(s, "pdcs_closed"));
}

TEST(mixed_with_receiver_credits, 2, .ours = true, .apart = true,
     .options = FAULTS ",cc=rccc")
{
	run_workload(s, 40);
}
