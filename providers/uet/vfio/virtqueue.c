// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "vfio/virtqueue.h"

#include <endian.h>
#include <linux/virtio_ring.h>

#include "util/barrier.h"

/* More than 2.7 asks, so that the two sides never write to one cache line. */
#define PART_ALIGN 64

/*
 * Puts the used ring's 8-byte elements on 8-byte boundaries. Behind an IOMMU,
 * QEMU 7.2 writes the tail of one that straddles two pages to a wrong address.
 */
#define USED_PADDING 4

static size_t desc_bytes(uint16_t size)
{
	return ALIGN_UP(size * sizeof(struct vring_desc), PART_ALIGN);
}

/* Each ring ends with an event index, whether it is used or not. */
static size_t avail_bytes(uint16_t size)
{
	return ALIGN_UP(sizeof(struct vring_avail) +
				(size + 1) * sizeof(uint16_t),
			PART_ALIGN);
}

static size_t used_bytes(uint16_t size)
{
	return ALIGN_UP(USED_PADDING + sizeof(struct vring_used) +
				size * sizeof(struct vring_used_elem) +
				sizeof(uint16_t),
			PART_ALIGN);
}

size_t uet_virtqueue_bytes(uint16_t size)
{
	return desc_bytes(size) + avail_bytes(size) + used_bytes(size);
}

void uet_virtqueue_init(struct uet_virtqueue *vq, uint8_t *memory,
			uint16_t size, bool device_writes)
{
	*vq = (struct uet_virtqueue){
		.desc = (void *)memory,
		.avail = (void *)(memory + desc_bytes(size)),
		.used = (void *)(memory + desc_bytes(size) + avail_bytes(size) +
				 USED_PADDING),
		.size = size,
		.desc_flags = device_writes ? VRING_DESC_F_WRITE : 0,
	};
	uet_virtqueue_set_interrupt(vq, false);
}

void uet_virtqueue_post(struct uet_virtqueue *vq, uint32_t slot,
			struct uet_iova buffer, uint32_t len)
{
	vq->desc[slot] = (struct vring_desc){
		.addr = htole64(buffer.value),
		.len = htole32(len),
		.flags = htole16(vq->desc_flags),
	};
	vq->avail->ring[vq->posted++ & (vq->size - 1)] =
		htole16((uint16_t)slot);
}

/* 2.7.13 */
bool uet_virtqueue_publish(struct uet_virtqueue *vq)
{
	/* Our reads of a recycled buffer, too, end before the device's turn. */
	dma_rmb();
	dma_wmb();
	WRITE_ONCE(vq->avail->idx, htole16(vq->posted));
	/*
	 * Or a device on its way to sleep would miss the index, and we the
	 * flag.
	 */
	dma_mb();
	return !(le16toh(READ_ONCE(vq->used->flags)) & VRING_USED_F_NO_NOTIFY);
}

static uint16_t num_used(const struct uet_virtqueue *vq)
{
	return (uint16_t)(le16toh(READ_ONCE(vq->used->idx)) - vq->completed);
}

bool uet_virtqueue_pending(const struct uet_virtqueue *vq)
{
	return num_used(vq);
}

/* 2.7.14 */
enum uet_nic_poll uet_virtqueue_poll(struct uet_virtqueue *vq,
				     struct uet_nic_completion *completion)
{
	const struct vring_used_elem *used;
	uint16_t count = num_used(vq);

	if (!count)
		return UET_NIC_POLL_EMPTY;
	if (count > (uint16_t)(vq->posted - vq->completed))
		return UET_NIC_POLL_INVALID;

	dma_rmb();
	used = &vq->used->ring[vq->completed++ & (vq->size - 1)];
	completion->slot = le32toh(READ_ONCE(used->id));
	completion->len = le32toh(READ_ONCE(used->len));
	return UET_NIC_POLL_DONE;
}

/* 2.7.7 */
void uet_virtqueue_set_interrupt(struct uet_virtqueue *vq, bool on)
{
	WRITE_ONCE(vq->avail->flags,
		   htole16(on ? 0 : VRING_AVAIL_F_NO_INTERRUPT));
	if (on)
		dma_mb();
}
