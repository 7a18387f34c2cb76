// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Choosing a NIC's driver, and the order of bringing it up and down. */
#include <errno.h>
#include <linux/if_ether.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "vfio/driver.h"

#define CACHE_LINE 64

/* So that two NICs, at any MTU, fit in the usual memlock limit of 8 MiB. */
static const uint32_t max_buffer_bytes[UET_NIC_QUEUES] = {
	[UET_NIC_RX] = 2560 * 1024,
	[UET_NIC_TX] = 1280 * 1024,
};

static const struct uet_nic_ops *const drivers[] = {
	&uet_virtio_net_ops,
};

static int unsupported(const struct uet_pci_function *pci)
{
	char names[256];
	size_t len = 0;

	for (size_t i = 0; i < ARRAY_SIZE(drivers) && len < sizeof(names); i++)
		len += (size_t)snprintf(names + len, sizeof(names) - len,
					"%s%s", i ? ", " : "",
					drivers[i]->name);
	return uet_pci_fail(
		pci, EOPNOTSUPP,
		"device %04x:%04x is not a supported NIC (%s); leave it to the kernel, and use udp:IFNAME",
		pci->vendor, pci->device, names);
}

static int find_driver(struct uet_pci_function *pci,
		       const struct uet_nic_ops **ops)
{
	int err = uet_pci_identify(pci);

	if (err)
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++) {
		*ops = drivers[i];
		if ((*ops)->matches(pci->vendor, pci->device))
			return uet_vfio_check(pci);
	}
	return unsupported(pci);
}

int uet_nic_check(struct uet_pci_function *pci)
{
	const struct uet_nic_ops *ops;

	return find_driver(pci, &ops);
}

static void size_queues(struct uet_nic *nic)
{
	/* Devices may count on room for a standard frame, whatever the MTU. */
	uint32_t frame = UET_ETH_HDR_LEN + UET_VLAN_TAG_LEN +
			 max_u32(nic->mtu, ETH_DATA_LEN);

	nic->buffer_size = ALIGN_UP(nic->ops->headroom + frame, CACHE_LINE);
	for (int id = 0; id < UET_NIC_QUEUES; id++) {
		uint32_t slots = UET_NIC_MAX_SLOTS;

		while (slots * nic->buffer_size > max_buffer_bytes[id])
			slots /= 2;
		nic->queues[id].slots = slots;
	}
}

/* A locally administered address, for a device that has none of its own. */
static int invent_mac(struct uet_nic *nic)
{
	if (getrandom(&nic->mac, sizeof(nic->mac), 0) != sizeof(nic->mac))
		return uet_vfio_fail(&nic->device, "make up a MAC address");
	nic->mac.bytes[0] = 0x02;
	return 0;
}

static int probe(struct uet_nic *nic)
{
	int err;

	size_queues(nic);
	err = nic->ops->probe(nic);
	if (err)
		return err;
	nic->ring_bytes = ALIGN_UP(nic->ring_bytes, CACHE_LINE);
	if (uet_mac_is_group(&nic->mac) ||
	    uet_mac_equal(&nic->mac, &(struct uet_mac){ 0 }))
		return invent_mac(nic);
	return 0;
}

static size_t dma_bytes(const struct uet_nic *nic)
{
	size_t slots =
		nic->queues[UET_NIC_RX].slots + nic->queues[UET_NIC_TX].slots;

	return nic->ring_bytes + slots * nic->buffer_size;
}

static void quiesce(struct uet_nic *nic)
{
	nic->ops->stop(nic);
	uet_vfio_set_bus_master(&nic->device, false);
}

/*
 * Bus mastering comes after the driver's reset: a device with no PCI reset may
 * still hold the rings of an owner that was killed, at the same addresses.
 */
static int start(struct uet_nic *nic)
{
	int err = uet_vfio_enable_msix(&nic->device, UET_NIC_VECTORS);

	if (!err)
		err = uet_vfio_set_bus_master(&nic->device, true);
	if (!err)
		err = nic->ops->start(nic);
	if (err)
		quiesce(nic);
	else
		uet_nic_init_queues(nic);
	return err;
}

int uet_nic_open(struct uet_pci_function *pci, uint32_t mtu,
		 struct uet_nic **result)
{
	const struct uet_nic_ops *ops;
	struct uet_nic *nic;
	int err;

	err = find_driver(pci, &ops);
	if (err)
		return err;
	nic = calloc(1, ops->size);
	if (!nic)
		return uet_pci_fail(pci, ENOMEM, "out of memory");
	nic->ops = ops;
	nic->mtu = mtu;

	err = uet_vfio_open(&nic->device, pci);
	if (err)
		goto free_nic;
	err = probe(nic);
	if (err)
		goto close_device;
	err = uet_dma_alloc(&nic->dma, &nic->device, dma_bytes(nic));
	if (err)
		goto close_device;
	err = start(nic);
	if (err)
		goto free_dma;
	*result = nic;
	return 0;

free_dma:
	uet_dma_free(&nic->dma, &nic->device);
close_device:
	uet_vfio_close(&nic->device, false);
free_nic:
	free(nic);
	return err;
}

void uet_nic_close(struct uet_nic *nic, bool forked)
{
	if (!forked) {
		uet_nic_tx_drain(nic);
		quiesce(nic);
		uet_dma_free(&nic->dma, &nic->device);
	}
	uet_vfio_close(&nic->device, forked);
	free(nic);
}

int uet_nic_link_fd(const struct uet_nic *nic)
{
	return nic->device.vector_fds[UET_NIC_VECTOR_LINK];
}

struct uet_nic_link uet_nic_link_state(struct uet_nic *nic)
{
	struct uet_nic_link state = { 0 };

	uet_vfio_clear_vector(&nic->device, UET_NIC_VECTOR_LINK);
	if (!nic->failed && !nic->ops->link_state(nic, &state))
		uet_nic_give_up(nic, "says that it needs a reset");
	return nic->failed ? (struct uet_nic_link){ 0 } : state;
}
