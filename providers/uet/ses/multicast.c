// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which QPs are attached to which multicast group. */
#include <stdlib.h>

#include "ses/private.h"
#include "util/hash.h"

struct uet_group {
	struct uet_ip addr;
	UT_hash_handle hh;
	unsigned int num_qps;
	struct uet_ses_qp *qps[UET_MAX_MCAST_QPS];
};

static struct uet_group *find_group(struct uet_ses *ses,
				    const struct uet_ip *addr)
{
	struct uet_group *group;

	HASH_FIND(hh, ses->groups, addr, sizeof(*addr), group);
	return group;
}

static struct uet_group *add_group(struct uet_ses *ses,
				   const struct uet_ip *addr)
{
	struct uet_group *group;

	if (HASH_COUNT(ses->groups) >= UET_MAX_MCAST_GROUPS)
		return NULL;
	group = calloc(1, sizeof(*group));
	if (!group)
		return NULL;
	group->addr = *addr;
	HASH_ADD(hh, ses->groups, addr, sizeof(*addr), group);
	if (HASH_ADDED(group))
		return group;
	free(group);
	return NULL;
}

static struct uet_ses_qp **find_member(struct uet_group *group,
				       const struct uet_ses_qp *qp)
{
	for (unsigned int i = 0; group && i < group->num_qps; i++)
		if (group->qps[i] == qp)
			return &group->qps[i];
	return NULL;
}

int uet_ses_attach_mcast(struct uet_ses_qp *qp, const struct uet_ip *addr,
			 bool *changed)
{
	struct uet_group *group = find_group(qp->ses, addr);

	*changed = !group;
	if (find_member(group, qp))
		return 0;
	if (!group)
		group = add_group(qp->ses, addr);
	if (!group || group->num_qps == UET_MAX_MCAST_QPS)
		return ENOMEM;
	group->qps[group->num_qps++] = qp;
	qp->num_groups++;
	return 0;
}

int uet_ses_detach_mcast(struct uet_ses_qp *qp, const struct uet_ip *addr,
			 bool *changed)
{
	struct uet_group *group = find_group(qp->ses, addr);
	struct uet_ses_qp **member = find_member(group, qp);

	if (!member)
		return EINVAL;
	*member = group->qps[--group->num_qps];
	qp->num_groups--;

	*changed = !group->num_qps;
	if (*changed) {
		HASH_DEL(qp->ses->groups, group);
		free(group);
	}
	return 0;
}

void uet_multicast_receive(struct uet_ses *ses, const struct uet_request *req)
{
	const struct uet_route *route = req->packet->route;
	struct uet_group *group = find_group(ses, &route->dst);

	if (!group) {
		ses->counters->rx_no_qp++;
		return;
	}
	for (unsigned int i = 0; i < group->num_qps; i++) {
		struct uet_ses_qp *qp = group->qps[i];

		if (!qp->block_own_multicast || req->hdr.initiator != qp->num ||
		    !uet_ip_equal(&route->src, &qp->attr.route.src))
			uet_datagram_deliver(qp, req);
	}
}

void uet_multicast_destroy(struct uet_ses *ses)
{
	struct uet_group *group = ses->groups;

	HASH_CLEAR(hh, ses->groups);
	while (group) {
		struct uet_group *next = group->hh.next;

		free(group);
		group = next;
	}
}
