// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * XRC domains. A QP's packets reach only the process that made it, so a domain
 * is shared among that process's contexts and no further.
 */
#include "verbs/xrcd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Under the objects' lock. */
static struct list domains = { &domains, &domains };

static struct uet_xrc_domain *find_domain(struct uet_engine *engine,
					  const struct stat *file)
{
	struct uet_xrc_domain *domain;

	list_for_each(&domains, domain, node)
		if (domain->engine == engine && domain->fd >= 0 &&
		    domain->dev == file->st_dev && domain->ino == file->st_ino)
			return domain;
	return NULL;
}

static struct uet_xrc_domain *make_domain(struct uet_engine *engine, int fd,
					  const struct stat *file)
{
	struct uet_xrc_domain *domain = calloc(1, sizeof(*domain));

	if (!domain)
		return NULL;
	domain->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd >= 0 && domain->fd < 0) {
		free(domain);
		return NULL;
	}
	domain->engine = engine;
	domain->dev = file->st_dev;
	domain->ino = file->st_ino;
	list_init(&domain->qps);
	list_add_tail(&domains, &domain->node);
	return domain;
}

static struct uet_xrc_domain *get_domain(struct uet_engine *engine, int fd,
					 int oflags)
{
	struct uet_xrc_domain *domain = NULL;
	struct stat file = { 0 };

	if (fd != -1 && fstat(fd, &file))
		return NULL;

	uet_objects_lock();
	if (fd != -1)
		domain = find_domain(engine, &file);
	if (domain && (oflags & O_EXCL))
		domain = fail_with(EEXIST);
	else if (!domain && (oflags & O_CREAT))
		domain = make_domain(engine, fd, &file);
	else if (!domain)
		errno = fd == -1 ? EINVAL : ENOENT;
	if (domain)
		domain->openings++;
	uet_objects_unlock();
	return domain;
}

static void put_domain(struct uet_xrc_domain *domain)
{
	bool last;

	uet_objects_lock();
	last = !--domain->openings;
	if (last)
		list_del(&domain->node);
	uet_objects_unlock();

	if (!last)
		return;
	if (domain->fd >= 0)
		close(domain->fd);
	free(domain);
}

struct ibv_xrcd *uet_open_xrcd(struct ibv_context *context,
			       struct ibv_xrcd_init_attr *attr)
{
	struct uet_xrcd *xrcd;
	int err;

	if (attr->comp_mask !=
	    (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
		return fail_with(EINVAL);
	xrcd = calloc(1, sizeof(*xrcd));
	if (!xrcd)
		return NULL;

	xrcd->ibv.context = context;
	xrcd->domain = get_domain(engine_of(context), attr->fd, attr->oflags);
	if (!xrcd->domain) {
		err = errno;
		goto err_free;
	}
	err = uet_object_add(context, &xrcd->object, UET_OBJECT_XRCD);
	if (err)
		goto err_domain;
	return &xrcd->ibv;

err_domain:
	put_domain(xrcd->domain);
err_free:
	free(xrcd);
	return fail_with(err);
}

int uet_close_xrcd(struct ibv_xrcd *ibv)
{
	struct uet_xrcd *xrcd = to_uet_xrcd(ibv);

	if (uet_object_is_used(&xrcd->object))
		return set_errno(EBUSY);
	put_domain(xrcd->domain);
	uet_object_remove(ibv->context, &xrcd->object);
	free(xrcd);
	return 0;
}
