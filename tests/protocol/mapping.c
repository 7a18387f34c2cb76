// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Where verbs' notions are on the wire, and what an error there does. */
#include "protocol/tap.h"
#include "util/bytes.h"

static void a_write_names_its_qps_job_key_and_address(void **state)
{
	struct sim_config config = sim_config_software(2);

	config.host.ses.job_id = 0xabcdef;
	config.host.ses.first_generation = 0x12345678;
	rig_establish(&config, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_WRITE, 64, MTU + 1);
	for (uint32_t i = 0; i < 2; i++) {
		const struct packet *packet = nth(client, REQUEST, i);
		const struct uet_ses_req *req = &packet->req;

		assert_int_equal(packet->route.dport,
				 24576 + 8 * server->host->pid);
		assert_int_equal(req->opcode, UET_OP_WRITE);
		assert_int_equal(req->job_id, 0xabcdef);
		assert_int_equal(req->resource_index << 12 | req->pid_on_fep,
				 server->qp->ses.num);
		assert_int_equal(req->initiator, client->qp->ses.num);
		assert_int_equal(req->ri_generation, 0x78);
		assert_int_equal(req->match_bits, UINT64_C(0x123456) << 32 |
							  server->mr->ses.key);
		assert_int_equal(req->buffer_offset, server->mr->ses.iova + 64);
		assert_int_equal(req->message_id, 1);
		assert_false(req->hd);
	}
	assert_int_equal(last(server, ACK)->response.modified_length, MTU + 1);
}

static void immediate_data_and_flags_are_in_header_data(void **state)
{
	struct uetdv_cqe cqe;

	rig_start(NULL, UET_QP_RUD);
	post_recv(server, 0, 0);
	post_wqe(client,
		 (struct uetdv_send_wqe){
			 .opcode = UETDV_WQE_SEND,
			 .flags = UETDV_WQE_WITH_IMM | UETDV_WQE_SOLICITED,
			 .imm_data = 0xdeadbeef,
		 },
		 NULL, 0);
	cqe = expect_recv(server, IBV_WC_SUCCESS);
	assert_int_equal(nth(client, REQUEST, 0)->req.header_data,
			 0xc0000000deadbeef);
	assert_int_equal(cqe.imm_data, 0xdeadbeef);
	assert_int_equal(cqe.flags, UETDV_CQE_WITH_IMM | UETDV_CQE_SOLICITED);
}

static void
a_read_is_one_request_a_piece_and_its_data_returns_on_the_pdc(void **state)
{
	const struct packet *syn;

	rig_start(NULL, UET_QP_RUD);
	transfer(UETDV_WQE_RDMA_READ, 0, 2 * MTU + 1);
	syn = nth(client, REQUEST, 0);
	assert_int_equal(count(client, REQUEST), 3);
	for (uint32_t i = 0; i < 3; i++) {
		const struct packet *data = nth(server, READ_DATA, i);

		assert_int_equal(data->pds.req.psn, syn->pds.req.psn + i);
		assert_int_equal(data->pds.req.dpdcid, syn->pds.req.spdcid);
		assert_int_equal(data->response.read_request_message_id,
				 syn->req.message_id);
		assert_int_equal(data->response.message_offset, i * MTU);
		assert_int_equal(data->body_len, i < 2 ? MTU : 1);
	}
	assert_int_equal(usage(server).pdcs, 1);
}

static void compare_and_swap_has_wide_big_endian_operands(void **state)
{
	struct {
		struct uetdv_atomic_seg atomic;
		struct uetdv_data_seg result;
	} tail = { .atomic = { .operand = 0x0102, .compare = 0x0304 } };
	const uint8_t *body;

	rig_start(NULL, UET_QP_RUD);
	*word_at(server, 0) = 0x0304;
	tail.result = sim_seg(client->mr, 0, 8);
	post_wqe(client,
		 (struct uetdv_send_wqe){
			 .opcode = UETDV_WQE_COMP_SWAP,
			 .num_sge = 1,
			 .rkey = server->mr->ses.key,
			 .remote_addr = server->mr->ses.iova,
		 },
		 &tail, sizeof(tail));
	complete_sends(client);
	body = nth(client, REQUEST, 0)->body;
	assert_int_equal(get_be32(body), 0x0d070000);
	assert_int_equal(get_be64(body + 12), 0x0304);
	assert_int_equal(get_be64(body + 28), 0x0102);
	assert_int_equal(nth(server, ACK, 0)->response.modified_length, 32);
	assert_int_equal(*word_at(client, 0), 0x0304);
	assert_int_equal(*word_at(server, 0), 0x0102);
}

static void the_ends_need_not_agree_on_the_mtu(void **state)
{
	rig_start(NULL, UET_QP_RUD);
	client->qp->ses.attr.mtu = 1024;
	server->qp->ses.attr.mtu = 256;
	transfer(UETDV_WQE_SEND, 0, 5000);
	transfer(UETDV_WQE_RDMA_READ, 8192, 5000);
	assert_int_equal(count(server, READ_DATA), 5);
}

static void standard_ports_ipv6_and_no_crc_work_too(void **state)
{
	for (unsigned int i = 1; i < 8; i++) {
		struct sim_config config = sim_config_software(2);

		config.host.ses.pds.ports.standard = i & 1;
		config.host.ses.pds.crc = !(i & 2);
		config.ipv6 = i & 4;
		rig_start(&config, UET_QP_RUD);
		lose(client, REQUEST, 0, 1);
		transfer(UETDV_WQE_SEND, 0, 2 * MTU);
		transfer(UETDV_WQE_RDMA_READ, 2 * MTU, 2 * MTU);
		assert_int_equal(last(server, ACK)->route.dport == UET_UDP_PORT,
				 i & 1);
		rig_stop(state);
	}
}

static void post_bad_write(void)
{
	struct uetdv_data_seg sge = sim_seg(client->mr, 0, 2 * MTU);

	assert_true(sim_post(client->qp, UETDV_WQE_RDMA_WRITE,
			     client->sends_posted++, sge, server->mr,
			     MEMORY - MTU));
}

static void an_error_freezes_the_pdc_and_is_repeated_until_heard(void **state)
{
	for (uint32_t lost = 0; lost < 4; lost++) {
		rig_establish(NULL, UET_QP_RUD);
		lose(server, ANY, 0, lost);
		post_add(client, 0, 0);
		post(client, UETDV_WQE_RDMA_READ, 8, 8);
		post(client, UETDV_WQE_RDMA_WRITE, 16, 8);
		post_bad_write();
		post(client, UETDV_WQE_RDMA_WRITE, 24, 8);

		for (int i = 0; i < 3; i++)
			expect_send(client, IBV_WC_SUCCESS);
		assert_int_equal(
			expect_send(client, IBV_WC_REM_ACCESS_ERR).vendor_err,
			UET_RC_BAD_ADDR);
		expect_send(client, IBV_WC_WR_FLUSH_ERR);
		assert_in_range(net->now_ns - SIM_START_NS, 1, 10 * MS);
		assert_copied(0, 24);
		assert_untouched(server, 24, 8);
		assert_untouched(server, MEMORY - MTU, MTU);
		assert_int_equal(
			server->qp->events.count[IBV_EVENT_QP_ACCESS_ERR], 1);
		rig_stop(state);
	}
}

static void a_region_that_goes_under_a_read_fails_it(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	lose(server, READ_DATA, 1, 1);
	post(client, UETDV_WQE_RDMA_READ, 0, 3 * MTU);
	await(client, ACK);
	sim_dereg_mr(server->mr);
	expect_send(client, IBV_WC_REM_ACCESS_ERR);
	assert_untouched(client, MTU, 2 * MTU);
}

static void max_rd_atomic_and_a_fence_hold_requests_back(void **state)
{
	rig_establish(NULL, UET_QP_RUD);
	client->qp->ses.attr.max_rd_atomic = 2;
	for (uint32_t i = 0; i < 3; i++)
		post(client, UETDV_WQE_RDMA_READ, i * 8, 8);
	post_wqe(client,
		 (struct uetdv_send_wqe){ UETDV_WQE_RDMA_WRITE,
					  .flags = UETDV_WQE_FENCE },
		 NULL, 0);
	complete_sends(client);
	assert_true(nth(client, REQUEST, 1)->ns <
		    nth(server, READ_DATA, 0)->ns);
	assert_true(nth(client, REQUEST, 2)->ns >
		    nth(server, READ_DATA, 0)->ns);
	assert_true(nth(client, REQUEST, 3)->ns >
		    nth(server, READ_DATA, 2)->ns);
}

static struct sim_srq *start_xrc(uint32_t receive_len)
{
	struct uetdv_data_seg sge;
	struct sim_srq *srq;

	rig_create(NULL, IBV_QPT_XRC_SEND, UET_QP_RUD);
	rig_new_qp(server, IBV_QPT_XRC_RECV, UET_QP_RUD);
	rig_connect(FIRST_PSN);
	srq = sim_create_srq(server->host, 1);
	srq->ses.cq = &server->recv_cq->ses;
	srq->ses.xrcd = server->qp->ses.xrcd = server;
	sge = sim_seg(server->mr, 0, receive_len);
	assert_true(sim_post_srq_recv(srq, 0, &sge, 1));
	return srq;
}

static void xrc_names_its_srq_in_header_data(void **state)
{
	struct sim_srq *srq = start_xrc(8);

	for (uint32_t i = 0; i < 2; i++)
		post_wqe(client,
			 (struct uetdv_send_wqe){ UETDV_WQE_SEND,
						  .dest = srq->ses.num ^ i },
			 NULL, 0);
	assert_int_equal(expect_recv(server, IBV_WC_SUCCESS).srq_num,
			 srq->ses.num);
	assert_int_equal(nth(client, REQUEST, 0)->req.header_data,
			 (uint64_t)srq->ses.num << 32);
	expect_send(client, IBV_WC_SUCCESS);
	assert_int_equal(expect_send(client, IBV_WC_REM_INV_REQ_ERR).vendor_err,
			 UET_RC_BAD_INDEX);
}

static void an_srq_that_goes_in_mid_message_raises_an_event(void **state)
{
	struct sim_srq *srq = start_xrc(2 * MTU);
	struct uetdv_data_seg sge = sim_seg(client->mr, 0, 2 * MTU);

	lose(client, REQUEST, 1, FOR_EVER);
	post_wqe(client,
		 (struct uetdv_send_wqe){ UETDV_WQE_SEND, .num_sge = 1,
					  .dest = srq->ses.num },
		 &sge, sizeof(sge));
	run(ROUND_TRIP_NS);
	assert_copied(0, MTU);
	uet_ses_remove_srq(sim_host_enter(server->host), &srq->ses);
	tap_heal();

	expect_send(client, IBV_WC_REM_INV_REQ_ERR);
	assert_int_equal(server->qp->events.count[IBV_EVENT_QP_REQ_ERR], 1);
	assert_untouched(server, MTU, MTU);
}

static void the_key_to_invalidate_is_in_match_bits(void **state)
{
	const struct uet_ses_req *req;

	rig_start(NULL, UET_QP_RUD);
	post_recv(server, 0, 0);
	post_wqe(client,
		 (struct uetdv_send_wqe){ UETDV_WQE_SEND,
					  .flags = UETDV_WQE_WITH_INV,
					  .rkey = server->mr->ses.key },
		 NULL, 0);

	/* Only a window can be invalidated. */
	expect_send(client, IBV_WC_REM_ACCESS_ERR);
	req = &nth(client, REQUEST, 0)->req;
	assert_int_equal(req->header_data, UINT64_C(1) << 61);
	assert_int_equal(req->match_bits, server->mr->ses.key);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(a_write_names_its_qps_job_key_and_address),
		SCENARIO(immediate_data_and_flags_are_in_header_data),
		SCENARIO(
			a_read_is_one_request_a_piece_and_its_data_returns_on_the_pdc),
		SCENARIO(compare_and_swap_has_wide_big_endian_operands),
		SCENARIO(the_ends_need_not_agree_on_the_mtu),
		SCENARIO(standard_ports_ipv6_and_no_crc_work_too),
		SCENARIO(an_error_freezes_the_pdc_and_is_repeated_until_heard),
		SCENARIO(a_region_that_goes_under_a_read_fails_it),
		SCENARIO(max_rd_atomic_and_a_fence_hold_requests_back),
		SCENARIO(xrc_names_its_srq_in_header_data),
		SCENARIO(an_srq_that_goes_in_mid_message_raises_an_event),
		SCENARIO(the_key_to_invalidate_is_in_match_bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
