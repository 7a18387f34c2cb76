/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What a family of NICs must supply. nic.c owns the function, the memory, the
 * buffers and the interrupts; a driver knows registers and descriptors. To add
 * one, fill in a struct uet_nic_ops and list it in nic.c.
 */
#ifndef UET_VFIO_DRIVER_H
#define UET_VFIO_DRIVER_H

#include "vfio/nic.h"

/* The MSI-X vectors. Sending raises none: its buffers are reclaimed lazily. */
enum uet_nic_vector {
	UET_NIC_VECTOR_LINK,
	UET_NIC_VECTOR_RX,
	UET_NIC_VECTORS,
};

struct uet_nic_completion {
	uint32_t slot;
	uint32_t len; /* received, with the headroom */
};

enum uet_nic_poll {
	UET_NIC_POLL_EMPTY,
	UET_NIC_POLL_DONE,
	UET_NIC_POLL_INVALID, /* the device wrote what cannot be true */
};

struct uet_nic_ops {
	const char *name;
	bool (*matches)(uint16_t vendor, uint16_t device);
	/* Of the driver's own struct, which starts with a struct uet_nic. */
	size_t size;
	/* What precedes the frame in a buffer. It is sent as zeroes. */
	uint32_t headroom;

	/*
	 * Maps the registers and resets the device, with no DMA yet. Checks
	 * nic->mtu, and sets nic->mac if there is one. Lowers the slots of each
	 * queue, keeping a power of two, to what the device can take, and then
	 * sets nic->ring_bytes.
	 */
	int (*probe)(struct uet_nic *nic);

	/*
	 * Brings the device up with empty rings, which lie at the start of
	 * nic->dma, and the receive interrupt off. It must pass frames for its
	 * own address and for every group, with their VLAN tags left in.
	 */
	int (*start)(struct uet_nic *nic);

	/* Ends all DMA. May follow a failed start(), and may be repeated. */
	void (*stop)(struct uet_nic *nic);

	/* Fills *@state. Returns false if the device says that it has failed.
	 */
	bool (*link_state)(struct uet_nic *nic, struct uet_nic_link *state);

	/* Queues @len bytes of the buffer in @slot. There is always room. */
	void (*post)(struct uet_nic *nic, enum uet_nic_queue_id queue,
		     uint32_t slot, struct uet_iova buffer, uint32_t len);

	/* Shows the device what has been posted. */
	void (*doorbell)(struct uet_nic *nic, enum uet_nic_queue_id queue);

	/* Takes one completion as the device wrote it; the caller checks it. */
	enum uet_nic_poll (*poll)(struct uet_nic *nic,
				  enum uet_nic_queue_id queue,
				  struct uet_nic_completion *completion);

	/* Whether poll() has something for the receive queue. */
	bool (*rx_pending)(struct uet_nic *nic);

	/*
	 * After this turns the interrupt on, each frame either raises it or is
	 * seen by the next rx_pending().
	 */
	void (*set_rx_interrupt)(struct uet_nic *nic, bool on);
};

extern const struct uet_nic_ops uet_virtio_net_ops;

/* For nic.c: lays out the buffers behind the rings, and posts those for RX. */
void uet_nic_init_queues(struct uet_nic *nic);

/* For nic.c: gives the last frames a moment to leave before a reset. */
void uet_nic_tx_drain(struct uet_nic *nic);

/* Stops a device that cannot be trusted any more. Its link stays down. */
void uet_nic_give_up(struct uet_nic *nic, const char *why);

#endif
