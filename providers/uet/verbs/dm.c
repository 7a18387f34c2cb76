// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Device memory: for this device, host memory that only it has an address for.
 */
#include <stdlib.h>

#include "verbs/mr.h"

/* Hardware copies whole words, and programs are tested against that. */
#define DM_WORD 4
#define DM_MIN_LOG_ALIGN 6
#define DM_MAX_LOG_ALIGN 16

static uint8_t *locate(struct ibv_dm *ibv, uint64_t offset, size_t length)
{
	struct uet_dm *dm = to_uet_dm(ibv);

	if (offset % DM_WORD || length % DM_WORD)
		return fail_with(EINVAL);
	if (!range_fits(offset, length, dm->length))
		return fail_with(EFAULT);
	return dm->memory + offset;
}

static int copy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *host,
		      size_t length)
{
	uint8_t *memory = locate(dm, offset, length);

	if (!memory)
		return errno;
	memcpy(memory, host, length);
	return 0;
}

static int copy_from_dm(void *host, struct ibv_dm *dm, uint64_t offset,
			size_t length)
{
	const uint8_t *memory = locate(dm, offset, length);

	if (!memory)
		return errno;
	memcpy(host, memory, length);
	return 0;
}

struct ibv_dm *uet_alloc_dm(struct ibv_context *context,
			    struct ibv_alloc_dm_attr *attr)
{
	struct uet_dm *dm;
	size_t align;
	int err;

	if (attr->comp_mask || !attr->length ||
	    attr->log_align_req > DM_MAX_LOG_ALIGN)
		return fail_with(EINVAL);
	if (attr->length > UET_MAX_DM_SIZE)
		return fail_with(ENOMEM);
	dm = calloc(1, sizeof(*dm));
	if (!dm)
		return NULL;

	align = (size_t)1 << max_u32(attr->log_align_req, DM_MIN_LOG_ALIGN);
	dm->memory = aligned_alloc(align, ALIGN_UP(attr->length, align));
	dm->length = attr->length;
	dm->object.cost = (uint32_t)attr->length;
	err = dm->memory ? uet_object_add(context, &dm->object, UET_OBJECT_DM) :
			   ENOMEM;
	if (err) {
		free(dm->memory);
		free(dm);
		return fail_with(err);
	}

	memset(dm->memory, 0, dm->length);
	dm->ibv = (struct ibv_dm){
		.context = context,
		.memcpy_to_dm = copy_to_dm,
		.memcpy_from_dm = copy_from_dm,
	};
	return &dm->ibv;
}

int uet_free_dm(struct ibv_dm *ibv)
{
	struct uet_dm *dm = to_uet_dm(ibv);

	if (uet_object_is_used(&dm->object))
		return set_errno(EBUSY);
	uet_object_remove(ibv->context, &dm->object);
	free(dm->memory);
	free(dm);
	return 0;
}
