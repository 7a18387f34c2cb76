// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "netns.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_SKIP 77

static int namespaces[2];

static void set_capable(bool capable)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3,
	};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	assert_int_equal(syscall(SYS_capget, &header, data), 0);
	for (size_t i = 0; i < ARRAY_SIZE(data); i++)
		data[i].effective = capable ? data[i].permitted : 0;
	assert_int_equal(syscall(SYS_capset, &header, data), 0);
}

static bool become_root(void)
{
	unsigned int uid = geteuid();
	bool mapped;
	int fd;

	if (unshare(CLONE_NEWUSER))
		return false;
	fd = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	mapped = dprintf(fd, "0 %u 1", uid) > 0;
	close(fd);
	return mapped;
}

void require_namespaces(void)
{
	if (unshare(CLONE_NEWNET) &&
	    (!become_root() || unshare(CLONE_NEWNET))) {
		perror("skipped: cannot make a network namespace");
		exit(EXIT_SKIP);
	}
}

void enter(enum side side)
{
	set_capable(true);
	assert_int_equal(setns(namespaces[side], CLONE_NEWNET), 0);
	set_capable(false);
}

void run(const char *format, ...)
{
	char command[2048];
	char *argv[] = { "sh", "-ec", command, NULL };
	char *env[] = { "PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL };
	va_list args;
	int status;
	pid_t pid;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	assert_int_equal(posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, env),
			 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	if (status)
		fail_msg("failed: %s", command);
}

/* Fixed neighbours, so that no packet waits for ARP or NDP. */
static void configure(enum side side, const char *name)
{
	int self = (int)side + 1, peer = 2 - (int)side;

	enter(side);
	run("dev=%s self=%d peer=%d; ip -batch - <<EOF\n"
	    "link set lo up\n"
	    "link set $dev address 02:00:00:00:00:0$self mtu 9000 addrgenmode none\n"
	    "link set $dev up\n"
	    "addr add fe80::$self/64 dev $dev nodad\n"
	    "addr add fd00::$self/64 dev $dev nodad\n"
	    "addr add 10.0.0.$self/24 dev $dev\n"
	    "neigh add 10.0.0.$peer lladdr 02:00:00:00:00:0$peer dev $dev\n"
	    "neigh add fd00::$peer lladdr 02:00:00:00:00:0$peer dev $dev\n"
	    "EOF",
	    name, self, peer);
}

/* The kernel starts a queue and adds IPv6's routes a moment after carrier. */
static void await_ready(enum side side, const char *name)
{
	enter(side);
	run("for i in $(seq 1000); do "
	    "ip link show %s | grep -q 'state UP' && "
	    "[ $(ip -6 route show table local dev %s | wc -l) = 3 ] && exit; "
	    "sleep 0.01; done; exit 1",
	    name, name);
}

int setup_namespaces(void **state)
{
	set_capable(true);
	for (int side = FAR; side >= NEAR; side--) {
		assert_int_equal(unshare(CLONE_NEWNET), 0);
		namespaces[side] = open("/proc/self/ns/net", O_RDONLY);
	}
	run("ip link add near0 type veth peer name far0 netns /proc/self/fd/%d",
	    namespaces[FAR]);
	configure(FAR, "far0");
	configure(NEAR, "near0");
	await_ready(FAR, "far0");
	await_ready(NEAR, "near0");
	return 0;
}

int teardown_namespaces(void **state)
{
	close(namespaces[NEAR]);
	close(namespaces[FAR]);
	return 0;
}

struct end open_far(const char *text)
{
	struct end end;

	enter(FAR);
	end = open_end(text);
	enter(NEAR);
	return end;
}

int socket_on(uint16_t port)
{
	for (int fd = 0; fd < 1024; fd++) {
		struct sockaddr_in6 addr = { 0 };
		socklen_t len = sizeof(addr);

		if (!getsockname(fd, (struct sockaddr *)&addr, &len) &&
		    (addr.sin6_family == AF_INET6 ||
		     addr.sin6_family == AF_INET) &&
		    ntohs(addr.sin6_port) == port)
			return fd;
	}
	fail_msg("no socket on port %u", port);
	return -1;
}
