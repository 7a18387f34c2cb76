// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "support.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/bytes.h"

#define PATIENCE_NS (10 * NSEC_PER_SEC)
#define MAX_BURSTS 16

struct inbox inbox;

static int log_fd, stderr_fd;

void capture_log(void)
{
	log_fd = memfd_create("log", MFD_CLOEXEC);
	stderr_fd = dup(STDERR_FILENO);
	assert_int_equal(dup2(log_fd, STDERR_FILENO), STDERR_FILENO);
}

void assert_logged(const char *text)
{
	char line[4096] = "";
	ssize_t len = pread(log_fd, line, sizeof(line) - 1, 0);

	dup2(stderr_fd, STDERR_FILENO);
	close(stderr_fd);
	close(log_fd);
	if (!strstr(line, text) || !strstr(line, "; "))
		fail_msg("wanted \"%s\" and a fix in: %s", text, line);
	assert_ptr_equal(strchr(line, '\n'), line + len - 1);
}

struct uet_ip ip(const char *text)
{
	struct uet_ip addr;

	if (inet_pton(AF_INET, text, &addr) == 1)
		return uet_ip_from_v4(&addr);
	assert_int_equal(inet_pton(AF_INET6, text, &addr), 1);
	return addr;
}

int try_create(const char *text, struct uet_link **link)
{
	struct uet_spec spec;
	int err = uet_spec_parse(&spec, text);

	if (!err)
		err = uet_link_create(&spec, link);
	if (err)
		return err;
	err = uet_spec_finish(&spec);
	if (err)
		(*link)->ops->destroy(*link);
	return err;
}

struct uet_link *create(const char *text)
{
	struct uet_link *link = NULL;

	assert_int_equal(try_create(text, &link), 0);
	return link;
}

struct end start_end(struct uet_link *link)
{
	struct end end = { .link = link };

	assert_int_equal(link->ops->start(link), 0);
	assert_int_equal(link->ops->claim_pid(link, &end.pid), 0);
	return end;
}

struct end open_end(const char *text)
{
	return start_end(create(text));
}

void close_end(struct end end)
{
	end.link->ops->stop(end.link, false);
	end.link->ops->destroy(end.link);
}

struct uet_link_attr query(struct uet_link *link)
{
	struct uet_link_attr attr;

	assert_int_equal(link->ops->query(link, &attr), 0);
	return attr;
}

struct uet_route route_to(struct end from, const char *src, struct end to,
			  const char *dst)
{
	struct uet_route route = {
		.src = ip(src),
		.dst = ip(dst),
		.sport = uet_source_port(&from.link->ports, from.pid, 0),
		.dport = uet_dest_port(&to.link->ports, to.pid),
		.hop_limit = UET_DEFAULT_HOP_LIMIT,
	};

	if (uet_ip_is_multicast(&route.dst))
		route.dport = UET_UDP_PORT;
	return route;
}

static void fill(uint8_t *data, uint32_t number, uint32_t len)
{
	put_be32(data, number);
	for (uint32_t i = sizeof(number); i < len; i++)
		data[i] = (uint8_t)(number + i);
}

bool try_put(struct end from, const struct uet_route *route, uint32_t number,
	     uint32_t len)
{
	uint8_t *room = from.link->ops->tx_reserve(from.link, route, NULL, len);

	if (!room)
		return false;
	fill(room, number, len);
	from.link->ops->tx_commit(from.link);
	return true;
}

void put(struct end from, const struct uet_route *route, uint32_t number,
	 uint32_t len)
{
	assert_true(try_put(from, route, number, len));
}

void flush(struct end end)
{
	end.link->ops->tx_flush(end.link, uet_clock_ns());
}

void unpack(const struct uet_rx_burst *burst)
{
	for (uint32_t at = 0; at < burst->len; at += burst->seg_len) {
		uint8_t wanted[UET_LINK_MAX_PACKET];
		struct packet packet = {
			.route = burst->route,
			.number = get_be32(burst->data + at),
			.len = min_u32(burst->seg_len, burst->len - at),
		};

		assert_in_range(packet.len, 1, sizeof(wanted));
		assert_in_range(inbox.count, 0, MAX_PACKETS - 1);
		fill(wanted, packet.number, packet.len);
		packet.intact = !memcmp(wanted, burst->data + at, packet.len);
		inbox.packets[inbox.count++] = packet;
	}
}

unsigned int poll_end(struct end end, unsigned int max)
{
	struct uet_rx_burst bursts[MAX_BURSTS];
	unsigned int n = end.link->ops->receive(
		end.link, uet_clock_ns(), bursts, min_u32(max, MAX_BURSTS));

	assert_in_range(n, 0, max);
	for (unsigned int i = 0; i < n; i++)
		unpack(&bursts[i]);
	return n;
}

void collect(struct end end, unsigned int count)
{
	uint64_t give_up_ns = uet_clock_ns() + PATIENCE_NS;

	inbox.count = 0;
	while (poll_end(end, MAX_BURSTS) || inbox.count < count) {
		if (uet_clock_ns() > give_up_ns)
			break;
		if (inbox.count < count && end.link->ops->deadline(end.link))
			readable(end.link->rx_fd, 1);
	}
	assert_int_equal(inbox.count, count);
}

void expect(struct end end, uint32_t first, unsigned int count)
{
	collect(end, count);
	for (unsigned int i = 0; i < count; i++) {
		assert_int_equal(inbox.packets[i].number, first + i);
		assert_true(inbox.packets[i].intact);
	}
}

void assert_delivers(struct end from, struct end to, struct uet_route route)
{
	put(from, &route, 7, 100);
	flush(from);
	expect(to, 7, 1);
	assert_int_equal(inbox.packets[0].len, 100);
	/* A priority is not in the IP header. */
	route.priority = inbox.packets[0].route.priority;
	assert_memory_equal(&inbox.packets[0].route, &route, sizeof(route));
}

bool readable(int fd, int timeout_ms)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };

	return poll(&pfd, 1, timeout_ms) == 1;
}
