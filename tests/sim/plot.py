#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Plots the windows and the receiver's queue in a 15-to-1 incast."""
import argparse
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

KIB = 1024


def series(program: Path, algorithm: str) -> NDArray[np.float64]:
    """One row each for the time, the queue, and every sender's window."""
    output = subprocess.run(
        [program.resolve(), "run", "incast-15", "--cc", algorithm,
         "--series", "2"],
        check=True, stdout=subprocess.PIPE, text=True).stdout
    return np.loadtxt(output.splitlines(), delimiter=",", skiprows=1).T


def plot_windows(axes: Axes, rows: NDArray[np.float64]) -> None:
    for window in rows[2:]:
        running = window > 0
        axes.plot(rows[0][running], window[running] / KIB, linewidth=0.7)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:.0f}")
    axes.set_ylabel("NSCC windows (KiB)")


def plot_queue(axes: Axes, rows: NDArray[np.float64], label: str) -> None:
    axes.plot(rows[0], rows[1] / KIB, linewidth=0.7, label=label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="uet-sim")
    parser.add_argument("image", type=Path, help="the file to write")
    args = parser.parse_args()

    figure, (windows, queue) = plt.subplots(
        2, sharex=True, figsize=(8, 5), layout="constrained")
    nscc = series(args.program, "nscc")
    plot_windows(windows, nscc)
    plot_queue(queue, nscc, "NSCC")
    plot_queue(queue, series(args.program, "rccc"), "RCCC")
    windows.set_title("15-to-1 incast at 100 Gb/s")
    queue.set(xlabel="Time (µs)", ylabel="Last-hop queue (KiB)")
    queue.set_xlim(left=0)
    queue.set_ylim(0, 215)
    queue.legend(loc="upper right", ncols=2)
    figure.savefig(args.image, dpi=100)


if __name__ == "__main__":
    main()
