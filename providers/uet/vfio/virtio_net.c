// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * virtio-net over PCI, without the legacy interface. Section numbers are those
 * of VIRTIO 1.2.
 *
 * No offload is negotiated, so a buffer holds one whole frame. Nor is the
 * control queue, so the device filters neither groups nor VLANs.
 */
#include <endian.h>
#include <errno.h>
#include <linux/pci_regs.h>
#include <linux/virtio_net.h>
#include <linux/virtio_pci.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/mmio.h"
#include "vfio/virtqueue.h"

/* 4.1.2 */
#define VIRTIO_VENDOR 0x1af4
#define DEVICE_TRANSITIONAL 0x1000
#define DEVICE_MODERN (0x1040 + VIRTIO_ID_NET)

#define RESET_TIMEOUT_NS (2 * NSEC_PER_SEC)
#define RESET_POLL_US 1000
#define MIN_QUEUE_SIZE 2

#define FEATURE(bit) (UINT64_C(1) << (bit))

/* Taken whenever they are offered. Our barriers suit real hardware. */
#define WANTED_FEATURES                                                    \
	(FEATURE(VIRTIO_F_VERSION_1) | FEATURE(VIRTIO_F_ACCESS_PLATFORM) | \
	 FEATURE(VIRTIO_F_ORDER_PLATFORM) | FEATURE(VIRTIO_NET_F_MAC) |    \
	 FEATURE(VIRTIO_NET_F_STATUS) | FEATURE(VIRTIO_NET_F_SPEED_DUPLEX))

#define CONFIG_END(field)                            \
	(offsetof(struct virtio_net_config, field) + \
	 sizeof(((struct virtio_net_config *)NULL)->field))

/* 5.1.2: the first receive queue is number 0, and the first to send is 1. */
_Static_assert(UET_NIC_RX == 0 && UET_NIC_TX == 1, "queue ids are virtio's");

struct virtio_net {
	struct uet_nic nic;
	struct virtio_pci_common_cfg *common;
	uint8_t *config; /* a struct virtio_net_config, or its start */
	uint32_t config_len;
	uint8_t *notify;
	uint32_t notify_len;
	uint32_t notify_stride;
	uint64_t features;
	struct uet_virtqueue queues[UET_NIC_QUEUES];
	void *doorbells[UET_NIC_QUEUES];
};

static struct virtio_net *to_virtio(struct uet_nic *nic)
{
	return container_of(nic, struct virtio_net, nic);
}

#define CONFIG_FIELD(vn, field) \
	((vn)->config + offsetof(struct virtio_net_config, field))

static int misbehaves(const struct virtio_net *vn, const char *how)
{
	return uet_pci_fail(
		&vn->nic.device.pci, EPROTO,
		"the virtio device %s; update its firmware or the hypervisor",
		how);
}

static bool virtio_matches(uint16_t vendor, uint16_t device)
{
	return vendor == VIRTIO_VENDOR &&
	       (device == DEVICE_MODERN || device == DEVICE_TRANSITIONAL);
}

/* 4.1.4: the first capability of a type that we can use is the best one. */
static bool find_structure(const struct uet_vfio_device *device, uint8_t type,
			   struct virtio_pci_notify_cap *found)
{
	size_t len = type == VIRTIO_PCI_CAP_NOTIFY_CFG ? sizeof(*found) :
							 sizeof(found->cap);

	for (unsigned int i = 0; i < device->caps.count; i++) {
		size_t offset = device->caps.list[i].offset;

		if (device->caps.list[i].id != PCI_CAP_ID_VNDR ||
		    offset + len > sizeof(device->config))
			continue;
		memcpy(found, device->config + offset, len);
		if (found->cap.cfg_type == type && found->cap.cap_len >= len &&
		    found->cap.bar < UET_VFIO_BARS &&
		    !uet_vfio_is_io_bar(device, found->cap.bar))
			return true;
	}
	return false;
}

static int map_structure(struct virtio_net *vn, uint8_t type, uint32_t min_len,
			 struct virtio_pci_notify_cap *found, void **registers)
{
	struct uet_vfio_device *device = &vn->nic.device;

	if (!find_structure(device, type, found))
		return uet_pci_fail(
			&device->pci, EOPNOTSUPP,
			"the virtio device has only the legacy interface; in QEMU, give it disable-legacy=on,iommu_platform=on");
	if (le32toh(found->cap.length) < min_len ||
	    le32toh(found->cap.offset) % sizeof(uint16_t))
		return misbehaves(vn, "has a malformed capability");
	return uet_vfio_map_registers(device, found->cap.bar,
				      le32toh(found->cap.offset),
				      le32toh(found->cap.length), registers);
}

static int map_structures(struct virtio_net *vn)
{
	struct virtio_pci_notify_cap found;
	void *registers = NULL;
	int err;

	err = map_structure(vn, VIRTIO_PCI_CAP_COMMON_CFG,
			    VIRTIO_PCI_COMMON_Q_USEDHI + sizeof(uint32_t),
			    &found, &registers);
	if (err)
		return err;
	vn->common = registers;

	err = map_structure(vn, VIRTIO_PCI_CAP_DEVICE_CFG, CONFIG_END(mac),
			    &found, &registers);
	if (err)
		return err;
	vn->config = registers;
	vn->config_len = le32toh(found.cap.length);

	err = map_structure(vn, VIRTIO_PCI_CAP_NOTIFY_CFG, sizeof(uint16_t),
			    &found, &registers);
	if (err)
		return err;
	vn->notify = registers;
	vn->notify_len = le32toh(found.cap.length);
	vn->notify_stride = le32toh(found.notify_off_multiplier);
	return 0;
}

static uint8_t get_status(const struct virtio_net *vn)
{
	return mmio_read8(&vn->common->device_status);
}

static void add_status(struct virtio_net *vn, uint8_t bit)
{
	mmio_write8(&vn->common->device_status, get_status(vn) | bit);
}

/* 4.1.4.3.2: the reset is over when the status reads as zero. */
static bool reset(struct virtio_net *vn)
{
	uint64_t limit_ns = uet_clock_ns() + RESET_TIMEOUT_NS;

	mmio_write8(&vn->common->device_status, 0);
	while (get_status(vn)) {
		if (uet_clock_ns() > limit_ns)
			return false;
		usleep(RESET_POLL_US);
	}
	return true;
}

/* Leaves out those whose field lies beyond the configuration structure. */
static uint64_t offered_features(struct virtio_net *vn)
{
	uint64_t features = 0;

	for (uint32_t half = 0; half < 2; half++) {
		mmio_write32(&vn->common->device_feature_select, half);
		features |= (uint64_t)mmio_read32(&vn->common->device_feature)
			    << 32 * half;
	}
	if (vn->config_len < CONFIG_END(status))
		features &= ~FEATURE(VIRTIO_NET_F_STATUS);
	if (vn->config_len < CONFIG_END(mtu))
		features &= ~FEATURE(VIRTIO_NET_F_MTU);
	if (vn->config_len < CONFIG_END(speed))
		features &= ~FEATURE(VIRTIO_NET_F_SPEED_DUPLEX);
	return features;
}

/* 5.1.4.2: to take the feature is to promise buffers for the device's MTU. */
static int negotiate_mtu(struct virtio_net *vn)
{
	uint16_t mtu = mmio_read16(CONFIG_FIELD(vn, mtu));

	if (vn->nic.mtu > mtu)
		return uet_pci_fail(
			&vn->nic.device.pci, EINVAL,
			"the MTU of %u is above the device's; use mtu=%u",
			vn->nic.mtu, mtu);
	if (vn->nic.mtu == mtu)
		vn->features |= FEATURE(VIRTIO_NET_F_MTU);
	return 0;
}

static int negotiate(struct virtio_net *vn)
{
	uint64_t offered = offered_features(vn);

	if (!(offered & FEATURE(VIRTIO_F_VERSION_1)))
		return misbehaves(vn, "does not offer VERSION_1");
	/* It would take our IOVAs for physical addresses, and write there. */
	if (!(offered & FEATURE(VIRTIO_F_ACCESS_PLATFORM)))
		return uet_pci_fail(
			&vn->nic.device.pci, EOPNOTSUPP,
			"the virtio device lacks ACCESS_PLATFORM, so it bypasses the IOMMU; in QEMU, give it iommu_platform=on");

	vn->features = offered & WANTED_FEATURES;
	if (offered & FEATURE(VIRTIO_NET_F_MTU)) {
		int err = negotiate_mtu(vn);

		if (err)
			return err;
	}
	for (uint32_t half = 0; half < 2; half++) {
		mmio_write32(&vn->common->guest_feature_select, half);
		mmio_write32(&vn->common->guest_feature,
			     (uint32_t)(vn->features >> 32 * half));
	}
	add_status(vn, VIRTIO_CONFIG_S_FEATURES_OK);
	if (!(get_status(vn) & VIRTIO_CONFIG_S_FEATURES_OK))
		return misbehaves(vn, "refuses features that it offered");
	return 0;
}

/* 2.5.1: a field of more than 32 bits may change while it is read. */
static int read_mac(struct virtio_net *vn)
{
	for (int tries = 0; tries < 100; tries++) {
		uint8_t generation = mmio_read8(&vn->common->config_generation);

		for (int i = 0; i < UET_MAC_LEN; i++)
			vn->nic.mac.bytes[i] =
				mmio_read8(CONFIG_FIELD(vn, mac) + i);
		if (generation == mmio_read8(&vn->common->config_generation))
			return 0;
	}
	return misbehaves(vn, "keeps changing its configuration");
}

static int probe_queue(struct virtio_net *vn, uint16_t id)
{
	struct uet_nic_queue *queue = &vn->nic.queues[id];
	uint64_t doorbell;
	uint16_t max_size;

	mmio_write16(&vn->common->queue_select, id);
	max_size = mmio_read16(&vn->common->queue_size);
	doorbell = (uint64_t)mmio_read16(&vn->common->queue_notify_off) *
		   vn->notify_stride;
	if (max_size < MIN_QUEUE_SIZE || doorbell % sizeof(uint16_t) ||
	    doorbell + sizeof(uint16_t) > vn->notify_len)
		return misbehaves(vn, "has no usable queue");

	while (queue->slots > max_size)
		queue->slots /= 2;
	vn->doorbells[id] = vn->notify + doorbell;
	vn->nic.ring_bytes += uet_virtqueue_bytes((uint16_t)queue->slots);
	return 0;
}

/* 3.1.1, as far as it goes without memory. */
static int virtio_probe(struct uet_nic *nic)
{
	struct virtio_net *vn = to_virtio(nic);
	int err;

	err = map_structures(vn);
	if (err)
		return err;
	if (!reset(vn))
		return misbehaves(vn, "does not finish its reset");
	add_status(vn, VIRTIO_CONFIG_S_ACKNOWLEDGE);
	add_status(vn, VIRTIO_CONFIG_S_DRIVER);

	err = negotiate(vn);
	if (!err && vn->features & FEATURE(VIRTIO_NET_F_MAC))
		err = read_mac(vn);
	if (!err)
		err = probe_queue(vn, UET_NIC_RX);
	if (!err)
		err = probe_queue(vn, UET_NIC_TX);
	if (err)
		add_status(vn, VIRTIO_CONFIG_S_FAILED);
	return err;
}

/* 4.1.5.1.2: a device that is short of resources does not keep the vector. */
static int set_vector(struct virtio_net *vn, void *reg, uint16_t vector)
{
	mmio_write16(reg, vector);
	if (mmio_read16(reg) != vector)
		return misbehaves(vn, "refuses an MSI-X vector");
	return 0;
}

/* 4.1.5.1.3 */
static int start_queue(struct virtio_net *vn, uint16_t id, uint8_t *memory)
{
	struct virtio_pci_common_cfg *common = vn->common;
	struct uet_virtqueue *vq = &vn->queues[id];
	const struct uet_dma *dma = &vn->nic.dma;
	int err;

	uet_virtqueue_init(vq, memory, (uint16_t)vn->nic.queues[id].slots,
			   id == UET_NIC_RX);
	mmio_write16(&common->queue_select, id);
	mmio_write16(&common->queue_size, vq->size);
	mmio_write32x2(&common->queue_desc_lo,
		       uet_dma_iova(dma, vq->desc).value);
	mmio_write32x2(&common->queue_avail_lo,
		       uet_dma_iova(dma, vq->avail).value);
	mmio_write32x2(&common->queue_used_lo,
		       uet_dma_iova(dma, vq->used).value);
	err = set_vector(vn, &common->queue_msix_vector,
			 id == UET_NIC_RX ? UET_NIC_VECTOR_RX :
					    VIRTIO_MSI_NO_VECTOR);
	if (!err)
		mmio_write16(&common->queue_enable, 1);
	return err;
}

static int virtio_start(struct uet_nic *nic)
{
	struct virtio_net *vn = to_virtio(nic);
	uint8_t *memory = nic->dma.base;
	int err;

	err = set_vector(vn, &vn->common->msix_config, UET_NIC_VECTOR_LINK);
	for (int id = 0; !err && id < UET_NIC_QUEUES; id++) {
		err = start_queue(vn, (uint16_t)id, memory);
		memory += uet_virtqueue_bytes(vn->queues[id].size);
	}
	if (!err)
		add_status(vn, VIRTIO_CONFIG_S_DRIVER_OK);
	return err;
}

static void virtio_stop(struct uet_nic *nic)
{
	reset(to_virtio(nic));
}

static bool virtio_link_state(struct uet_nic *nic, struct uet_nic_link *state)
{
	struct virtio_net *vn = to_virtio(nic);

	state->up =
		!(vn->features & FEATURE(VIRTIO_NET_F_STATUS)) ||
		mmio_read16(CONFIG_FIELD(vn, status)) & VIRTIO_NET_S_LINK_UP;
	if (vn->features & FEATURE(VIRTIO_NET_F_SPEED_DUPLEX)) {
		uint32_t speed = mmio_read32(CONFIG_FIELD(vn, speed));

		state->speed_mbps = speed <= INT32_MAX ? speed : 0;
	}
	return !(get_status(vn) & VIRTIO_CONFIG_S_NEEDS_RESET);
}

static void virtio_post(struct uet_nic *nic, enum uet_nic_queue_id queue,
			uint32_t slot, struct uet_iova buffer, uint32_t len)
{
	uet_virtqueue_post(&to_virtio(nic)->queues[queue], slot, buffer, len);
}

static void virtio_doorbell(struct uet_nic *nic, enum uet_nic_queue_id queue)
{
	struct virtio_net *vn = to_virtio(nic);

	if (uet_virtqueue_publish(&vn->queues[queue]))
		mmio_write16(vn->doorbells[queue], queue);
}

static enum uet_nic_poll virtio_poll(struct uet_nic *nic,
				     enum uet_nic_queue_id queue,
				     struct uet_nic_completion *completion)
{
	return uet_virtqueue_poll(&to_virtio(nic)->queues[queue], completion);
}

static bool virtio_rx_pending(struct uet_nic *nic)
{
	return uet_virtqueue_pending(&to_virtio(nic)->queues[UET_NIC_RX]);
}

static void virtio_set_rx_interrupt(struct uet_nic *nic, bool on)
{
	uet_virtqueue_set_interrupt(&to_virtio(nic)->queues[UET_NIC_RX], on);
}

const struct uet_nic_ops uet_virtio_net_ops = {
	.name = "virtio-net",
	.matches = virtio_matches,
	.size = sizeof(struct virtio_net),
	.headroom = sizeof(struct virtio_net_hdr_v1),
	.probe = virtio_probe,
	.start = virtio_start,
	.stop = virtio_stop,
	.link_state = virtio_link_state,
	.post = virtio_post,
	.doorbell = virtio_doorbell,
	.poll = virtio_poll,
	.rx_pending = virtio_rx_pending,
	.set_rx_interrupt = virtio_set_rx_interrupt,
};
