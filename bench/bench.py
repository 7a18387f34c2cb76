# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measures us, bare UDP, UCX and libfabric between two network namespaces.

Each round runs every probe once, so that a slow spell of the machine hits them
all. A missed target is reported; only a failed probe fails the run.
"""
import argparse
import json
import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from harness import BUILD, Failure, NamespacesUnavailable, Network, Product
from probes import MIB_S, PROBES, US, Figures, Rig
from targets import TARGETS

MTU = 9000
FLOORS = {US: "udp_lat", MIB_S: "udp_bw"}

Samples = dict[str, dict[str, list[float]]]  # by probe, then by kind
Medians = Mapping[str, Figures]


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.2f}"


def measure(rig: Rig, names: Sequence[str],
            rounds: int) -> tuple[Samples, list[str]]:
    """The samples, and the probes that failed; those are not tried again."""
    samples: Samples = {name: {} for name in names}
    for round_number in range(1, rounds + 1):
        for name in list(samples):
            print(f"[round {round_number}/{rounds}] {name:14}", end=" ",
                  flush=True)
            try:
                figures = PROBES[name].run(rig)
            except Failure as failure:
                print(f"FAILED: {failure}")
                del samples[name]
                continue
            print("; ".join(f"{number(value)} {kind}"
                            for kind, value in figures.items()))
            for kind, value in figures.items():
                samples[name].setdefault(kind, []).append(value)
    return samples, [name for name in names if name not in samples]


def figure_lines(samples: Samples, medians: Medians) -> Iterator[str]:
    for kind in dict.fromkeys(kind for row in samples.values()
                              for kind in row):
        floor = medians.get(FLOORS.get(kind, ""), {}).get(kind)
        heading = "us, one way" if kind == US else kind
        yield (f"\n{heading:56}{'median':>8}{'min':>8}{'max':>8}"
               + ("  / bare UDP" if floor else ""))
        for name, row in samples.items():
            if kind not in row:
                continue
            median = medians[name][kind]
            cells = median, min(row[kind]), max(row[kind])
            yield (f"  {name:15}{PROBES[name].title:39}"
                   + "".join(f"{number(cell):>8}" for cell in cells)
                   + (f"{median / floor:12.2f}" if floor else ""))


def judge(medians: Medians) -> list[dict[str, object]]:
    """Prints each target whose probes ran, and returns them for the JSON."""
    verdicts = []
    for group, targets in TARGETS.items():
        measured = [(target, value) for target in targets
                    if (value := target.value(medians)) is not None]
        if measured:
            print(f"\n{group}")
        for target, value in measured:
            met = target.met(value)
            print(f"  {target.title:54}{number(value):>8}  {target.relation:2}"
                  f" {target.bound:<6g}{'met' if met else 'MISSED'}")
            verdicts.append({"group": group, **asdict(target), "value": value,
                             "met": met})
    return verdicts


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)",
                      Path("/proc/cpuinfo").read_text())
    rmem_max = Path("/proc/sys/net/core/rmem_max").read_text().strip()
    return (f"{len(os.sched_getaffinity(0))} cores of "
            f"{model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, rmem_max {rmem_max}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./build.sh bench", description=__doc__,
        epilog="probes: " + " ".join(PROBES))
    parser.add_argument("--only", nargs="+", choices=PROBES, metavar="NAME",
                        default=list(PROBES), help="run just these probes")
    parser.add_argument("--rounds", type=int, default=5, metavar="N",
                        help="default: %(default)s")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json",
                        metavar="FILE", help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not arguments.json.parent.is_dir():
        parser.error(f"--json: {arguments.json.parent} is not a directory")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with Product() as uet, Network(mtu=MTU) as hosts:
        samples, failed = measure(Rig(uet, *hosts), arguments.only,
                                  arguments.rounds)
    medians = {name: {kind: statistics.median(values)
                      for kind, values in row.items()}
               for name, row in samples.items()}

    machine = describe_machine()
    print(f"\nTwo namespaces on a veth, MTU {MTU}; rounds: {arguments.rounds}",
          machine, *figure_lines(samples, medians), sep="\n")
    verdicts = judge(medians)
    arguments.json.write_text(json.dumps({
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "machine": machine, "mtu": MTU, "rounds": arguments.rounds,
        "samples": samples, "medians": medians, "targets": verdicts,
        "failed": failed,
    }, indent=2) + "\n")
    print(f"\nWrote {arguments.json}")
    if failed:
        raise Failure("these probes failed: " + " ".join(failed))


if __name__ == "__main__":
    try:
        main()
    except (Failure, NamespacesUnavailable) as error:
        sys.exit(f"bench: {error}")
