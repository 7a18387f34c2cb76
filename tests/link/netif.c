// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Interfaces: their attributes, their changes, and the default devices. */
#include <stdio.h>
#include <stdlib.h>

#include "netns.h"

static void reports_attributes(void **state)
{
	const struct uet_ip addrs[] = { ip("10.0.0.1"), ip("10.0.1.1"),
					ip("fd00::1"), ip("fd02::1"),
					ip("fe80::1") };
	struct uet_link *link = create("udp:near0");
	struct uet_link *capped = create("udp:near0,mtu=1500");
	struct uet_link_attr attr;

	run("ip addr add 10.0.1.1 peer 10.0.1.2 dev near0; "
	    "ip addr add fd02::1/64 dev near0 nodad preferred_lft 0; "
	    "ip ntable change name ndisc_cache dev near0 retrans 100000; "
	    "ip addr add fd03::1/64 dev near0");
	attr = query(link);
	assert_true(attr.up);
	assert_string_equal(attr.ifname, "near0");
	assert_int_equal(attr.ifindex, if_nametoindex("near0"));
	assert_memory_equal(attr.mac, "\2\0\0\0\0\1", sizeof(attr.mac));
	assert_int_equal(attr.mtu, 9000);
	assert_int_equal(attr.speed_mbps, 0);
	assert_int_equal(attr.vlan, 0);
	assert_int_equal(attr.num_addrs, ARRAY_SIZE(addrs));
	assert_memory_equal(attr.addrs, addrs, sizeof(addrs));
	assert_int_equal(query(capped).mtu, 1500);

	run("for i in $(seq 20); do echo addr add 10.1.0.$i dev near0; done | ip -batch -");
	assert_int_equal(query(link).num_addrs, UET_LINK_MAX_ADDRS);
	link->ops->destroy(link);
	capped->ops->destroy(capped);
}

/* The last event of a change may come a moment after the command ends. */
static void assert_becomes(struct uet_link *link, bool up)
{
	do
		assert_true(readable(link->ops->watch(link), 10000));
	while (query(link).up != up);
}

static void follows_changes(void **state)
{
	struct end end = open_end("udp:near0");
	struct uet_link *link = end.link;
	int fd = link->ops->watch(link), err;

	run("ip addr flush dev near0");
	assert_becomes(link, false);
	run("ip addr add 10.0.0.1/24 dev near0");
	assert_becomes(link, true);

	enter(FAR);
	run("ip link set far0 down");
	enter(NEAR);
	assert_becomes(link, false);
	assert_int_equal(query(link).num_addrs, 1);

	run("ip link del near0");
	assert_becomes(link, false);
	assert_int_equal(query(link).num_addrs, 0);
	assert_false(readable(fd, 0));

	link->ops->stop(link, false);
	capture_log();
	err = link->ops->start(link);
	assert_logged("the interface is gone");
	assert_int_equal(err, ENODEV);
	link->ops->destroy(link);
}

static void starts_on_an_interface_that_is_down(void **state)
{
	struct end end;

	run("ip link add 'we=ird.+0' type veth");
	end = open_end("udp:we=ird.+0");
	assert_false(query(end.link).up);
	close_end(end);
}

static void assert_defaults(const char *wanted)
{
	char all[512] = "";
	char **specs;
	int len = 0;

	unsetenv("UET_LINKS");
	assert_int_equal(uet_link_specs(&specs), 0);
	for (int i = 0; specs[i]; i++)
		len += sprintf(all + len, "%s%s", i ? " " : "", specs[i]);
	free(specs);
	assert_string_equal(all, wanted);
}

static void chooses_default_devices(void **state)
{
	char **specs;

	assert_defaults("udp:near0");
	run("ip link add x0 type veth peer name x1; for i in 0 1; do "
	    "ip link set x$i addrgenmode none; ip link set x$i up; done; "
	    "ip addr add 10.2.0.1/24 dev x0");
	assert_defaults("udp:near0 udp:x0");
	run("ip addr add 10.3.0.1/24 dev x1; "
	    "ip route add default dev x1 metric 20");
	assert_defaults("udp:x1 udp:near0 udp:x0");
	run("ip route add default dev x0 metric 10");
	assert_defaults("udp:x0 udp:x1 udp:near0");

	run("for i in $(seq 20); do echo \"link add y$i up type veth peer name z$i\n"
	    "link set z$i up\naddr add 10.4.0.$i dev y$i\"; done | ip -batch -");
	assert_int_equal(uet_link_specs(&specs), 0);
	assert_string_equal(specs[0], "udp:x0");
	assert_non_null(specs[UET_MAX_LINKS - 1]);
	assert_null(specs[UET_MAX_LINKS]);
	free(specs);

	run("ip link set group default down; ip link set lo up");
	assert_defaults("udp:lo");
	run("ip link set lo down");
	assert_defaults("");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		netns_test(reports_attributes),
		netns_test(follows_changes),
		netns_test(starts_on_an_interface_that_is_down),
		netns_test(chooses_default_devices),
	};

	require_namespaces();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
