// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The simulator itself: other tests rely on it doing what it says. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sim/verbs.h"

#define US NSEC_PER_USEC
#define MS NSEC_PER_MSEC
#define PAYLOAD 4096
#define GRH_LEN 40
/* Of a full datagram: UUD, SES, CRC, UDP, IP, Ethernet, preamble and gap. */
#define WIRE_BYTES (PAYLOAD + 4 + 44 + 4 + 8 + 20 + 18 + 20)
#define WIRE_NS(packets) ((packets)*WIRE_BYTES * 8 / 100)
#define DEPTH 1024

/* Datagrams are never resent, so what arrives is just what the fabric did. */
struct endpoint {
	struct sim_qp *qp;
	struct sim_cq *received;
	struct sim_mr *mr;
};

static struct endpoint open_endpoint(struct sim *sim, uint32_t index)
{
	struct sim_host *host = &sim->hosts[index];
	struct sim_qp_init init = {
		.type = IBV_QPT_UD,
		.depth = 2 * DEPTH,
		.send_cq = sim_create_cq(host, 2 * DEPTH),
		.recv_cq = sim_create_cq(host, 2 * DEPTH),
	};
	struct endpoint end = {
		.qp = sim_create_qp(host, &init),
		.received = init.recv_cq,
		.mr = sim_reg_mr(host, NULL, GRH_LEN + PAYLOAD, SIM_ACCESS_ALL),
	};
	struct uetdv_data_seg seg = sim_seg(end.mr, 0, GRH_LEN + PAYLOAD);

	sim_start_qp(end.qp);
	while (sim_post_recv(end.qp, 0, &seg, 1))
		;
	return end;
}

/* Each carries its number as immediate data. */
static void send_datagrams(struct endpoint from, struct endpoint to,
			   uint32_t count)
{
	struct uetdv_data_seg seg = sim_seg(from.mr, 0, PAYLOAD);
	struct uetdv_send_wqe wqe = {
		.opcode = UETDV_WQE_SEND,
		.num_sge = 1,
		.flags = UETDV_WQE_WITH_IMM,
		.ah = sim_create_ah(from.qp->host, &to.qp->host->ip),
		.dest = to.qp->ses.num,
	};

	for (; wqe.imm_data < count; wqe.imm_data++)
		assert_true(sim_post_wqe(from.qp, &wqe, &seg, sizeof(seg)));
}

struct arrivals {
	uint32_t count;
	uint32_t overtaken;
	uint64_t last_ns; /* after the call */
};

static struct arrivals collect(struct endpoint end)
{
	struct sim *sim = end.qp->host->sim;
	uint64_t start_ns = sim->now_ns, highest = 0;
	struct arrivals seen = { 0 };
	struct uetdv_cqe cqe;

	while (sim_wait(end.received, &cqe, 100 * MS)) {
		assert_int_equal(cqe.syndrome, IBV_WC_SUCCESS);
		seen.count++;
		seen.overtaken += cqe.imm_data < highest;
		seen.last_ns = sim->now_ns - start_ns;
		highest = max_u64(highest, cqe.imm_data);
	}
	return seen;
}

static struct sim *sim;
static struct endpoint a, b;

static void start(struct sim_config config)
{
	sim = sim_create(&config);
	a = open_endpoint(sim, 0);
	b = open_endpoint(sim, config.hosts - 1);
}

static int stop(void **state)
{
	sim_destroy(sim);
	return 0;
}

static struct arrivals exchange(uint32_t count)
{
	send_datagrams(a, b, count);
	return collect(b);
}

static void each_hop_stores_and_forwards(void **state)
{
	/* In the same rack, in the same pod, and beyond the core. */
	static const uint32_t hops[][2] = { { 1, 2 }, { 3, 4 }, { 9, 6 } };

	start(sim_config_hardware(16, 4));
	for (size_t i = 0; i < ARRAY_SIZE(hops); i++) {
		b = open_endpoint(sim, hops[i][0]);
		assert_int_equal(exchange(1).last_ns,
				 hops[i][1] * (US + WIRE_NS(1)));
	}
}

static void nic_sends_at_line_rate(void **state)
{
	uint64_t expected_ns = 2 * US + WIRE_NS(DEPTH + 1);

	start(sim_config_hardware(2, 0));
	assert_in_range(exchange(DEPTH).last_ns, expected_ns - 2, expected_ns);
}

static enum sim_verdict spray(struct sim *s, struct sim_packet *packet)
{
	const struct uet_port_plan *ports = &s->config.host.ses.pds.ports;

	packet->route.sport = uet_source_port(ports, packet->from->pid,
					      s->stats.sent % ports->paths);
	sim_packet_seal(s, packet);
	return SIM_PASS;
}

static void ecmp_spreads_ports_over_the_core(void **state)
{
	uint64_t through_first;

	start(sim_config_hardware(16, 4));
	sim->hook = spray;
	assert_int_equal(exchange(DEPTH).count, DEPTH);
	for (uint32_t core = 0; core < 4; core++)
		assert_in_range(sim_port(sim, SIM_AGG_UP, core)->sent_packets,
				DEPTH / 6, DEPTH / 3);

	through_first = sim_port(sim, SIM_AGG_UP, 0)->sent_packets;
	sim_port(sim, SIM_CORE_DOWN, 12)->dead = true;
	assert_int_equal(exchange(DEPTH).count, DEPTH - through_first);
}

static enum sim_verdict make_ecn_capable(struct sim *s,
					 struct sim_packet *packet)
{
	packet->route.tos |= UET_ECN_ECT0;
	return SIM_PASS;
}

/* Half of what is sent has to wait, and the queue is 42 packets long. */
static uint32_t overload(bool trimming, uint32_t count)
{
	struct sim_config config = sim_config_hardware(2, 0);

	config.fabric.trimming = trimming;
	config.fabric.queue_bytes = 42 * WIRE_BYTES;
	config.fabric.ecn_min_bytes = 10 * WIRE_BYTES;
	config.fabric.ecn_max_bytes = 30 * WIRE_BYTES;
	start(config);
	sim->hook = make_ecn_capable;
	sim_port(sim, SIM_TOR_DOWN, 1)->rate_mbps /= 2;
	return exchange(count).count;
}

static void short_queue_marks_nothing(void **state)
{
	assert_int_equal(overload(true, 20), 20);
	assert_int_equal(sim->stats.marked, 0);
}

static void full_queue_marks_and_trims(void **state)
{
	uint32_t whole = overload(true, DEPTH);

	assert_in_range(whole, DEPTH / 2 + 25, DEPTH / 2 + 43);
	assert_in_range(sim->stats.marked, whole - 60, whole - 20);
	assert_int_equal(sim_host_counters(b.qp->host)->rx_trimmed,
			 DEPTH - whole);
}

static void full_queue_drops(void **state)
{
	uint32_t whole = overload(false, DEPTH);

	assert_in_range(whole, DEPTH / 2 + 41, DEPTH / 2 + 43);
	assert_int_equal(sim->stats.queue_drops, DEPTH - whole);
}

static struct arrivals exchange_with(struct sim_faults faults)
{
	start(sim_config_software(2));
	sim->faults = faults;
	return exchange(DEPTH);
}

static void loses(void **state)
{
	assert_in_range(
		exchange_with((struct sim_faults){ .loss = 0.25 }).count,
		DEPTH * 7 / 10, DEPTH * 8 / 10);
}

static void loses_whole_bursts(void **state)
{
	uint32_t count =
		exchange_with((struct sim_faults){ .burst_loss = 0.5 }).count;

	assert_in_range(count, DEPTH / 8, DEPTH * 7 / 8);
	assert_int_equal(count % (sim->config.host.tx_ring / 2), 0);
}

static void duplicates(void **state)
{
	assert_int_equal(
		exchange_with((struct sim_faults){ .duplication = 1 }).count,
		2 * DEPTH);
}

static void corrupts(void **state)
{
	assert_int_equal(
		exchange_with((struct sim_faults){ .corruption = 1 }).count, 0);
	assert_int_equal(sim_host_counters(b.qp->host)->rx_bad_crc, DEPTH);
}

static void reorders_and_delays(void **state)
{
	struct arrivals seen = exchange_with((struct sim_faults){
		.reordering = 0.2,
		.reorder_ns = 100 * US,
		.long_delay = 0.05,
		.long_delay_ns = 50 * MS,
	});

	assert_int_equal(seen.count, DEPTH);
	assert_in_range(seen.overtaken, DEPTH / 6, DEPTH / 3);
	assert_in_range(seen.last_ns, 30 * MS, 52 * MS);
}

static void kills_a_path(void **state)
{
	start(sim_config_software(2));
	sim->hook = spray;
	sim->faults.dead_paths = 1 << 5;
	assert_int_equal(exchange(DEPTH).count, DEPTH * 7 / 8);
}

static void partitions_one_way(void **state)
{
	start(sim_config_software(2));
	sim_partition(a.qp->host, b.qp->host, true);
	assert_int_equal(exchange(5).count, 0);
	send_datagrams(b, a, 5);
	assert_int_equal(collect(a).count, 5);
	sim_partition(a.qp->host, b.qp->host, false);
	assert_int_equal(exchange(5).count, 5);
}

static void stalled_host_keeps_what_its_buffer_holds(void **state)
{
	struct arrivals seen;

	start(sim_config_software(2));
	b.qp->host->config.rx_buffer = 212992;
	sim_host_stall(b.qp->host, 4 * MS);
	seen = exchange(100);
	assert_int_equal(seen.count, 43);
	assert_int_equal(seen.last_ns, 4 * MS);
}

static void restarted_host_begins_afresh(void **state)
{
	start(sim_config_software(2));
	sim_host_kill(b.qp->host);
	assert_int_equal(exchange(5).count, 0);
	sim_host_restart(b.qp->host);
	b = open_endpoint(sim, 1);
	assert_int_equal(exchange(5).count, 5);
}

static enum sim_verdict drop_one_hold_one(struct sim *s,
					  struct sim_packet *packet)
{
	if (s->stats.sent > 2)
		return SIM_PASS;
	if (s->stats.sent == 1)
		return SIM_DROP;
	s->user = packet;
	return SIM_HOLD;
}

static void hook_drops_holds_and_injects(void **state)
{
	start(sim_config_hardware(2, 0));
	sim->hook = drop_one_hold_one;
	assert_int_equal(exchange(5).count, 3);
	sim_inject(sim, sim->user, 7 * US);
	assert_int_equal(collect(b).last_ns, 7 * US);
}

static uint64_t digest_of(uint64_t seed)
{
	struct sim_config config = sim_config_hardware(16, 4);
	struct sim_qp_init init[2] = { 0 };
	struct sim_qp *qps[2];
	struct sim_mr *mrs[2];
	struct uetdv_cqe cqe;
	uint64_t digest;
	struct sim *s;

	config.seed = seed;
	s = sim_create(&config);
	s->faults = (struct sim_faults){ .loss = 0.05, .duplication = 0.05 };
	for (int i = 0; i < 2; i++) {
		struct sim_host *host = &s->hosts[15 * i];

		init[i].send_cq = sim_create_cq(host, 1);
		qps[i] = sim_create_qp(host, &init[i]);
		mrs[i] = sim_reg_mr(host, NULL, 1 << 20, SIM_ACCESS_ALL);
	}
	sim_connect(qps[0], qps[1]);
	sim_post(qps[0], UETDV_WQE_RDMA_WRITE, 0, sim_seg(mrs[0], 0, 1 << 20),
		 mrs[1], 0);
	assert_true(sim_wait(init[0].send_cq, &cqe, NSEC_PER_SEC));
	assert_int_equal(cqe.syndrome, IBV_WC_SUCCESS);
	digest = s->stats.digest;
	sim_destroy(s);
	return digest;
}

static void seed_repeats_a_run(void **state)
{
	assert_int_equal(digest_of(7), digest_of(7));
	assert_int_not_equal(digest_of(7), digest_of(8));
}

#define test(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(each_hop_stores_and_forwards),
		test(nic_sends_at_line_rate),
		test(ecmp_spreads_ports_over_the_core),
		test(short_queue_marks_nothing),
		test(full_queue_marks_and_trims),
		test(full_queue_drops),
		test(loses),
		test(loses_whole_bursts),
		test(duplicates),
		test(corrupts),
		test(reorders_and_delays),
		test(kills_a_path),
		test(partitions_one_way),
		test(stalled_host_keeps_what_its_buffer_holds),
		test(restarted_host_begins_afresh),
		test(hook_drops_holds_and_injects),
		cmocka_unit_test(seed_repeats_a_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
