# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Stock programs on a network that misbehaves, and against a peer that dies.

These programs check little of their data; tests/verbs checks every byte.
"""
from contextlib import ExitStack

import pytest

from stock import PERFTEST, PINGPONG, run_perftest, run_pingpong, total

# Enough packets, and bursts, that every fault is certain to strike.
WORKLOADS = {
    "pingpong": (run_pingpong, "ibv_rc_pingpong -c", 1000),
    "send": (run_perftest, "ib_send_bw", 2000),
    "write": (run_perftest, "ib_write_bw", 2000),
    "read": (run_perftest, "ib_read_bw", 2000),
}

# Link options, and the counters that show the fault and the recovery.
FAULTS = {
    "loss=2": ["injected_drops", "retransmits"],
    "dup=5": ["injected_duplicates", "rx_duplicates"],
    "reorder=10": ["injected_delays"],
    "corrupt=2": ["injected_corruptions", "rx_bad_crc", "retransmits"],
}
FAULTS[",".join(FAULTS)] = sum(FAULTS.values(), [])

RETRY_EXCEEDED = 12  # IBV_WC_RETRY_EXC_ERR


def run_workload(uet, hosts, name, options=""):
    run, command, iterations = WORKLOADS[name]
    return run(uet, hosts, command, iterations, options)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_nftables_loss(uet, network, workload):
    server, client = hosts = network(mtu=9000)
    with server.loss(2), client.loss(2):
        results = run_workload(uet, hosts, workload)
        assert server.dropped() + client.dropped() > 0
    assert total(results, "retransmits") > 0


@pytest.mark.parametrize("options", FAULTS)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_link_faults(uet, network, workload, options):
    results = run_workload(uet, network(mtu=9000), workload, options)
    for counter in FAULTS[options]:
        assert total(results, counter) > 0, counter


def test_pingpong_against_a_killed_peer(uet, network):
    server_host, client_host = network()
    argv = ["ibv_rc_pingpong", *PINGPONG]
    with ExitStack() as stack:
        # Kill it while a send is unacknowledged. A program that only waits
        # to receive is never told of a dead peer, on hardware either.
        with server_host.loss(100):
            server, client = stack.enter_context(
                uet.start_pair(server_host, client_host, argv))
            client.wait_for(server_host.dropped, "the first send")
            server.kill()
        result = client.wait()
    assert result.status == 1
    assert f"retry counter exceeded ({RETRY_EXCEEDED})" in result.stderr


def test_writer_whose_peer_is_killed_in_mid_transfer(uet, network):
    server_host, client_host = network()
    argv = ["ib_write_bw", *PERFTEST, "--duration", "50"]

    def transferring():
        return server_host.link_state()["stats64"]["rx"]["bytes"] > 10 << 20

    with uet.start_pair(server_host, client_host, argv) as (server, client):
        client.wait_for(transferring, "10 MiB to arrive")
        server.kill()
        result = client.wait()
    assert result.status != 0
    assert f"Failed status {RETRY_EXCEEDED}:" in result.stderr

    run_perftest(uet, [server_host, client_host], "ib_write_bw", 100)
