// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A NIC's buffers on split virtqueues, against a mock device that can lie. */
#include <endian.h>
#include <linux/virtio_ring.h>
#include <stdalign.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/link/support.h"
#include "util/bytes.h"
#include "vfio/virtqueue.h"

#define SLOTS 8
#define BUFFER_SIZE 128
#define HEADROOM 12
#define RING_BYTES 512
#define IOVA 0x100000

static alignas(64) uint8_t memory[2 * (RING_BYTES + SLOTS * BUFFER_SIZE)];
static struct uet_virtqueue vqs[UET_NIC_QUEUES];
static uint16_t taken[UET_NIC_QUEUES];
static unsigned int doorbells, stops;
static struct uet_nic nic;

static void mock_stop(struct uet_nic *unused)
{
	stops++;
}

static void mock_post(struct uet_nic *unused, enum uet_nic_queue_id queue,
		      uint32_t slot, struct uet_iova buffer, uint32_t len)
{
	uet_virtqueue_post(&vqs[queue], slot, buffer, len);
}

static void mock_doorbell(struct uet_nic *unused, enum uet_nic_queue_id queue)
{
	doorbells += uet_virtqueue_publish(&vqs[queue]);
}

static enum uet_nic_poll mock_poll(struct uet_nic *unused,
				   enum uet_nic_queue_id queue,
				   struct uet_nic_completion *completion)
{
	return uet_virtqueue_poll(&vqs[queue], completion);
}

static bool mock_rx_pending(struct uet_nic *unused)
{
	return uet_virtqueue_pending(&vqs[UET_NIC_RX]);
}

static void mock_set_rx_interrupt(struct uet_nic *unused, bool on)
{
	uet_virtqueue_set_interrupt(&vqs[UET_NIC_RX], on);
}

static const struct uet_nic_ops mock_ops = {
	.headroom = HEADROOM,
	.stop = mock_stop,
	.post = mock_post,
	.doorbell = mock_doorbell,
	.poll = mock_poll,
	.rx_pending = mock_rx_pending,
	.set_rx_interrupt = mock_set_rx_interrupt,
};

static int set_up(void **state)
{
	memset(memory, 0, sizeof(memory));
	nic = (struct uet_nic){
		.ops = &mock_ops,
		.buffer_size = BUFFER_SIZE,
		.ring_bytes = 2 * RING_BYTES,
		.dma = { memory, { IOVA }, sizeof(memory) },
	};
	assert_true(uet_virtqueue_bytes(SLOTS) <= RING_BYTES);
	for (int id = 0; id < UET_NIC_QUEUES; id++) {
		nic.queues[id].slots = SLOTS;
		uet_virtqueue_init(&vqs[id], memory + id * RING_BYTES, SLOTS,
				   id == UET_NIC_RX);
		taken[id] = 0;
	}
	for (int i = 0; i < UET_NIC_VECTORS; i++)
		nic.device.vector_fds[i] = eventfd(0, EFD_NONBLOCK);
	uet_nic_init_queues(&nic);
	doorbells = stops = 0;
	return 0;
}

static int tear_down(void **state)
{
	for (int i = 0; i < UET_NIC_VECTORS; i++)
		close(nic.device.vector_fds[i]);
	return 0;
}

static uint32_t device_take(enum uet_nic_queue_id id)
{
	assert_int_not_equal(le16toh(vqs[id].avail->idx), taken[id]);
	return le16toh(vqs[id].avail->ring[taken[id]++ % SLOTS]);
}

static uint8_t *device_frame(enum uet_nic_queue_id id, uint32_t slot)
{
	return memory + (le64toh(vqs[id].desc[slot].addr) - IOVA) + HEADROOM;
}

static void device_use(enum uet_nic_queue_id id, uint32_t slot, uint32_t len)
{
	struct vring_used *used = vqs[id].used;
	uint16_t index = le16toh(used->idx);

	used->ring[index % SLOTS].id = htole32(slot);
	used->ring[index % SLOTS].len = htole32(len);
	used->idx = htole16(index + 1);
}

static void device_receive(uint32_t number)
{
	uint32_t slot = device_take(UET_NIC_RX);

	put_be32(device_frame(UET_NIC_RX, slot), number);
	device_use(UET_NIC_RX, slot, BUFFER_SIZE);
}

static void frames_pass_while_the_indexes_wrap(void **state)
{
	for (uint32_t number = 0; number < 70000; number++) {
		const uint8_t *frame;
		uint32_t len, slot;

		device_receive(number);
		frame = uet_nic_rx_next(&nic, &len);
		assert_int_equal(len, BUFFER_SIZE - HEADROOM);
		memcpy(uet_nic_tx_reserve(&nic), frame, len);
		assert_true(uet_nic_tx_commit(&nic, len));
		assert_true(uet_nic_tx_flush(&nic));
		uet_nic_rx_recycle(&nic);

		slot = device_take(UET_NIC_TX);
		assert_int_equal(get_be32(device_frame(UET_NIC_TX, slot)),
				 number);
		device_use(UET_NIC_TX, slot, 0);
	}
}

static void a_burst_shares_a_doorbell_and_may_finish_out_of_order(void **state)
{
	uint32_t slot;

	for (int i = 0; i < SLOTS; i++) {
		assert_non_null(uet_nic_tx_reserve(&nic));
		uet_nic_tx_commit(&nic, 60);
	}
	assert_true(uet_nic_tx_flush(&nic));
	assert_false(uet_nic_tx_flush(&nic));
	assert_int_equal(doorbells, 1);
	assert_null(uet_nic_tx_reserve(&nic));

	device_take(UET_NIC_TX);
	slot = device_take(UET_NIC_TX);
	device_use(UET_NIC_TX, slot, 0);
	assert_ptr_equal(uet_nic_tx_reserve(&nic),
			 device_frame(UET_NIC_TX, slot));

	vqs[UET_NIC_TX].used->flags = htole16(VRING_USED_F_NO_NOTIFY);
	uet_nic_tx_commit(&nic, 60);
	uet_nic_tx_flush(&nic);
	assert_int_equal(doorbells, 1);
}

static void the_device_keeps_buffers_while_a_batch_is_out(void **state)
{
	uint32_t len, out = 0;

	for (uint32_t i = 0; i < SLOTS; i++)
		device_receive(i);
	while (uet_nic_rx_next(&nic, &len))
		out++;
	assert_int_equal(SLOTS - out, uet_nic_rx_capacity(&nic));
	uet_nic_rx_recycle(&nic);
	assert_int_equal(get_be32(uet_nic_rx_next(&nic, &len)), out);
}

static void no_wakeup_is_lost(void **state)
{
	const struct vring_avail *avail = vqs[UET_NIC_RX].avail;
	uint32_t len;

	assert_int_equal(le16toh(avail->flags), VRING_AVAIL_F_NO_INTERRUPT);
	device_receive(0);
	uet_nic_set_wakeups(&nic, true);
	assert_int_equal(avail->flags, 0);
	assert_true(readable(uet_nic_rx_fd(&nic), 0));

	uet_nic_rx_quiet(&nic);
	assert_true(readable(uet_nic_rx_fd(&nic), 0));
	assert_non_null(uet_nic_rx_next(&nic, &len));
	uet_nic_rx_quiet(&nic);
	assert_false(readable(uet_nic_rx_fd(&nic), 0));
}

static void assert_gives_up(void)
{
	const uint8_t *frame;
	uint32_t len;

	capture_log();
	frame = uet_nic_rx_next(&nic, &len);
	uet_nic_rx_next(&nic, &len);
	assert_logged("invalid completion");
	assert_null(frame);
	assert_int_equal(stops, 1);
	assert_true(readable(uet_nic_link_fd(&nic), 0));
	assert_false(uet_nic_link_state(&nic).up);
	assert_non_null(uet_nic_tx_reserve(&nic));
	assert_false(uet_nic_tx_commit(&nic, 60));
}

static void slot_out_of_range(void **state)
{
	device_use(UET_NIC_RX, 0x10000, 60);
	assert_gives_up();
}

static void slot_returned_twice(void **state)
{
	uint32_t len;

	device_use(UET_NIC_RX, 3, 60);
	device_use(UET_NIC_RX, 3, 60);
	assert_non_null(uet_nic_rx_next(&nic, &len));
	assert_gives_up();
}

static void length_beyond_the_buffer(void **state)
{
	device_use(UET_NIC_RX, 0, BUFFER_SIZE + 1);
	assert_gives_up();
}

static void more_used_than_posted(void **state)
{
	vqs[UET_NIC_RX].used->idx = htole16(SLOTS + 1);
	assert_gives_up();
}

static void length_within_the_headroom_is_an_empty_frame(void **state)
{
	uint32_t len = 1;

	device_use(UET_NIC_RX, 0, HEADROOM - 1);
	assert_non_null(uet_nic_rx_next(&nic, &len));
	assert_int_equal(len, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(frames_pass_while_the_indexes_wrap),
		TEST(a_burst_shares_a_doorbell_and_may_finish_out_of_order),
		TEST(the_device_keeps_buffers_while_a_batch_is_out),
		TEST(no_wakeup_is_lost),
		TEST(slot_out_of_range),
		TEST(slot_returned_twice),
		TEST(length_beyond_the_buffer),
		TEST(more_used_than_posted),
		TEST(length_within_the_headroom_is_an_empty_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
