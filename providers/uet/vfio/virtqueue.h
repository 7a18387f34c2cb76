/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A split virtqueue (VIRTIO 1.2, 2.7) in which a buffer is one descriptor, and
 * the descriptor's index is the buffer's slot.
 */
#ifndef UET_VFIO_VIRTQUEUE_H
#define UET_VFIO_VIRTQUEUE_H

#include "vfio/driver.h"

struct uet_virtqueue {
	struct vring_desc *desc;
	struct vring_avail *avail;
	struct vring_used *used;
	uint16_t size; /* a power of two */
	uint16_t desc_flags;
	/* Our own counts: nothing is read back from where the device is. */
	uint16_t posted;
	uint16_t completed;
};

size_t uet_virtqueue_bytes(uint16_t size);

/* @memory is zeroed, and aligned to 64 bytes. Interrupts start off. */
void uet_virtqueue_init(struct uet_virtqueue *vq, uint8_t *memory,
			uint16_t size, bool device_writes);

void uet_virtqueue_post(struct uet_virtqueue *vq, uint32_t slot,
			struct uet_iova buffer, uint32_t len);

/* Shows the device what is posted. Returns whether it must be notified. */
bool uet_virtqueue_publish(struct uet_virtqueue *vq);

bool uet_virtqueue_pending(const struct uet_virtqueue *vq);
enum uet_nic_poll uet_virtqueue_poll(struct uet_virtqueue *vq,
				     struct uet_nic_completion *completion);
void uet_virtqueue_set_interrupt(struct uet_virtqueue *vq, bool on);

#endif
