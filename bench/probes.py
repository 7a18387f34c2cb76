# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The measurements: each runs programs once and gives its figures."""
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness import BUILD, Failure, Host, Product, Result, finish, free_port
from harness.reports import bandwidths, figure, latencies

MIB = 1 << 20
LOSS_PERCENT = 1

# The kinds of figure, which are also their units.
US = "us"
P99_US = "us, 99th percentile"
MIB_S = "MiB/s"
MESSAGES_S = "M messages/s"
RESENT = "resent per packet lost"
POLL_NS = "ns an empty poll"
QP_BYTES = "bytes a QP beyond rings"

Figures = dict[str, float]


@dataclass(frozen=True)
class Rig:
    uet: Product
    server: Host
    client: Host

    def perftest(self, command: str, options: str = "") -> list[Result]:
        argv = [*command.split(), "-d", "uet0", "-F"]
        return self.uet.run_pair(self.server, self.client, argv, options)

    def without_uet(self, server_argv: Sequence[str],
                    client_argv: Sequence[str], port: int,
                    protocol: str = "tcp",
                    env: Mapping[str, str] | None = None) -> list[Result]:
        with self.server.start(server_argv, env) as server:
            server.wait_for_port(port, protocol)
            with self.client.start(client_argv, env) as client:
                return finish([server, client])


def our_latency(program: str, rig: Rig) -> Figures:
    _, client = rig.perftest(f"{program} -s 8 -n 20000")
    row, = latencies(client)
    ways = 2 if program == "ib_read_lat" else 1
    return {US: row.median_us / ways, P99_US: row.p99_us / ways}


def stream(program: str, size: int = MIB) -> str:
    return f"{program} -s {size} --duration 2 --margin 0"


def our_bandwidth(program: str, rig: Rig) -> Figures:
    _, client = rig.perftest(stream(program))
    return {MIB_S: bandwidths(client)[0].mib_s}


def our_message_rate(rig: Rig) -> Figures:
    _, client = rig.perftest(stream("ib_write_bw", 8))
    return {MESSAGES_S: bandwidths(client)[0].million_messages_s}


def lossy_write(rig: Rig, options: str = "") -> Figures:
    server, client = rig.perftest(stream("ib_write_bw"), options)
    # Not the count of nftables, to which a whole GSO burst is one packet.
    lost = client.counters["tx_packets"] - server.counters["rx_packets"]
    if lost <= 0:
        raise Failure(f"no packet was lost:\n{server}\n{client}")
    return {MIB_S: bandwidths(client)[0].mib_s,
            RESENT: client.counters["retransmits"] / lost}


def write_through_nftables(rig: Rig) -> Figures:
    with rig.server.loss(LOSS_PERCENT), rig.client.loss(LOSS_PERCENT):
        return lossy_write(rig)


def idle_qps(count: int, rig: Rig) -> Figures:
    program = rig.uet.stage(BUILD / "bench/idle-qps")
    result = rig.uet.run(rig.server, [program, str(count)])
    return {POLL_NS: figure(result, "ns a poll"),
            QP_BYTES: figure(result, "bytes a QP")}


def bare_udp(test: str, rig: Rig) -> Figures:
    floor, port = rig.uet.stage(BUILD / "bench/floor"), free_port()
    here, there = rig.server.ipv4, rig.client.ipv4
    server, client = rig.without_uet(
        [floor, test, "server", here, there, str(port)],
        [floor, test, "client", there, here, str(port)], port, "udp")
    if test == "lat":
        return {US: figure(client, "us")}
    return {MIB_S: figure(server, "MiB/s")}


def ucx(test: str, size: int, iterations: int, kind: str,
        rig: Rig) -> Figures:
    port = free_port()
    argv = ["ucx_perftest", "-p", str(port)]
    _, client = rig.without_uet(
        argv, [*argv, rig.server.ipv4, "-f", "-v", "-t", test, "-s", str(size),
               "-n", str(iterations), "-w", str(iterations // 10)],
        port, env={"UCX_TLS": "tcp", "UCX_NET_DEVICES": rig.server.interface})
    _, median_us, _, _, _, mib_s, _, messages_s = map(
        float, client.stdout.splitlines()[-1].split(","))
    figures = {US: median_us, MIB_S: mib_s, MESSAGES_S: messages_s / 1e6}
    return {kind: figures[kind]}


def libfabric(provider: str, endpoint: str, size: int, iterations: int,
              rig: Rig) -> Figures:
    """fi_pingpong gives only a mean, and has one message in flight."""
    port = free_port()
    argv = ["fi_pingpong", "-p", provider, "-e", endpoint, "-S", str(size),
            "-I", str(iterations), "-d", rig.server.interface]
    _, client = rig.without_uet(
        [*argv, "-B", str(port)], [*argv, "-P", str(port), rig.server.ipv4],
        port)
    one_way_us = float(client.stdout.split()[-2])
    return {MIB_S: 1e6 / one_way_us} if size == MIB else {US: one_way_us}


@dataclass(frozen=True)
class Probe:
    title: str
    run: Callable[[Rig], Figures]


# In running order: those that are compared run close together.
PROBES = {
    "udp_lat": Probe("bare UDP, 64 B", partial(bare_udp, "lat")),
    "send_lat": Probe("ib_send_lat, 8 B", partial(our_latency, "ib_send_lat")),
    "write_lat": Probe("ib_write_lat, 8 B",
                       partial(our_latency, "ib_write_lat")),
    "read_lat": Probe("ib_read_lat, 8 B, half the round trip",
                      partial(our_latency, "ib_read_lat")),
    "ucx_tag_lat": Probe("UCX over TCP, tag_lat, 8 B",
                         partial(ucx, "tag_lat", 8, 20000, US)),
    "fi_tcp_lat": Probe("libfabric tcp, 8 B, mean",
                        partial(libfabric, "tcp", "msg", 8, 20000)),
    "fi_rxd_lat": Probe("libfabric udp;ofi_rxd, 8 B, mean",
                        partial(libfabric, "udp;ofi_rxd", "rdm", 8, 20000)),

    "udp_bw": Probe("bare UDP with GSO, 4 KiB segments",
                    partial(bare_udp, "bw")),
    "write_bw": Probe("ib_write_bw, 1 MiB",
                      partial(our_bandwidth, "ib_write_bw")),
    "read_bw": Probe("ib_read_bw, 1 MiB",
                     partial(our_bandwidth, "ib_read_bw")),
    "send_bw": Probe("ib_send_bw, 1 MiB",
                     partial(our_bandwidth, "ib_send_bw")),
    "write_bw_nft": Probe("ib_write_bw, 1 MiB, nftables drops 1%",
                          write_through_nftables),
    "write_bw_loss": Probe("ib_write_bw, 1 MiB, link option loss=1",
                           partial(lossy_write,
                                   options=f"loss={LOSS_PERCENT}")),
    "ucx_tag_bw": Probe("UCX over TCP, tag_bw, 1 MiB",
                        partial(ucx, "tag_bw", MIB, 2000, MIB_S)),
    "ucx_put_bw": Probe("UCX over TCP, ucp_put_bw, 1 MiB",
                        partial(ucx, "ucp_put_bw", MIB, 300, MIB_S)),
    "fi_tcp_bw": Probe("libfabric tcp, 1 MiB pingpong",
                       partial(libfabric, "tcp", "msg", MIB, 1000)),
    "fi_rxd_bw": Probe("libfabric udp;ofi_rxd, 1 MiB pingpong",
                       partial(libfabric, "udp;ofi_rxd", "rdm", MIB, 50)),

    "write_rate": Probe("ib_write_bw, 8 B", our_message_rate),
    "ucx_tag_rate": Probe("UCX over TCP, tag_bw, 8 B",
                          partial(ucx, "tag_bw", 8, 100000, MESSAGES_S)),

    **{f"idle_{count}": Probe(f"{count:,} idle connected QPs",
                              partial(idle_qps, count))
       for count in (16, 1600, 16000)},
}
