// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A QP remembers its groups, so that closing its context can leave them. */
#include <stdlib.h>

#include "verbs/ah.h"
#include "verbs/qp.h"

struct membership {
	struct list node;
	struct uet_ip group;
};

static struct membership *find(struct uet_qp *qp, const struct uet_ip *group)
{
	struct membership *member;

	list_for_each(&qp->groups, member, node)
		if (uet_ip_equal(&member->group, group))
			break;
	return member;
}

static int join(struct uet_qp *qp, const struct uet_ip *group)
{
	struct membership *member = malloc(sizeof(*member));
	int err;

	if (!member)
		return ENOMEM;
	err = uet_engine_set_mcast(engine_of(qp->ibv.context), &qp->core->ses,
				   group, true);
	if (err) {
		free(member);
		return err;
	}
	member->group = *group;
	list_add_tail(&qp->groups, &member->node);
	return 0;
}

/* SES lets go of the QP even if the link cannot leave the group. */
static int leave(struct uet_qp *qp, struct membership *member)
{
	int err = uet_engine_set_mcast(engine_of(qp->ibv.context),
				       &qp->core->ses, &member->group, false);

	list_del(&member->node);
	free(member);
	return err;
}

int uet_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct uet_ip group = gid_to_ip(gid);
	struct uet_qp *qp = to_uet_qp(ibv);
	int err;

	if (ibv->qp_type != IBV_QPT_UD || !uet_ip_is_multicast(&group))
		return set_errno(EINVAL);

	pthread_mutex_lock(&ibv->mutex);
	err = find(qp, &group) ? 0 : join(qp, &group);
	pthread_mutex_unlock(&ibv->mutex);
	return set_errno(err);
}

int uet_detach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, uint16_t lid)
{
	struct uet_ip group = gid_to_ip(gid);
	struct uet_qp *qp = to_uet_qp(ibv);
	struct membership *member;
	int err;

	pthread_mutex_lock(&ibv->mutex);
	member = find(qp, &group);
	err = member ? leave(qp, member) : EINVAL;
	pthread_mutex_unlock(&ibv->mutex);
	return set_errno(err);
}

void uet_qp_leave_groups(struct uet_qp *qp)
{
	struct membership *member, *next;

	list_for_each_safe(&qp->groups, member, next, node)
		leave(qp, member);
}
