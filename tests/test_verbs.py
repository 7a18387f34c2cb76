# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The tests of tests/verbs where ctest cannot take them.

That is between network namespaces, for minutes, and on Soft-RoCE.
"""
import os
import re
import shlex

import pytest

from harness import BUILD, SOURCE, Process

VERBS_TESTS = str(BUILD / "tests/verbs_tests")
UET_RUN = str(BUILD / "bin/uet-run")
DIFFERENCES = SOURCE / "tests/verbs/soft-roce-differences.txt"
IPV4_GID, IPV6_GID = 0, 1
SOAK_S = 180


def run_between(hosts, patterns, timeout=120, **settings):
    """Runs the initiators on the first host, and the target on the second."""
    initiator, target = hosts
    hold = [*target.enter, "sh", "-c", "echo ready && exec sleep infinity"]
    with Process(hold) as holder:
        holder.wait_for(lambda: holder.stdout, "the target's namespace")
        settings.update(TARGET_NETNS=f"/proc/{holder.pid}/ns/net",
                        TARGET_LINK=f"udp:{target.interface}")
        env = {f"VERBS_TEST_{name}": str(value)
               for name, value in settings.items()}
        argv = [*initiator.enter, UET_RUN, "--link",
                f"udp:{initiator.interface}", VERBS_TESTS, *patterns]
        with Process(argv, {**os.environ, **env}) as tests:
            tests.wait(timeout).check()


@pytest.mark.parametrize("mtu, gid", [(1500, IPV4_GID), (9000, IPV6_GID)])
def test_every_byte_arrives_once_under_nftables_loss(network, mtu, gid):
    left, right = hosts = network(mtu=mtu)
    with left.loss(2), right.loss(2):
        run_between(hosts, ["workload/mixed_at_length", "sizes/*s/processes",
                            "atomics/three_initiators_share_a_counter"],
                    GID=gid)
        assert left.dropped() > 0 and right.dropped() > 0


@pytest.mark.parametrize("gid", [IPV4_GID, IPV6_GID])
def test_datagrams_between_hosts(network, gid):
    run_between(network(), ["datagrams/up_to_the_mtu/processes",
                            "datagrams/grh_leads_*/processes"], GID=gid)


@pytest.mark.soak
def test_two_writers_do_not_stall_for_minutes(network):
    run_between(network(), ["writers/two_never_stall_under_loss"],
                timeout=2 * SOAK_S, SECONDS=SOAK_S)


def on_soft_roce(*runs):
    """Each run is (patience in ms, patterns). Gives outcomes and output."""
    script = """
        set -e
        nic=$(kernel-bind 0000:01:00.0)
        ip link set lo up
        ip link set "$nic" up
        ip address add 10.0.0.1/24 dev "$nic"
        modprobe rdma_rxe
        rdma link add rxe0 type rxe netdev "$nic"
        # Every process would load every provider, which is slow here.
        find /etc/libibverbs.d -type f ! -name rxe.driver -delete
        export VERBS_TEST_DEVICE=rxe0 VERBS_TEST_GID=1
    """
    for patience_ms, patterns in runs:
        script += (f"VERBS_TEST_PATIENCE_MS={patience_ms} "
                   f"{shlex.join([VERBS_TESTS, *patterns])} || true\n")
    env = {**os.environ, "GUEST_NICS": "virtio", "GUEST_TIMEOUT": "400"}
    with Process([str(SOURCE / "tests/guest-run"), script], env) as guest:
        output = guest.wait(500).check().stdout
    assert len(re.findall(r"^\d+ passed", output, re.M)) == len(runs), output
    lines = re.findall(r"^(pass|skip|FAIL) (\S+)/processes", output, re.M)
    return {name: outcome for outcome, name in lines}, output


def test_soft_roce_agrees_except_where_listed():
    listed = re.findall(r"^\w+/\w+$", DIFFERENCES.read_text(), re.M)
    # Those that it fails often wait for what never comes, so they wait less.
    outcomes, output = on_soft_roce(
        (20000, ["*/processes", "!threads", *(f"!{name}" for name in listed)]),
        (500, [f"{name}/processes" for name in listed]))
    failed = {name for name in outcomes if outcomes[name] == "FAIL"}
    assert failed == set(listed), output
    assert list(outcomes.values()).count("pass") > len(listed), output
