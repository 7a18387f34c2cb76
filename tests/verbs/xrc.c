// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* XRC: one connection reaches every SRQ of a domain. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "harness/transfer.h"

#define LEN 9000

/* An SRQ, with a PD and a CQ of its own. */
struct inbox {
	struct ibv_srq *srq;
	struct ibv_cq *cq;
	struct buffer *buffer;
	uint32_t peer_num;
	struct remote peer_buffer;
};

static struct ibv_xrcd *open_domain(struct side *s, int fd, int oflags)
{
	struct ibv_xrcd_init_attr attr = {
		IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, oflags
	};

	skip_unless(s->device.device_cap_flags & IBV_DEVICE_XRC, "XRC");
	return ibv_open_xrcd(s->context, &attr);
}

static struct ibv_xrcd *new_domain(struct side *s)
{
	return own(s, OWN_XRCD, open_domain(s, -1, O_CREAT));
}

static struct inbox new_inbox(struct side *s, struct ibv_xrcd *xrcd)
{
	struct inbox inbox = { .cq = new_cq(s, 8),
			       .buffer = new_unregistered(s, LEN) };
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = 8, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = own(s, OWN_PD, ibv_alloc_pd(s->context)),
		.xrcd = xrcd,
		.cq = inbox.cq,
	};
	uint32_t num = 0;

	inbox.srq = own(s, OWN_SRQ, ibv_create_srq_ex(s->context, &attr));
	inbox.buffer->mr =
		own(s, OWN_MR,
		    ibv_reg_mr(attr.pd, inbox.buffer->data, LEN, FULL_ACCESS));
	CHECK_OK(ibv_get_srq_num(inbox.srq, &num));
	inbox.peer_num = swap(s, num);
	inbox.peer_buffer = share(s, inbox.buffer);
	return inbox;
}

static struct ibv_qp *connected_xrc(struct side *s, struct ibv_xrcd *xrcd)
{
	if (s->initiator) {
		s->init.qp_type = IBV_QPT_XRC_SEND;
		s->init.recv_cq = NULL;
		s->init.cap.max_recv_wr = s->init.cap.max_recv_sge = 0;
	} else {
		s->init = (struct ibv_qp_init_attr_ex){
			.qp_type = IBV_QPT_XRC_RECV,
			.comp_mask = IBV_QP_INIT_ATTR_XRCD,
			.xrcd = xrcd,
		};
	}
	return connected_qp(s);
}

static void deliver(struct side *s, struct ibv_qp *qp,
		    const struct inbox *inbox, uint64_t n)
{
	struct ibv_wc wc;

	if (s->initiator) {
		struct buffer *buffer = new_buffer(s, LEN);

		fill(buffer->data, LEN, MESSAGE(n));
		perform(qp, IBV_WR_SEND_WITH_IMM, .imm = n,
			.local = whole(buffer), .dest = inbox->peer_num);
		return;
	}
	post_srq_recv(inbox->srq, n, whole(inbox->buffer));
	wc = expect_wc(inbox->cq, n);
	check_receive(&wc, IBV_WR_SEND_WITH_IMM, LEN, n);
	CHECK_EQ(wc.qp_num, qp->qp_num);
	check_only(inbox->buffer, 0, LEN, MESSAGE(n));
}

TEST(each_send_names_its_srq, 2)
{
	struct ibv_xrcd *xrcd = new_domain(s);
	struct ibv_qp *qp = connected_xrc(s, xrcd);
	struct inbox inboxes[2];

	for (int i = 0; i < 2; i++)
		inboxes[i] = new_inbox(s, xrcd);
	for (int n = 0; n < 6; n++)
		deliver(s, qp, &inboxes[n % 2], n);
}

TEST(rdma_uses_the_pd_of_the_named_srq, 2)
{
	struct ibv_xrcd *xrcd = new_domain(s);
	struct inbox inbox = new_inbox(s, xrcd), other = new_inbox(s, xrcd);
	struct ibv_qp *qp = connected_xrc(s, xrcd);
	struct buffer *buffer = new_buffer(s, LEN);
	struct work work = { .local = whole(buffer),
			     .remote = inbox.peer_buffer,
			     .dest = inbox.peer_num };

	if (s->initiator) {
		fill(buffer->data, LEN, MESSAGE(1));
		work.opcode = IBV_WR_RDMA_WRITE;
		complete_work(qp, IBV_WC_SUCCESS, work);
		memset(buffer->data, BLANK, LEN);
		work.opcode = IBV_WR_RDMA_READ;
		complete_work(qp, IBV_WC_SUCCESS, work);
		check_only(buffer, 0, LEN, MESSAGE(1));
		work.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
		work.local.length = 8;
		complete_work(qp, IBV_WC_SUCCESS, work);
		check_only(buffer, 0, 8, MESSAGE(1));
	}
	expect_refusal(s, qp, IBV_WR_RDMA_WRITE, .local = whole(buffer),
		       .remote = inbox.peer_buffer, .dest = other.peer_num);
	if (!s->initiator)
		check_pattern(inbox.buffer->data, LEN, MESSAGE(1));
}

TEST(srq_of_another_domain_is_out_of_reach, 2)
{
	struct inbox inbox = new_inbox(s, new_domain(s));
	struct ibv_qp *qp;

	post_srq_recv(inbox.srq, 1, whole(inbox.buffer));
	qp = connected_xrc(s, new_domain(s));
	if (s->initiator)
		perform_with(IBV_WC_REM_INV_REQ_ERR, qp, IBV_WR_SEND,
			     .dest = inbox.peer_num);
	meet(s);
	expect_no_wc(inbox.cq);
}

TEST(opened_qp_outlives_its_first_handle, 2)
{
	struct ibv_xrcd *xrcd = new_domain(s);
	struct ibv_qp *qp = connected_xrc(s, xrcd), *first = qp;
	struct inbox inbox = new_inbox(s, xrcd);
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
			     IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qp->qp_num,
		.xrcd = new_domain(s),
		.qp_type = IBV_QPT_XRC_RECV,
	};

	CHECK(!ibv_open_qp(s->context, &attr));
	if (!s->initiator) {
		attr.xrcd = xrcd;
		qp = own(s, OWN_QP, ibv_open_qp(s->context, &attr));
		CHECK_OK(destroy(s, first));
	}
	deliver(s, qp, &inbox, 1);
	CHECK_EQ(destroy(s, xrcd), EBUSY);
}

TEST(file_names_a_domain, 2, .apart = true)
{
	int fd = memfd_create("domain", MFD_CLOEXEC);
	struct ibv_xrcd *first, *second;
	struct inbox inbox;

	CHECK(fd >= 0 && !open_domain(s, fd, 0));
	first = own(s, OWN_XRCD, open_domain(s, fd, O_CREAT | O_EXCL));
	CHECK(!open_domain(s, fd, O_CREAT | O_EXCL));
	second = own(s, OWN_XRCD, open_domain(s, fd, 0));
	inbox = new_inbox(s, first);
	deliver(s, connected_xrc(s, second), &inbox, 1);
	close(fd);
}

/* Both sides open the target's file. */
static struct ibv_xrcd *open_common_domain(struct side *s)
{
	int fd = memfd_create("domain", MFD_CLOEXEC), common;
	int peer_pid = (int)swap(s, getpid()), peer_fd = (int)swap(s, fd);
	struct ibv_xrcd *xrcd;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", peer_pid, peer_fd);
	common = s->initiator ? open(path, O_RDONLY | O_CLOEXEC) : dup(fd);
	CHECK(common >= 0);
	xrcd = own(s, OWN_XRCD, open_domain(s, common, O_CREAT));
	meet(s);
	close(common);
	close(fd);
	return xrcd;
}

TEST(domain_ends_at_its_process, 2, .ours = true, .apart = true)
{
	struct ibv_xrcd *xrcd = open_common_domain(s);
	struct inbox inbox = new_inbox(s, xrcd);
	struct ibv_qp *qp = connected_xrc(s, xrcd);
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
			     IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = s->attr.dest_qp_num,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};
	uint32_t own_num = 0;
	bool refused;

	post_srq_recv(inbox.srq, 1, whole(inbox.buffer));
	if (s->initiator) {
		start_log();
		refused = !ibv_open_qp(s->context, &attr) && errno == EINVAL;
		end_log(s);
		CHECK(refused && strstr(s->log, "between processes"));
		CHECK_OK(ibv_get_srq_num(inbox.srq, &own_num));
		perform_with(IBV_WC_REM_INV_REQ_ERR, qp, IBV_WR_SEND,
			     .dest = own_num);
	} else {
		expect_event(s, IBV_EVENT_QP_REQ_ERR, qp);
	}
	expect_no_wc(inbox.cq);
}
