# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Reads the figures that stock programs print."""
import re
from typing import NamedTuple

from .process import Failure, Result


class Bandwidth(NamedTuple):
    """A row of an ib_*_bw table. Its "MB" are 2^20 bytes."""
    size: float
    iterations: float
    peak_mib_s: float
    mib_s: float
    million_messages_s: float


class Latency(NamedTuple):
    """A row of an ib_*_lat table: one way, but a READ or atomic in full."""
    size: float
    iterations: float
    min_us: float
    max_us: float
    median_us: float
    mean_us: float
    deviation_us: float
    p99_us: float
    p999_us: float


def _table(result: Result, columns: int) -> list[list[float]]:
    lines = [line.split() for line in result.stdout.splitlines()
             if re.fullmatch(r"[\d.\s]+", line)]
    rows = [[float(cell) for cell in cells] for cells in lines
            if len(cells) == columns]
    if not rows:
        raise Failure(f"no table of {columns} columns:\n{result}")
    return rows


def bandwidths(result: Result) -> list[Bandwidth]:
    return [Bandwidth(*row) for row in _table(result, len(Bandwidth._fields))]


def latencies(result: Result) -> list[Latency]:
    return [Latency(*row) for row in _table(result, len(Latency._fields))]


def figure(result: Result, unit: str) -> float:
    """The number that stands before `unit` in the output."""
    match = re.search(rf"(-?[\d.]+) {re.escape(unit)}", result.stdout)
    if not match:
        raise Failure(f'no figure in "{unit}":\n{result}')
    return float(match[1])
