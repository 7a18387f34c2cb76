// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory windows. They are bound and invalidated by send WQEs. */
#include <stdlib.h>

#include "verbs/mr.h"

struct ibv_mw *uet_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct uet_mw *mw;
	int err;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return fail_with(EINVAL);
	mw = calloc(1, sizeof(*mw));
	if (!mw)
		return NULL;

	mw->region.kind = type == IBV_MW_TYPE_1 ? UET_REGION_MW_TYPE_1 :
						  UET_REGION_MW_TYPE_2;
	err = uet_add_region(pd, &mw->object, &mw->region);
	if (err) {
		free(mw);
		return fail_with(err);
	}

	mw->ibv = (struct ibv_mw){
		.context = pd->context,
		.pd = pd,
		.rkey = mw->region.key,
		.handle = mw->region.key,
		.type = type,
	};
	return &mw->ibv;
}

int uet_dealloc_mw(struct ibv_mw *ibv)
{
	struct uet_mw *mw = container_of(ibv, struct uet_mw, ibv);
	int err = uet_remove_region(ibv->context, &mw->object, &mw->region);

	if (!err)
		free(mw);
	return set_errno(err);
}
