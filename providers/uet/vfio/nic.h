/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An Ethernet NIC of any family that we drive: frames out, frames in. */
#ifndef UET_VFIO_NIC_H
#define UET_VFIO_NIC_H

#include "net/frame.h"
#include "vfio/dma.h"

#define UET_NIC_MAX_SLOTS 1024
#define UET_NIC_RX_BATCH 64 /* the most that is out of the ring at a time */

enum uet_nic_queue_id {
	UET_NIC_RX,
	UET_NIC_TX,
	UET_NIC_QUEUES
};

/* A slot is one buffer, which holds one frame. */
struct uet_nic_queue {
	uint32_t slots;
	uint8_t *buffers;
	bool doorbell_due;
	/* The slots that we hold: free for TX, and lent to the user for RX. */
	uint32_t num_ours;
	uint16_t ours[UET_NIC_MAX_SLOTS];
	bool posted[UET_NIC_MAX_SLOTS];
};

struct uet_nic_link {
	bool up;
	uint32_t speed_mbps; /* 0 if unknown */
};

struct uet_nic {
	const struct uet_nic_ops *ops;
	struct uet_mac mac;
	uint32_t mtu;
	uint32_t buffer_size;
	size_t ring_bytes;
	bool wakeups;
	bool failed;
	struct uet_dma dma;
	struct uet_nic_queue queues[UET_NIC_QUEUES];
	struct uet_vfio_device device;
};

/* Finds the function, and checks that we could drive it. Claims nothing. */
int uet_nic_check(struct uet_pci_function *pci);

/* Checks again, since the function may have been rebound, and claims it. */
int uet_nic_open(struct uet_pci_function *pci, uint32_t mtu,
		 struct uet_nic **nic);

/* If @forked, this is a child, and the device is left as it is. */
void uet_nic_close(struct uet_nic *nic, bool forked);

/* Readable when the link may have changed; uet_nic_link_state() drains it. */
int uet_nic_link_fd(const struct uet_nic *nic);
struct uet_nic_link uet_nic_link_state(struct uet_nic *nic);

/* Room for one frame, the same until it is committed; or NULL if full. */
uint8_t *uet_nic_tx_reserve(struct uet_nic *nic);

/* Returns false if the frame is lost because the NIC has failed. */
bool uet_nic_tx_commit(struct uet_nic *nic, uint32_t len);

/* Returns whether there was anything to send. */
bool uet_nic_tx_flush(struct uet_nic *nic);

/*
 * Lends out the next frame, in the NIC's own buffer, until
 * uet_nic_rx_recycle(). Returns NULL if there is none, or if a whole batch is
 * out already.
 */
const uint8_t *uet_nic_rx_next(struct uet_nic *nic, uint32_t *len);
bool uet_nic_rx_batch_is_out(const struct uet_nic *nic);
void uet_nic_rx_recycle(struct uet_nic *nic);

/* How many frames can wait for uet_nic_rx_next() without loss. */
uint32_t uet_nic_rx_capacity(const struct uet_nic *nic);

/*
 * While wakeups are on, the descriptor is readable whenever a frame waits. It
 * stays so until uet_nic_rx_quiet() finds none.
 */
int uet_nic_rx_fd(const struct uet_nic *nic);
void uet_nic_set_wakeups(struct uet_nic *nic, bool on);
void uet_nic_rx_quiet(struct uet_nic *nic);

#endif
