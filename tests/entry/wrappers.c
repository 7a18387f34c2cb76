// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The verbs that our devices refuse, and those newer than rdma-core 44. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

#include "libibverbs/abi.h"

#define BUF_SIZE 10000

#define assert_fails(call, failure, err)          \
	do {                                      \
		errno = 0;                        \
		assert_true((call) == (failure)); \
		assert_int_equal(errno, err);     \
	} while (0)
#define assert_refused(call, failure) assert_fails(call, failure, EOPNOTSUPP)

/* struct ibv_mr_init_attr, as rdma-core 65 lays it out. */
struct mr_request {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
	struct ibv_buf *buf;
};

enum {
	IOVA = 1,
	ADDR = 2,
	FD = 4,
	DMAH = 16,
	BUF = 32
};

#define reg_mr_ex(...) \
	ibv_reg_mr_ex(pd, (void *)&(struct mr_request){ __VA_ARGS__ })

static struct ibv_context *context;
static struct ibv_pd *pd;

static int open_device(void **state)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	context = list && list[0] ? ibv_open_device(list[0]) : NULL;
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (list)
		ibv_free_device_list(list);
	return !pd;
}

static int close_device(void **state)
{
	return ibv_dealloc_pd(pd) || ibv_close_device(context);
}

static void importing_is_refused(void **state)
{
	int fd = dup(context->cmd_fd);

	assert_refused(ibv_import_device(fd), NULL);
	assert_refused(ibv_import_pd(context, pd->handle), NULL);
	assert_refused(ibv_import_mr(pd, 0), NULL);
	assert_refused(ibv_import_dm(context, 0), NULL);
	assert_int_equal(close(fd), 0);
}

static void unimporting_leaves_objects_alone(void **state)
{
	struct ibv_alloc_dm_attr attr = { .length = 64 };
	struct ibv_mr *mr = ibv_reg_mr(pd, &attr, sizeof(attr), 0);
	struct ibv_dm *dm = ibv_alloc_dm(context, &attr);

	assert_non_null(mr);
	assert_non_null(dm);
	ibv_unimport_pd(pd);
	ibv_unimport_mr(mr);
	ibv_unimport_dm(dm);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(ibv_free_dm(dm), 0);
}

static void dma_buffers_and_handles_are_refused(void **state)
{
	struct ibv_alloc_dm_attr attr = { .length = 64 };
	struct ibv_dm *dm = ibv_alloc_dm(context, &attr);

	assert_non_null(dm);
	assert_refused(ibv_dm_export_dmabuf_fd(dm), -1);
	assert_refused(ibv_reg_dmabuf_mr(pd, 0, 1, 0, 0, 0), NULL);
	assert_refused(reg_mr_ex(.length = 1, .comp_mask = FD), NULL);
	assert_refused(reg_mr_ex(.length = 1, .comp_mask = ADDR | DMAH), NULL);
	assert_refused(ibv_alloc_dmah(context, NULL), NULL);
	assert_int_equal(ibv_free_dm(dm), 0);
}

static void completion_counters_are_refused(void **state)
{
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);

	assert_non_null(qp);
	assert_refused(_ibv_query_comp_cntr_caps(context, NULL, 0), EOPNOTSUPP);
	assert_refused(ibv_create_comp_cntr(context, NULL), NULL);
	assert_refused(ibv_qp_attach_comp_cntr(qp, NULL, NULL), EOPNOTSUPP);
	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_int_equal(ibv_destroy_cq(cq), 0);
}

static void resolving_a_mac_is_refused(void **state)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1 };
	uint8_t mac[ETHERNET_LL_SIZE];
	uint16_t vid;

	assert_refused(ibv_resolve_eth_l2_from_gid(context, &attr, mac, &vid),
		       -EOPNOTSUPP);
}

static void check_and_dereg(struct ibv_mr *mr, void *addr, size_t length)
{
	assert_non_null(mr);
	assert_ptr_equal(mr->addr, addr);
	assert_int_equal(mr->length, length);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void reg_mr_ex_takes_an_address(void **state)
{
	char data[8] = "";

	check_and_dereg(reg_mr_ex(.length = 8, .comp_mask = ADDR, .addr = data),
			data, 8);
	check_and_dereg(reg_mr_ex(.length = 8, .comp_mask = ADDR | IOVA,
				  .addr = data, .iova = (uintptr_t)data % 4096),
			data, 8);
	assert_fails(reg_mr_ex(.length = 8, .addr = data), NULL, EINVAL);
	assert_fails(reg_mr_ex(.length = 8, .comp_mask = ADDR | FD), NULL,
		     EINVAL);
}

static void a_buffer_registers_within_its_bounds_and_pd(void **state)
{
	struct ibv_pd *other = ibv_alloc_pd(context);
	struct ibv_buf *buf;
	char *data = ibv_alloc_buf(pd, BUF_SIZE, &buf);

	assert_non_null(other);
	assert_non_null(data);
	memset(data, 1, BUF_SIZE);
	check_and_dereg(ibv_reg_buf_mr(pd, buf, data, BUF_SIZE, 0), data,
			BUF_SIZE);
	check_and_dereg(reg_mr_ex(.length = 8, .comp_mask = ADDR | BUF,
				  .addr = data + 1, .buf = buf),
			data + 1, 8);

	assert_fails(ibv_reg_buf_mr(pd, buf, data + 1, BUF_SIZE, 0), NULL,
		     EINVAL);
	assert_fails(ibv_reg_buf_mr(pd, buf, data - 1, 2, 0), NULL, EINVAL);
	assert_fails(ibv_reg_buf_mr(other, buf, data, 1, 0), NULL, EINVAL);
	assert_fails(reg_mr_ex(.length = BUF_SIZE + 1, .comp_mask = ADDR | BUF,
			       .addr = data, .buf = buf),
		     NULL, EINVAL);
	assert_fails(ibv_export_buf_dmabuf_fd(buf), -1, ENODATA);

	ibv_free_buf(buf);
	assert_fails(ibv_alloc_buf(pd, 0, &buf), NULL, EINVAL);
	assert_int_equal(ibv_dealloc_pd(other), 0);
}

static void the_speed_is_that_of_the_port(void **state)
{
	struct ibv_port_attr port;
	uint64_t speed;

	/* One lane of 10 Gb/s stands for a link that has no speed. */
	assert_int_equal(ibv_query_port(context, 1, (void *)&port), 0);
	assert_int_equal(port.active_width, 1);
	assert_int_equal(port.active_speed, 4);
	assert_int_equal(ibv_query_port_speed(context, 1, &speed), 0);
	assert_int_equal(speed, 100);
	assert_int_equal(ibv_query_port_speed(context, 257, &speed), EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(importing_is_refused),
		cmocka_unit_test(unimporting_leaves_objects_alone),
		cmocka_unit_test(dma_buffers_and_handles_are_refused),
		cmocka_unit_test(completion_counters_are_refused),
		cmocka_unit_test(resolving_a_mac_is_refused),
		cmocka_unit_test(reg_mr_ex_takes_an_address),
		cmocka_unit_test(a_buffer_registers_within_its_bounds_and_pd),
		cmocka_unit_test(the_speed_is_that_of_the_port),
	};

	return cmocka_run_group_tests(tests, open_device, close_device);
}
