# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The harness reports failures, and leaves no process or namespace behind."""
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import SOURCE, Failure, Process, Result, finish, wait_until

OWNER = """
import time
from harness import Network
with Network(hosts=3) as hosts, hosts[0].start(["sleep", "60"]) as sleeper:
    sleeper.wait_for(
        lambda: open(f"/proc/{sleeper.pid}/comm").read() == "sleep\\n", "exec")
    print("ready", flush=True)
    time.sleep(60)
"""


def alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def children(parent):
    script = f"grep -ls '^PPid:.{parent}$' /proc/[0-9]*/status"
    with Process(["sh", "-c", script]) as grep:
        return [path.split("/")[2] for path in grep.wait().stdout.split()]


def test_counters_are_summed_over_devices():
    result = Result([], 0, "", "uet: uet0: counters: tx_packets=3\n"
                               "uet: uet0: opened with retransmits=9\n"
                               "uet: uet1: counters: tx_packets=4 acks=1\n")
    assert result.counters == {"tx_packets": 7, "acks": 1}
    assert result.counters["retransmits"] == 0


def test_a_time_limit_kills_the_programs_children_too():
    with Process(["sh", "-c", "sleep 60 & echo $!; wait"]) as shell:
        shell.wait_for(lambda: shell.stdout, "the child")
        with pytest.raises(Failure, match="waited"):
            shell.wait(timeout=0)
        wait_until(lambda: not alive(int(shell.stdout)), "the child", 10)


def test_one_failure_ends_the_other_programs():
    with Process(["sleep", "60"]) as server, \
            Process(["sh", "-c", "echo why >&2; exit 3"]) as client:
        with pytest.raises(Failure, match=r"why\n\[exit status 3\]"):
            finish([server, client])
        assert server.kill().status == -signal.SIGKILL


def test_sigkill_leaves_nothing_behind(network):
    network()  # for its skip
    with Process([sys.executable, "-c", OWNER],
                 {"PYTHONPATH": str(SOURCE / "tests")}) as owner:
        owner.wait_for(lambda: owner.stdout, "the network")
        pids = children(owner.pid)
        assert len(pids) == 5  # three hosts, their switch, and sleep
        os.kill(owner.pid, signal.SIGKILL)
        wait_until(lambda: not any(map(alive, pids)), "them to die", 10)
