# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`./build.sh demo`: the distribution's own verbs programs on udp:lo."""
import sys

from harness import LOOPBACK, Failure, Product, Result
from harness.reports import bandwidths, figure

PROMPT = "$ build/bin/uet-run --link udp:lo"


def show_pair(uet: Product, command: str) -> Result:
    print(f"\n{PROMPT} {command} &\n{PROMPT} {command} {LOOPBACK.ipv4}",
          flush=True)
    _, client = uet.run_pair(LOOPBACK, LOOPBACK, command.split())
    print(client.stdout, end="")
    return client


def demo(uet: Product) -> None:
    print(f"\n{PROMPT} ibv_devinfo -d uet0", flush=True)
    print(uet.run(LOOPBACK, ["ibv_devinfo", "-d", "uet0"]).stdout.rstrip())

    pingpong = show_pair(uet, "ibv_rc_pingpong -d uet0 -g 0 -c -n 10000")
    if "invalid data" in pingpong.stdout:
        raise Failure("the pingpong received wrong data")
    write, = bandwidths(show_pair(uet, "ib_write_bw -d uet0 -F -s 1048576 "
                                       "-n 1000"))

    print("\nBetween two processes on udp:lo, with no RDMA hardware:")
    print(f"  4 KiB SEND, checked   {figure(pingpong, 'usec/iter') / 2:8.1f}"
          " us one way")
    print(f"  1 MiB RDMA WRITE      {write.mib_s:8.0f} MiB/s")


if __name__ == "__main__":
    try:
        with Product() as product:
            demo(product)
    except Failure as failure:
        sys.exit(f"demo: {failure}")
