// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "verbs/pd.h"

#include <stdlib.h>

static struct ibv_pd *add_pd(struct ibv_context *context, struct uet_pd *pd,
			     enum uet_object_kind kind)
{
	int err = uet_object_add(context, &pd->object, kind);

	if (err) {
		free(pd);
		return fail_with(err);
	}
	pd->ibv.context = context;
	return &pd->ibv;
}

struct ibv_pd *uet_alloc_pd(struct ibv_context *context)
{
	struct uet_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;
	pd->protection = pd;
	return add_pd(context, pd, UET_OBJECT_PD);
}

static bool parent_attr_is_valid(struct ibv_context *context,
				 const struct ibv_parent_domain_init_attr *attr)
{
	if (attr->comp_mask & ~(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return false;
	if ((attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) &&
	    !(attr->alloc && attr->free))
		return false;
	if (attr->td && attr->td->context != context)
		return false;
	return BELONGS_TO(attr->pd, context) &&
	       to_uet_pd(attr->pd)->object.kind == UET_OBJECT_PD;
}

static struct uet_td *to_uet_td(struct ibv_td *td)
{
	return container_of(td, struct uet_td, ibv);
}

struct ibv_pd *uet_alloc_parent_domain(struct ibv_context *context,
				       struct ibv_parent_domain_init_attr *attr)
{
	struct uet_pd *pd;

	if (!parent_attr_is_valid(context, attr))
		return fail_with(EINVAL);
	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	pd->protection = to_uet_pd(attr->pd);
	pd->object.uses[0] = &to_uet_pd(attr->pd)->object;
	if (attr->td) {
		pd->parent.td = attr->td;
		pd->object.uses[1] = &to_uet_td(attr->td)->object;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;
	return add_pd(context, pd, UET_OBJECT_PARENT_DOMAIN);
}

int uet_dealloc_pd(struct ibv_pd *ibv)
{
	struct uet_pd *pd = to_uet_pd(ibv);

	if (uet_object_is_used(&pd->object))
		return set_errno(EBUSY);
	uet_object_remove(ibv->context, &pd->object);
	free(pd);
	return 0;
}

struct ibv_td *uet_alloc_td(struct ibv_context *context,
			    struct ibv_td_init_attr *attr)
{
	struct uet_td *td;
	int err;

	if (attr->comp_mask)
		return fail_with(EINVAL);
	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;

	td->ibv.context = context;
	err = uet_object_add(context, &td->object, UET_OBJECT_TD);
	if (err) {
		free(td);
		return fail_with(err);
	}
	return &td->ibv;
}

int uet_dealloc_td(struct ibv_td *ibv)
{
	struct uet_td *td = to_uet_td(ibv);

	if (uet_object_is_used(&td->object))
		return set_errno(EBUSY);
	uet_object_remove(ibv->context, &td->object);
	free(td);
	return 0;
}
