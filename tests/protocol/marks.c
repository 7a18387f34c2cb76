// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Trimmed packets, ECN and DSCPs. */
#include "protocol/tap.h"

static void establish(enum uet_qp_mode mode)
{
	struct sim_config config = sim_config_hardware(2, 0);

	config.host.ses.pds.dscp_data = 10;
	rig_establish(&config, mode);
}

static uint8_t dscp_of(const struct packet *packet)
{
	return packet->route.tos >> UET_DSCP_SHIFT;
}

static void inject_trimmed(const struct packet *packet, bool last_hop)
{
	struct sim_packet *raw = packet_build(packet);

	sim_packet_trim(net, raw, last_hop);
	sim_inject(net, raw, 0);
}

static void trim_one(enum uet_qp_mode mode, bool last_hop)
{
	const struct packet *request, *nack;

	establish(mode);
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, MTU);
	request = await(client, REQUEST);
	inject_trimmed(request, last_hop);
	assert_in_range(complete_sends(client), 1, 10 * US);
	assert_copied(0, MTU);

	nack = nth(server, NACK, 0);
	assert_int_equal(nack->pds.nack.nack_code,
			 last_hop ? UET_NACK_TRIMMED_LASTHOP :
				    UET_NACK_TRIMMED);
	assert_int_equal(nack->pds.nack.nt, mode == UET_QP_RUDI);
	assert_int_equal(nack->pds.nack.nack_psn,
			 nack->pds.nack.nt ? request->pds.rudi.pkt_id :
					     request->pds.req.psn);
	assert_int_equal(path_of(nack), path_of(request));
	assert_int_equal(counters(server)->rx_trimmed, 1);
	assert_int_equal(counters(server)->rx_duplicates, 0);
	assert_int_equal(count(client, ANY), 2);
	rig_stop(NULL);
}

static void a_trimmed_request_is_resent_within_a_round_trip(void **state)
{
	for (int mode = UET_QP_RUD; mode <= UET_QP_RUDI; mode++) {
		trim_one(mode, false);
		trim_one(mode, true);
	}
}

static void a_trimmed_syn_opens_nothing(void **state)
{
	struct sim_config config = sim_config_hardware(2, 0);

	rig_start(&config, UET_QP_RUD);
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, MTU);
	inject_trimmed(await(client, REQUEST), false);
	await(server, NACK);
	assert_int_equal(usage(server).pdcs, 0);
	assert_in_range(complete_sends(client), 1, 10 * US);
	assert_true(nth(client, REQUEST, 1)->pds.req.syn);
}

static void trimmed_read_data_is_resent_by_the_target(void **state)
{
	establish(UET_QP_RUD);
	lose(server, READ_DATA, 0, 1);
	post(client, UETDV_WQE_RDMA_READ, 0, MTU);
	inject_trimmed(await(server, READ_DATA), true);
	assert_in_range(complete_sends(client), 1, 10 * US);
	assert_copied(0, MTU);
}

static void other_trimmed_packets_are_dropped(void **state)
{
	const struct packet *request;
	struct packet close, nack;

	establish(UET_QP_RUD);
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, 8);
	request = await(client, REQUEST);
	close = control_like(request, UET_CP_CLOSE, request->pds.req.psn, 0);
	nack = nack_for(request, UET_NACK_CLOSING_IN_ERR);
	inject_trimmed(&close, false);
	inject_trimmed(&nack, false);
	complete_sends(client);
	assert_int_equal(
		counters(client)->rx_trimmed + counters(server)->rx_trimmed, 2);
	assert_int_equal(count(server, NACK), 0);
}

static void mark_the_second_packet(struct packet *packet)
{
	if (packet->kind == REQUEST && packet->req.message_offset == MTU)
		packet->route.tos |= UET_ECN_CE;
}

static void a_mark_is_echoed_at_once_and_once_only(void **state)
{
	establish(UET_QP_RUD);
	alter(mark_the_second_packet);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 4 * MTU);
	assert_int_equal(count(server, ACK), 2);
	assert_true(nth(server, ACK, 0)->pds.ack.m);
	assert_int_equal(ack_psn(nth(server, ACK, 0)),
			 nth(client, REQUEST, 1)->pds.req.psn);
	assert_false(nth(server, ACK, 1)->pds.ack.m);
	assert_int_equal(counters(server)->rx_marked, 1);
}

static void a_mark_is_echoed_in_a_nack(void **state)
{
	establish(UET_QP_ROD);
	alter(mark_the_second_packet);
	lose(client, REQUEST, 0, 1);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 2 * MTU);
	assert_true(nth(server, NACK, 0)->pds.nack.m);
}

static void a_mark_is_echoed_in_a_rudi_response(void **state)
{
	establish(UET_QP_RUDI);
	alter(mark_the_second_packet);
	transfer(UETDV_WQE_RDMA_WRITE, 0, 3 * MTU);
	for (uint32_t i = 0; i < 3; i++)
		assert_int_equal(nth(server, RUDI_RESPONSE, i)->pds.rudi.m,
				 i == 1);
}

static void data_and_control_take_their_dscps(void **state)
{
	uint8_t control;

	establish(UET_QP_RUD);
	control = net->config.host.ses.pds.dscp_control;
	lose(client, REQUEST, 0, 1);
	transfer(UETDV_WQE_RDMA_READ, 0, MTU);
	post(client, UETDV_WQE_SEND, 0, 8);
	assert_int_equal(dscp_of(await(server, NACK)), control);
	assert_int_equal(dscp_of(nth(server, ACK, 0)), control);
	assert_int_equal(nth(server, ACK, 0)->route.tos & UET_ECN_MASK,
			 UET_ECN_NOT_ECT);
	assert_int_equal(dscp_of(nth(client, REQUEST, 0)), 10);
	assert_int_equal(dscp_of(nth(server, READ_DATA, 0)), 10);
	/* A probe must not overtake the data that it asks about. */
	assert_int_equal(dscp_of(nth(client, CP(PROBE), 0)), 10);
}

static void a_qps_traffic_class_wins_and_its_acks_follow_it(void **state)
{
	struct sim_config config = sim_config_software(2);

	config.host.ses.pds.dscp_data = 10;
	rig_start(&config, UET_QP_RUD);
	client->qp->ses.attr.route.tos = 26 << UET_DSCP_SHIFT | UET_ECN_CE;
	server->qp->ses.attr.route.tos = 26 << UET_DSCP_SHIFT;
	transfer(UETDV_WQE_RDMA_WRITE, 0, 8);
	assert_int_equal(dscp_of(nth(client, REQUEST, 0)), 26);
	assert_int_equal(dscp_of(nth(server, ACK, 0)), 26);
}

static void an_answer_outside_any_pdc_keeps_the_priority(void **state)
{
	struct sim_config config = sim_config_hardware(2, 0);

	rig_start(&config, UET_QP_RUD);
	client->qp->ses.attr.route.priority = 3;
	lose(client, REQUEST, 0, 1);
	post(client, UETDV_WQE_RDMA_WRITE, 0, MTU);
	inject_trimmed(await(client, REQUEST), false);
	assert_int_equal(await(server, NACK)->route.priority, 3);
}

static void a_path_that_trims_everything_is_given_up(void **state)
{
	struct sim_config config = sim_config_hardware(2, 0);

	config.host.ses.min_give_up_ns = 10 * MS;
	config.fabric.queue_bytes = MTU / 2;
	rig_start(&config, UET_QP_RUD);
	client->qp->ses.attr.timeout = 1;
	post(client, UETDV_WQE_RDMA_WRITE, 0, 2 * MTU);
	expect_send(client, IBV_WC_RETRY_EXC_ERR);
	assert_in_range(net->now_ns - SIM_START_NS, 10 * MS, 20 * MS);
	assert_int_equal(counters(server)->pdcs_opened, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_trimmed_request_is_resent_within_a_round_trip),
		SCENARIO(a_trimmed_syn_opens_nothing),
		SCENARIO(trimmed_read_data_is_resent_by_the_target),
		SCENARIO(other_trimmed_packets_are_dropped),
		SCENARIO(a_mark_is_echoed_at_once_and_once_only),
		SCENARIO(a_mark_is_echoed_in_a_nack),
		SCENARIO(a_mark_is_echoed_in_a_rudi_response),
		SCENARIO(data_and_control_take_their_dscps),
		SCENARIO(a_qps_traffic_class_wins_and_its_acks_follow_it),
		SCENARIO(an_answer_outside_any_pdc_keeps_the_priority),
		SCENARIO(a_path_that_trims_everything_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
