// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A private network, for tests that change it or that send to a group. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "test.h"

static bool isolated;

static bool write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;

	close(fd);
	return written;
}

static bool enter_as_user(void)
{
	char map[32];

	snprintf(map, sizeof(map), "0 %u 1", geteuid());
	return !unshare(CLONE_NEWUSER | CLONE_NEWNET) &&
	       write_text("/proc/self/uid_map", map);
}

void run_ip(const char *commands)
{
	char *argv[] = { "sh", "-c", "echo \"$0\" | ip -batch -",
			 (char *)commands, NULL };
	char *envp[] = { "PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL };
	int status;
	pid_t pid;

	CHECK(isolated);
	CHECK_OK(posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, envp));
	CHECK_EQ(waitpid(pid, &status, 0), pid);
	CHECK_OK(status);
}

void isolate(void)
{
	isolated = !unshare(CLONE_NEWNET) || enter_as_user();
	skip_unless(isolated, "root, or user namespaces");
	run_ip("link add " ISOLATED_IF " type veth peer name far\n"
	       "link set " ISOLATED_IF " addrgenmode none\n"
	       "address add 10.78.0.1/24 dev " ISOLATED_IF "\n"
	       "address add 10.78.0.2/24 dev " ISOLATED_IF "\n"
	       "address add fd78::1/64 dev " ISOLATED_IF " nodad\n"
	       "address add fd78::2/64 dev " ISOLATED_IF " nodad\n"
	       "link set lo up\n"
	       "link set far up\n"
	       "link set " ISOLATED_IF " up");
}

union ibv_gid gid_of(const char *address)
{
	union ibv_gid gid;

	CHECK_EQ(inet_pton(AF_INET6, address, &gid), 1);
	return gid;
}

int find_gid(struct side *s, const char *address)
{
	union ibv_gid gid = gid_of(address);
	struct ibv_gid_entry entry;

	for (int i = 0; i < s->port.gid_tbl_len; i++)
		if (!ibv_query_gid_ex(s->context, PORT, i, &entry, 0) &&
		    entry.gid_type == IBV_GID_TYPE_ROCE_V2 &&
		    !memcmp(entry.gid.raw, gid.raw, sizeof(gid.raw)))
			return i;
	return -1;
}

void use_address(struct side *s, const char *address)
{
	WAIT_UNTIL(!ibv_query_port(s->context, PORT, &s->port) &&
		   s->port.state == IBV_PORT_ACTIVE &&
		   find_gid(s, address) >= 0);
	s->attr.ah_attr.grh.sgid_index = find_gid(s, address);
}
