// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A NIC's data path: who holds each buffer. That record is in memory which the
 * device cannot reach, and every completion is checked against it.
 */
#include <sched.h>

#include "util/clock.h"
#include "vfio/driver.h"

#define DRAIN_TIMEOUT_NS (100 * NSEC_PER_MSEC)

void uet_nic_give_up(struct uet_nic *nic, const char *why)
{
	nic->failed = true;
	nic->ops->stop(nic);
	uet_err("vfio:%s: the device %s, and has been stopped; restart the program to reset it",
		nic->device.pci.address.name, why);
	uet_vfio_raise_vector(&nic->device, UET_NIC_VECTOR_LINK);
}

static uint8_t *buffer_of(const struct uet_nic *nic, enum uet_nic_queue_id id,
			  uint32_t slot)
{
	return nic->queues[id].buffers + (size_t)slot * nic->buffer_size;
}

/* Hands the device the slot that we got last. */
static void post(struct uet_nic *nic, enum uet_nic_queue_id id, uint32_t len)
{
	struct uet_nic_queue *queue = &nic->queues[id];
	uint32_t slot = queue->ours[--queue->num_ours];

	queue->posted[slot] = true;
	queue->doorbell_due = true;
	nic->ops->post(nic, id, slot,
		       uet_dma_iova(&nic->dma, buffer_of(nic, id, slot)), len);
}

static bool ring_doorbell(struct uet_nic *nic, enum uet_nic_queue_id id)
{
	struct uet_nic_queue *queue = &nic->queues[id];

	if (!queue->doorbell_due || nic->failed)
		return false;
	queue->doorbell_due = false;
	nic->ops->doorbell(nic, id);
	return true;
}

static bool is_sound(const struct uet_nic *nic, enum uet_nic_queue_id id,
		     const struct uet_nic_completion *done)
{
	const struct uet_nic_queue *queue = &nic->queues[id];

	return done->slot < queue->slots && queue->posted[done->slot] &&
	       (id == UET_NIC_TX || done->len <= nic->buffer_size);
}

/* Takes a slot back from the device, if it is done with one. */
static bool complete(struct uet_nic *nic, enum uet_nic_queue_id id,
		     struct uet_nic_completion *done)
{
	struct uet_nic_queue *queue = &nic->queues[id];
	enum uet_nic_poll result;

	if (unlikely(nic->failed))
		return false;
	result = nic->ops->poll(nic, id, done);
	if (result == UET_NIC_POLL_EMPTY)
		return false;
	if (unlikely(result != UET_NIC_POLL_DONE || !is_sound(nic, id, done))) {
		uet_nic_give_up(nic, "wrote an invalid completion");
		return false;
	}
	queue->posted[done->slot] = false;
	queue->ours[queue->num_ours++] = (uint16_t)done->slot;
	return true;
}

void uet_nic_init_queues(struct uet_nic *nic)
{
	uint8_t *buffers = nic->dma.base + nic->ring_bytes;

	for (int id = 0; id < UET_NIC_QUEUES; id++) {
		struct uet_nic_queue *queue = &nic->queues[id];

		queue->buffers = buffers;
		buffers += (size_t)queue->slots * nic->buffer_size;
		for (uint32_t slot = 0; slot < queue->slots; slot++)
			queue->ours[slot] = (uint16_t)slot;
		queue->num_ours = queue->slots;
	}
	uet_nic_rx_recycle(nic);
}

static void reclaim_tx(struct uet_nic *nic)
{
	struct uet_nic_completion done;

	while (complete(nic, UET_NIC_TX, &done))
		;
}

uint8_t *uet_nic_tx_reserve(struct uet_nic *nic)
{
	const struct uet_nic_queue *tx = &nic->queues[UET_NIC_TX];
	uint32_t slot = 0;

	if (!tx->num_ours)
		reclaim_tx(nic);
	/* A stopped device reads no buffer, so any will do to be dropped. */
	if (likely(tx->num_ours))
		slot = tx->ours[tx->num_ours - 1];
	else if (!nic->failed)
		return NULL;
	return buffer_of(nic, UET_NIC_TX, slot) + nic->ops->headroom;
}

bool uet_nic_tx_commit(struct uet_nic *nic, uint32_t len)
{
	if (unlikely(nic->failed))
		return false;
	post(nic, UET_NIC_TX, nic->ops->headroom + len);
	return true;
}

bool uet_nic_tx_flush(struct uet_nic *nic)
{
	if (!ring_doorbell(nic, UET_NIC_TX))
		return false;
	/* While the device works; and it keeps the same few buffers warm. */
	reclaim_tx(nic);
	return true;
}

void uet_nic_tx_drain(struct uet_nic *nic)
{
	const struct uet_nic_queue *tx = &nic->queues[UET_NIC_TX];
	uint64_t limit_ns = uet_clock_ns() + DRAIN_TIMEOUT_NS;

	ring_doorbell(nic, UET_NIC_TX);
	while (tx->num_ours < tx->slots && !nic->failed &&
	       uet_clock_ns() < limit_ns) {
		sched_yield();
		reclaim_tx(nic);
	}
}

static uint32_t rx_batch(const struct uet_nic *nic)
{
	return min_u32(UET_NIC_RX_BATCH, nic->queues[UET_NIC_RX].slots / 2);
}

bool uet_nic_rx_batch_is_out(const struct uet_nic *nic)
{
	return nic->queues[UET_NIC_RX].num_ours >= rx_batch(nic);
}

const uint8_t *uet_nic_rx_next(struct uet_nic *nic, uint32_t *len)
{
	uint32_t headroom = nic->ops->headroom;
	struct uet_nic_completion done;

	if (uet_nic_rx_batch_is_out(nic) || !complete(nic, UET_NIC_RX, &done))
		return NULL;
	/* A device may give a buffer back unused. */
	*len = done.len > headroom ? done.len - headroom : 0;
	return buffer_of(nic, UET_NIC_RX, done.slot) + headroom;
}

void uet_nic_rx_recycle(struct uet_nic *nic)
{
	while (nic->queues[UET_NIC_RX].num_ours && !nic->failed)
		post(nic, UET_NIC_RX, nic->buffer_size);
	ring_doorbell(nic, UET_NIC_RX);
}

uint32_t uet_nic_rx_capacity(const struct uet_nic *nic)
{
	return nic->queues[UET_NIC_RX].slots - rx_batch(nic);
}

int uet_nic_rx_fd(const struct uet_nic *nic)
{
	return nic->device.vector_fds[UET_NIC_VECTOR_RX];
}

/* Stands in for an interrupt that was off, or that has been swallowed. */
static void signal_pending(struct uet_nic *nic)
{
	if (!nic->failed && nic->ops->rx_pending(nic))
		uet_vfio_raise_vector(&nic->device, UET_NIC_VECTOR_RX);
}

void uet_nic_set_wakeups(struct uet_nic *nic, bool on)
{
	if (on == nic->wakeups)
		return;
	nic->wakeups = on;
	if (!nic->failed)
		nic->ops->set_rx_interrupt(nic, on);
	if (on)
		signal_pending(nic);
}

void uet_nic_rx_quiet(struct uet_nic *nic)
{
	if (nic->wakeups &&
	    uet_vfio_clear_vector(&nic->device, UET_NIC_VECTOR_RX))
		signal_pending(nic);
}
