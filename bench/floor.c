// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The floor under any socket transport: bare UDP, busy-polled, with no
 * reliability, checksum of its own or placement. Start the server first.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/median.h"
#include "util/clock.h"

#define USAGE "usage: floor lat|bw server|client LOCAL_IPV4 PEER_IPV4 PORT"

#define PING_BYTES 64 /* a small message and its headers */
#define ROUND_TRIPS 50000
#define SEGMENT_BYTES 4096
#define BURST_BYTES (15 * SEGMENT_BYTES) /* the most under UDP's 64 KiB */
#define RECEIVE_BUFFER_BYTES (32 << 20)	 /* the kernel caps it at rmem_max */
#define STREAM_NS NSEC_PER_SEC
#define STREAM_END_NS (200 * NSEC_PER_MSEC) /* of silence */
#define PEER_TIMEOUT_NS (10 * NSEC_PER_SEC)

static char buffer[1 << 16];

static void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		err(1, "setsockopt");
}

static struct sockaddr_in endpoint(const char *address, uint16_t port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET,
				   .sin_port = htons(port) };

	if (inet_pton(AF_INET, address, &sin.sin_addr) != 1)
		errx(2, "%s is not an IPv4 address", address);
	return sin;
}

static int open_socket(struct sockaddr_in local, struct sockaddr_in peer)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0)
		err(1, "socket");
	set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES);
	if (bind(fd, (struct sockaddr *)&local, sizeof(local)))
		err(1, "bind");
	if (connect(fd, (struct sockaddr *)&peer, sizeof(peer)))
		err(1, "connect");
	return fd;
}

static void transmit(int fd, size_t len)
{
	if (send(fd, buffer, len, 0) < 0)
		err(1, "send");
}

/* Returns the length of what came, or 0 if nothing did in time. */
static size_t receive(int fd, uint64_t timeout_ns)
{
	uint64_t deadline_ns = uet_clock_ns() + timeout_ns;

	do {
		ssize_t len = recv(fd, buffer, sizeof(buffer), MSG_DONTWAIT);

		if (len >= 0)
			return len;
	} while (uet_clock_ns() < deadline_ns);
	return 0;
}

static void await_peer(int fd)
{
	if (!receive(fd, PEER_TIMEOUT_NS))
		errx(1, "nothing came from the peer");
}

static void latency_server(int fd)
{
	for (int i = 0; i < ROUND_TRIPS; i++) {
		await_peer(fd);
		transmit(fd, PING_BYTES);
	}
}

static void latency_client(int fd)
{
	static uint64_t round_trip_ns[ROUND_TRIPS];

	for (int i = 0; i < ROUND_TRIPS; i++) {
		uint64_t start_ns = uet_clock_ns();

		transmit(fd, PING_BYTES);
		await_peer(fd);
		round_trip_ns[i] = uet_clock_ns() - start_ns;
	}
	printf("%.2f us one way\n",
	       (double)median(round_trip_ns, ROUND_TRIPS) / 2 / NSEC_PER_USEC);
}

/* The receiver measures, since the sender cannot see what is dropped. */
static void bandwidth_server(int fd)
{
	uint64_t bytes = 0, start_ns, end_ns = 0;
	size_t len;

	set_option(fd, SOL_UDP, UDP_GRO, 1);
	await_peer(fd);
	start_ns = uet_clock_ns();
	while ((len = receive(fd, STREAM_END_NS))) {
		bytes += len;
		end_ns = uet_clock_ns();
	}
	if (!bytes)
		errx(1, "the stream stopped after its first datagram");
	printf("%.0f MiB/s\n", (double)bytes / (1 << 20) * NSEC_PER_SEC /
				       (double)(end_ns - start_ns));
}

static void bandwidth_client(int fd)
{
	uint64_t end_ns = uet_clock_ns() + STREAM_NS;

	set_option(fd, SOL_UDP, UDP_SEGMENT, SEGMENT_BYTES);
	while (uet_clock_ns() < end_ns)
		transmit(fd, BURST_BYTES);
}

static const struct role {
	const char *test;
	const char *side;
	void (*run)(int fd);
} roles[] = {
	{ "lat", "server", latency_server },
	{ "lat", "client", latency_client },
	{ "bw", "server", bandwidth_server },
	{ "bw", "client", bandwidth_client },
};

static const struct role *find_role(const char *test, const char *side)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!strcmp(test, roles[i].test) &&
		    !strcmp(side, roles[i].side))
			return &roles[i];
	return NULL;
}

int main(int argc, char **argv)
{
	const struct role *role;
	long port;
	char *end;

	role = argc == 6 ? find_role(argv[1], argv[2]) : NULL;
	if (!role)
		errx(2, USAGE);
	port = strtol(argv[5], &end, 10);
	if (*end || port < 1 || port > UINT16_MAX)
		errx(2, "%s is not a port from 1 to 65535", argv[5]);

	role->run(
		open_socket(endpoint(argv[3], port), endpoint(argv[4], port)));
	return 0;
}
