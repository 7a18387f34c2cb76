// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Responses that cannot be made twice, and CLEAR. */
#include "protocol/tap.h"
#include "util/bytes.h"

static void start(void)
{
	rig_establish(NULL, UET_QP_RUD);
	*word_at(server, 0) = 100;
}

static void post_adds(uint32_t amount)
{
	for (uint32_t i = 0; i < amount; i++)
		post_add(client, i * 8, 1);
}

static void assert_each_added_once(uint32_t amount)
{
	complete_sends(client);
	for (uint32_t i = 0; i < amount; i++)
		assert_int_equal(*word_at(client, i * 8), 100 + i);
	assert_int_equal(*word_at(server, 0), 100 + amount);
}

static void a_fetched_value_holds_cack_until_a_clear(void **state)
{
	const struct packet *ack, *clear;
	uint32_t psn;

	start();
	post_adds(1);
	assert_each_added_once(1);
	psn = nth(client, REQUEST, 0)->pds.req.psn;
	ack = nth(server, ACK, 0);
	assert_int_equal(ack->pds.ack.cack_psn, psn - 1);
	assert_int_equal(ack_psn(ack), psn);
	assert_int_equal(ack->pds.ack.req, UET_ACK_REQ_CLEAR);
	assert_int_equal(get_be64(ack->body), 100);
	assert_int_equal(usage(server).stored_responses, 1);

	clear = await(client, CP(CLEAR));
	assert_int_equal(clear->pds.req.payload, psn);
	assert_in_range(clear->ns - ack->ns, 1, 2 * PROBE_NS);
	run(SECOND);
	assert_int_equal(usage(server).stored_responses, 0);
	assert_int_equal(count(client, ANY), 2);
	assert_int_equal(count(server, ANY), 1);
}

static void the_next_request_carries_the_clear(void **state)
{
	const struct uet_pds_req *next;

	start();
	post_adds(1);
	assert_each_added_once(1);
	transfer(UETDV_WQE_RDMA_WRITE, 8, 8);
	next = &last(client, REQUEST)->pds.req;
	assert_int_equal(next->clear_psn_offset, -1);
	assert_int_equal(last(server, ACK)->pds.ack.cack_psn, next->psn);
	assert_int_equal(usage(server).stored_responses, 0);
	run(SECOND);
	assert_int_equal(count(client, CP(CLEAR)), 0);
}

static void a_lost_response_is_repeated_and_not_executed_again(void **state)
{
	for (uint32_t lost = 0; lost < 4; lost++) {
		start();
		lose(server, ACK, lost, 2);
		post_adds(4);
		assert_each_added_once(4);
		assert_in_range(net->now_ns - SIM_START_NS, 1, 5 * MS);
		assert_int_not_equal(counters(server)->rx_duplicates, 0);
		rig_stop(state);
	}
}

static void a_duplicate_after_the_clear_is_not_executed(void **state)
{
	start();
	post_adds(1);
	assert_each_added_once(1);
	run(SECOND);
	inject(nth(client, REQUEST, 0));
	assert_int_equal(*word_at(server, 0), 101);
	assert_int_equal(last(server, ACK)->pds.next_hdr, UET_HDR_NONE);
}

static void an_early_atomic_waits_for_what_is_before_it(void **state)
{
	start();
	lose(client, REQUEST, 0, 1);
	post_adds(8);
	assert_each_added_once(8);
	assert_int_equal(counters(client)->retransmits, 1);
}

static void
writes_behind_a_stored_response_complete_without_a_timer(void **state)
{
	start();
	post_adds(1);
	for (uint32_t i = 1; i <= 4; i++)
		post(client, UETDV_WQE_RDMA_WRITE, i * 8, 8);
	assert_in_range(complete_sends(client), 1, 2 * ROUND_TRIP_NS);
	assert_copied(8, 32);
}

static void a_lost_clear_does_not_close_the_range(void **state)
{
	start();
	client->qp->ses.attr.mtu = 256;
	lose(client, CP(CLEAR), 0, FOR_EVER);
	post_adds(1);
	post(client, UETDV_WQE_RDMA_WRITE, 8, MEMORY - 8);
	assert_in_range(complete_sends(client), 1, 20 * MS);
	assert_copied(8, MEMORY - 8);
}

static void close_clears_everything(void **state)
{
	start();
	lose(client, CP(CLEAR), 0, FOR_EVER);
	post_adds(4);
	assert_each_added_once(4);
	run(SECOND);
	assert_int_equal(usage(server).stored_responses, 4);
	run(IDLE_NS);
	assert_int_equal(usage(server).stored_responses, 0);
}

static void a_target_with_no_room_refuses_before_it_executes(void **state)
{
	enum {
		ATOMICS = 300
	};

	start();
	post_adds(1);
	complete_sends(client);
	lose(client, ANY, 0, FOR_EVER);

	/* An initiator that never clears. */
	for (uint32_t i = 1; i < ATOMICS; i++) {
		struct packet add = *nth(client, REQUEST, 0);

		add.pds.req.psn += i;
		add.pds.req.clear_psn_offset -= i;
		sim_inject(net, packet_build(&add), i * ROUND_TRIP_NS / 10);
	}
	run(ATOMICS * ROUND_TRIP_NS);
	assert_int_equal(usage(server).stored_responses, 256);
	assert_int_equal(*word_at(server, 0), 100 + 256);
	assert_int_equal(nth(server, NACK, 0)->pds.nack.nack_code,
			 UET_NACK_NO_GTD_DEL_AVAIL);
	assert_int_equal(count(server, CP(CLEAR_REQ)), 1);
}

static void atomics_run_once_on_a_bad_network(void **state)
{
	start();
	client->qp->ses.attr.max_rd_atomic = 128;
	net->faults = (struct sim_faults){
		.loss = 0.1,
		.duplication = 0.2,
		.reordering = 0.2,
		.reorder_ns = MS,
	};
	post_adds(DEPTH);
	assert_each_added_once(DEPTH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_fetched_value_holds_cack_until_a_clear),
		SCENARIO(the_next_request_carries_the_clear),
		SCENARIO(a_lost_response_is_repeated_and_not_executed_again),
		SCENARIO(a_duplicate_after_the_clear_is_not_executed),
		SCENARIO(an_early_atomic_waits_for_what_is_before_it),
		SCENARIO(
			writes_behind_a_stored_response_complete_without_a_timer),
		SCENARIO(a_lost_clear_does_not_close_the_range),
		SCENARIO(close_clears_everything),
		SCENARIO(a_target_with_no_room_refuses_before_it_executes),
		SCENARIO(atomics_run_once_on_a_bad_network),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
