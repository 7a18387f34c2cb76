// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A connected socket for the route that a trickle keeps using. It spares the
 * kernel a route lookup and a control message for each packet, which is a tenth
 * of a small message's latency. It is only ever a short cut: whatever it cannot
 * send goes the ordinary way.
 */
#include "link/udp.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Sends in a row on one route, which together save more than opening costs. */
#define HOT_SENDS 128

void uet_udp_express_close(struct udp_express *express)
{
	if (express->open)
		close(express->sender.fd);
	express->open = false;
}

/*
 * A connected socket would take the peer's packets to its port, so the one that
 * receives cannot have it. IPv6 is left out for its flow labels' sake.
 */
static bool is_eligible(const struct udp_link *udp,
			const struct uet_route *route)
{
	return uet_ip_is_v4(&route->dst) && !uet_ip_is_multicast(&route->dst) &&
	       uet_port_path(&udp->link.ports, route->sport);
}

static bool becomes_hot(struct udp_express *express,
			const struct uet_route *route)
{
	if (!uet_route_equal(&express->recent, route)) {
		express->recent = *route;
		express->recent_count = 0;
	}
	if (++express->recent_count < HOT_SENDS)
		return false;
	express->recent_count = 0;
	return true;
}

static bool send_burst(int fd, const struct uet_rx_burst *burst)
{
	_Alignas(struct cmsghdr) uint8_t control[UDP_CONTROL_BYTES];
	struct iovec iov = { (void *)burst->data, burst->len };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
	};

	if (burst->len <= burst->seg_len)
		return syscall(SYS_sendto, fd, burst->data, burst->len, 0, NULL,
			       0) >= 0;
	uet_udp_add_segment(&msg, burst->seg_len);
	return syscall(SYS_sendmsg, fd, &msg, 0) >= 0;
}

bool uet_udp_express_send(struct udp_link *udp, const struct udp_sender *owner,
			  const struct uet_rx_burst *burst)
{
	struct udp_express *express = &udp->express;
	const struct uet_route *route = &burst->route;

	if (!express->open || !uet_route_equal(&express->route, route)) {
		if (!becomes_hot(express, route) || !is_eligible(udp, route))
			return false;
		uet_udp_express_close(express);
		if (uet_udp_open_connected(udp, owner->fd, route,
					   &express->sender.fd))
			return false;
		uet_udp_set_marks(&express->sender, route);
		express->route = *route;
		express->open = true;
	}

	express->recent_count = 0;
	if (likely(send_burst(express->sender.fd, burst)))
		return true;
	/*
	 * Among other things, it reports the ICMP error of an earlier packet.
	 */
	uet_udp_express_close(express);
	return false;
}
