/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory that a device reaches through the IOMMU. It reaches no other. */
#ifndef UET_VFIO_DMA_H
#define UET_VFIO_DMA_H

#include "vfio/device.h"

/* An address as the device sees it: a struct, so that none passes for one. */
struct uet_iova {
	uint64_t value;
};

struct uet_dma {
	uint8_t *base;
	struct uet_iova iova;
	size_t size;
};

static inline struct uet_iova uet_dma_iova(const struct uet_dma *dma,
					   const void *p)
{
	return (struct uet_iova){ dma->iova.value +
				  (uint64_t)((const uint8_t *)p - dma->base) };
}

/*
 * Gives the device its one area: zeroed, pinned, aligned to a page, and absent
 * from a forked child.
 */
int uet_dma_alloc(struct uet_dma *dma, const struct uet_vfio_device *device,
		  size_t size);

/* The device must have stopped using it. */
void uet_dma_free(struct uet_dma *dma, const struct uet_vfio_device *device);

#endif
