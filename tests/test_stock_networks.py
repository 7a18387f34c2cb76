# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Stock programs across address families, MTUs and port plans."""
import re
from contextlib import ExitStack
from dataclasses import replace

import pytest

from harness import LOOPBACK, finish
from stock import PINGPONG, check_pingpong, run_perftest, run_pingpong

UET_PORT = 4793


def fragments_made(host):
    listing = host.admin("nstat", "--ignore", "--noupdate", "--zeros",
                         "IpFragCreates", "Ip6FragCreates")
    ipv4, ipv6 = re.findall(r"FragCreates\s+(\d+)", listing)
    return int(ipv4) + int(ipv6)


@pytest.mark.parametrize("mtu, path_mtu", [(1500, 1024), (9000, 4096)])
@pytest.mark.parametrize("gid, other_family", [(0, "ipv6"), (1, "ipv4")],
                         ids=["ipv4", "ipv6"])
def test_family_and_mtu(uet, network, gid, other_family, mtu, path_mtu):
    server, client = hosts = network(mtu=mtu)
    with server.loss(100, f"meta nfproto {other_family}"):
        run_pingpong(uet, hosts, f"ibv_rc_pingpong -c -g {gid} -s 20000 "
                                 f"-m {path_mtu}", 100)
        for verb in "write", "read":
            results = run_perftest(uet, hosts, f"ib_{verb}_bw -x {gid}", 50)
            assert re.search(rf"Mtu\s+: {path_mtu}\[B\]", results[1].stdout)
        assert server.dropped() == 0
    assert fragments_made(server) == fragments_made(client) == 0


def test_ipv6_on_loopback(uet, network):
    host, _ = network()
    inside = replace(LOOPBACK, enter=host.enter)
    for result in run_pingpong(uet, [inside, inside],
                               "ibv_rc_pingpong -c -g 1", 100):
        assert result.stdout.count(f"GID {LOOPBACK.ipv6}\n") == 2


def test_two_processes_on_a_hosts_own_address(uet, network):
    host, _ = network()
    run_pingpong(uet, [host, host], "ibv_rc_pingpong -c", 100)


def test_many_processes_on_one_address(uet, hosts):
    argv = ["ibv_rc_pingpong", *PINGPONG, "-c", "-e", "-n", "500"]
    with ExitStack() as stack:
        # Every server holds its ports before the first client starts.
        servers = [stack.enter_context(uet.start_server(hosts[0], argv))
                   for _ in range(16)]
        clients = [stack.enter_context(uet.start(hosts[1], client_argv))
                   for _, client_argv in servers]
        results = finish([server for server, _ in servers] + clients)
    for pair in zip(results[:16], results[16:]):
        check_pingpong(pair, 500)


def test_standard_ports_use_4793_both_ways(uet, network):
    server, client = hosts = network()
    elsewhere = f"udp dport != {UET_PORT}"
    with server.loss(100, elsewhere), client.loss(100, elsewhere):
        run_pingpong(uet, hosts, "ibv_rc_pingpong -c", 100, "ports=standard")
        run_perftest(uet, hosts, "ib_read_bw", 100, "ports=standard")
        assert server.dropped() == client.dropped() == 0


def test_standard_ports_refuse_a_second_process(uet, network):
    host, _ = network()
    argv = ["ibv_rc_pingpong", *PINGPONG]
    with uet.start_server(host, argv, "ports=standard"), \
            uet.start(host, argv, "ports=standard") as second:
        result = second.wait()
    assert result.status == 1
    assert re.search(rf"^uet: .*{UET_PORT}", result.stderr, re.M), result
