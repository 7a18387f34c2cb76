# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Checks shared by the tests of the distribution's verbs programs."""
import re

from harness.reports import bandwidths, latencies

# The programs are told the device, in case the machine has others.
PINGPONG = ["-d", "uet0", "-g", "0"]
PERFTEST = ["-d", "uet0", "-F"]

# `-a` takes seconds, but a minute if the spinning programs share their cores.
PERFTEST_TIMEOUT_S = 180


def total(results, counter):
    return sum(result.counters[counter] for result in results)


def check_traffic(results, packets):
    """The run went over our links, in packets that the other end accepts."""
    assert total(results, "rx_packets") >= packets
    assert total(results, "rx_malformed") == 0


def check_pingpong(results, iterations):
    for result in results:
        assert re.search(rf"^{iterations} iters in", result.stdout, re.M)
        # A mismatch under -c leaves the exit status 0.
        assert "invalid data" not in result.stdout
    check_traffic(results, 2 * iterations)


def run_pingpong(uet, hosts, command, iterations, options=""):
    program, *flags = command.split()
    results = uet.run_pair(
        *hosts, [program, *PINGPONG, "-n", str(iterations), *flags], options)
    check_pingpong(results, iterations)
    return results


def run_perftest(uet, hosts, command, iterations, options="", sizes=None):
    """`sizes` are those that the client's table must have."""
    program, *flags = command.split()
    argv = [program, *PERFTEST, "-n", str(iterations), *flags]
    results = uet.run_pair(*hosts, argv, options, PERFTEST_TIMEOUT_S)
    rows = (bandwidths if program.endswith("_bw") else latencies)(results[1])
    if sizes:
        assert [row.size for row in rows] == sizes
    assert all(row.iterations >= iterations for row in rows), results[1]
    check_traffic(results, iterations * len(rows))
    return results
