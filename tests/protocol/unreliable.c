// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UD on UUD, and UC on RUD. */
#include "protocol/tap.h"

#define QKEY 0x11223344
#define GRH_LEN 40

static void start(enum ibv_qp_type type)
{
	rig_create(NULL, type, UET_QP_RUD);
	server->qp->ses.attr.qkey = QKEY;
	rig_connect(FIRST_PSN);
}

static const struct packet *send_datagram(uint32_t qkey, uint32_t len)
{
	struct uetdv_data_seg sge = sim_seg(client->mr, GRH_LEN, len);

	post_wqe(client,
		 (struct uetdv_send_wqe){
			 .opcode = UETDV_WQE_SEND,
			 .num_sge = 1,
			 .ah = sim_create_ah(client->host, &server->host->ip),
			 .dest = server->qp->ses.num,
			 .qkey = qkey,
		 },
		 &sge, sizeof(sge));
	assert_int_equal(complete_sends(client), 0);
	run(ROUND_TRIP_NS);
	return last(client, REQUEST);
}

static void a_datagram_is_one_packet_with_no_reply_and_no_state(void **state)
{
	const struct packet *packet;
	struct uetdv_cqe cqe;

	start(IBV_QPT_UD);
	post_recv(server, 0, GRH_LEN + MTU);
	packet = send_datagram(QKEY, MTU);
	cqe = expect_recv(server, IBV_WC_SUCCESS);
	assert_int_equal(cqe.byte_len, GRH_LEN + MTU);
	assert_int_equal(cqe.src_qp, client->qp->ses.num);
	assert_copied(GRH_LEN, MTU);

	assert_int_equal(packet->pds.type, UET_PDS_UUD_REQ);
	assert_int_equal(packet->req.match_bits, QKEY);
	assert_int_equal(packet->route.tos & UET_ECN_MASK, UET_ECN_NOT_ECT);
	run(SECOND);
	assert_int_equal(count(client, ANY) + count(server, ANY), 1);
	assert_int_equal(counters(client)->pdcs_opened +
				 counters(server)->pdcs_opened,
			 0);
}

static void a_datagram_with_nowhere_to_go_is_counted(void **state)
{
	struct packet stray;

	start(IBV_QPT_UD);
	stray = *send_datagram(QKEY, 8);
	assert_int_equal(counters(server)->rx_not_ready, 1);
	post_recv(server, 0, MTU);
	send_datagram(QKEY + 1, 8);
	assert_int_equal(counters(server)->rx_bad_qkey, 1);

	stray.req.job_id++;
	inject(&stray);
	assert_int_equal(counters(server)->rx_no_qp, 1);
	stray.req.job_id--;
	stray.req.request_length++;
	inject(&stray);
	assert_int_equal(counters(server)->rx_malformed, 1);
	assert_no_completion(server);
	assert_int_equal(count(server, ANY), 0);
}

static void the_plain_send_opcode_is_accepted_on_uud(void **state)
{
	struct packet packet;

	start(IBV_QPT_UD);
	packet = *send_datagram(QKEY, 8);
	post_recv(server, 0, MTU);
	packet.req.opcode = UET_OP_SEND;
	inject(&packet);
	expect_recv(server, IBV_WC_SUCCESS);
}

static void a_datagram_does_not_reach_a_connected_qp(void **state)
{
	rig_create(NULL, IBV_QPT_UD, UET_QP_RUD);
	rig_new_qp(server, IBV_QPT_RC, UET_QP_RUD);
	rig_connect(FIRST_PSN);
	post_recv(server, 0, MTU);
	send_datagram(0, 8);
	assert_int_equal(counters(server)->rx_no_qp, 1);
	assert_untouched(server, 0, MTU);
}

static void uc_repairs_loss(void **state)
{
	start(IBV_QPT_UC);
	lose(client, REQUEST, 1, 1);
	transfer(UETDV_WQE_SEND, 0, 4 * MTU);
	assert_int_equal(counters(client)->retransmits, 1);
}

static void uc_drops_what_it_cannot_take_and_tells_nobody(void **state)
{
	start(IBV_QPT_UC);
	post(client, UETDV_WQE_SEND, 0, 4 * MTU);
	complete_sends(client);
	server->mr->ses.access &= ~IBV_ACCESS_REMOTE_WRITE;
	post(client, UETDV_WQE_RDMA_WRITE, 0, 4 * MTU);
	complete_sends(client);
	assert_untouched(server, 0, 4 * MTU);
	assert_int_equal(count(server, NACK), 0);
	transfer(UETDV_WQE_SEND, 0, 4 * MTU);
}

static void uc_completes_through_a_partition_and_goes_on(void **state)
{
	start(IBV_QPT_UC);
	post_recv(server, 0, 4 * MTU);
	lose(client, ANY, 2, FOR_EVER);
	post(client, UETDV_WQE_SEND, 4 * MTU, 4 * MTU);
	assert_in_range(complete_sends(client), 1, GIVE_UP_NS / 2);
	assert_no_completion(server);

	/* The receive that was half filled takes the next message. */
	tap_heal();
	post(client, UETDV_WQE_SEND, 0, 3 * MTU);
	assert_int_equal(expect_recv(server, IBV_WC_SUCCESS).byte_len, 3 * MTU);
	assert_copied(0, 3 * MTU);

	post_recv(server, 0, 4 * MTU);
	inject(nth(client, REQUEST, 0));
	assert_int_equal(counters(server)->pdcs_opened, 2);
}

static void uc_hears_a_sender_that_was_reset_alone(void **state)
{
	start(IBV_QPT_UC);
	for (uint32_t life = 0; life < 200; life++) {
		assert_in_range(transfer(UETDV_WQE_RDMA_WRITE, life * 8, 8), 1,
				ROUND_TRIP_NS);
		sim_set_qp_state(client->qp, IBV_QPS_RESET);
		sim_start_qp(client->qp);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_datagram_is_one_packet_with_no_reply_and_no_state),
		SCENARIO(a_datagram_with_nowhere_to_go_is_counted),
		SCENARIO(the_plain_send_opcode_is_accepted_on_uud),
		SCENARIO(a_datagram_does_not_reach_a_connected_qp),
		SCENARIO(uc_repairs_loss),
		SCENARIO(uc_drops_what_it_cannot_take_and_tells_nobody),
		SCENARIO(uc_completes_through_a_partition_and_goes_on),
		SCENARIO(uc_hears_a_sender_that_was_reset_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
