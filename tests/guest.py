# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A QEMU guest that stays up, and runs shell commands for the tests.

A command is a script in a shared directory. Its number goes down a serial line
to a loop in the guest, which leaves the output and the status beside it.
"""
import itertools
import os
import socket
import struct
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import SOURCE, Failure, Process, Result, wait_until

BOOT_S = 300  # the first boot downloads a kernel
COMMAND_S = 90
LIFETIME_S = 1500
PCAP_FILE_HEADER_LEN = 24
PCAP_RECORD = struct.Struct("=8xI4x")  # the length that was captured

AGENT = """
cd "$GUEST_OUT" && exec 3</dev/ttyS1 && stty raw -echo <&3 && : >ready || exit
while read -r job <&3 && [ "$job" != end ]; do
    (
        (cd / && . "$GUEST_OUT/$job.sh") >"$job.out" 2>"$job.err" 3<&- &
        echo $! >"$job.pid"
        wait $! 2>/dev/null
        echo $? >"$job.status"
    ) &
done
"""


def _read_pcap(data):
    at = PCAP_FILE_HEADER_LEN
    while at + PCAP_RECORD.size <= len(data):
        length, = PCAP_RECORD.unpack_from(data, at)
        at += PCAP_RECORD.size + length
        yield data[at - length:at]


class Job:
    """A command in the guest. Leaving a `with` block kills it.

    So that the right process is killed, a long one should start with `exec`.
    """

    def __init__(self, guest, script, stem):
        self._guest = guest
        self._script = script
        self._stem = stem

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def _read(self, suffix):
        path = self._stem.with_suffix(suffix)
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def stdout(self):
        """What it has written so far."""
        return self._read(".out")

    @property
    def running(self):
        return not self._read(".status")

    def _result(self):
        return Result([self._script], int(self._read(".status") or -1),
                      self.stdout, self._read(".err"))

    def _wait_until(self, condition, what):
        qemu = self._guest.qemu
        try:
            wait_until(lambda: condition() or not qemu.running, what,
                       COMMAND_S)
        except Failure as error:
            raise Failure(f"{error}:\n{self._result()}") from None
        if not qemu.running:
            raise Failure(f"the guest is gone:\n{qemu.kill()}")

    def wait(self):
        """Returns the result, whatever the exit status."""
        self._wait_until(lambda: not self.running, "the command to end")
        return self._result()

    def wait_for(self, text, count=1):
        """Waits until it has printed `text` that many times."""
        def seen():
            return self.stdout.count(text) >= count

        self._wait_until(lambda: seen() or not self.running, repr(text))
        if not seen():
            raise Failure(f"ended without {text!r}:\n{self._result()}")

    def kill(self):
        if self.running:
            self._wait_until(lambda: self._read(".pid"), "its process id")
            self._guest.start(f"kill -KILL {self._read('.pid')}").wait()
        return self.wait()


class Guest:
    def __init__(self, qemu, directory, line, monitor):
        self.qemu = qemu
        self._directory = directory
        self._line = line
        self._monitor = monitor
        self._numbers = itertools.count()

    def start(self, script):
        """Starts a bash script, as root."""
        stem = self._directory / str(next(self._numbers))
        stem.with_suffix(".sh").write_text(script + "\n")
        self._line.sendall(f"{stem.name}\n".encode())
        return Job(self, script, stem)

    def attempt(self, script):
        """Runs a script, and returns its result whatever the status."""
        with self.start(script) as job:
            return job.wait()

    def run(self, script):
        """Runs a script, in which every command must succeed."""
        return self.attempt("set -e; " + script).check()

    def finish(self, jobs):
        """Waits until all succeed. A failure ends the rest and shows all."""
        def settled():
            ended = [job.wait() for job in jobs if not job.running]
            return (len(ended) == len(jobs)
                    or any(result.status for result in ended))

        with suppress(Failure):
            wait_until(settled, "the commands to end", COMMAND_S)
        results = [job.kill() for job in jobs]
        if any(result.status for result in results):
            raise Failure("\n\n".join(map(str, results)))
        return results

    def set_carrier(self, nic, up):
        """Plugs or pulls the cable of NIC number `nic`."""
        state = "on" if up else "off"
        self._monitor.sendall(f"set_link nic{nic} {state}\n".encode())

    @contextmanager
    def capture(self, nic):
        """Gives a list that, afterwards, holds the frames of that NIC."""
        name = f"dump{next(self._numbers)}"
        path = self._directory.parent / name
        self._monitor.sendall(f"object_add filter-dump,id={name},"
                              f"netdev=net{nic},file={path}\n".encode())
        wait_until(path.exists, "the capture to start")
        frames = []
        try:
            yield frames
        finally:
            self._monitor.sendall(f"object_del {name}\n".encode())
        frames.extend(_read_pcap(path.read_bytes()))


@contextmanager
def boot(*qemu_args, **settings):
    """`settings` are guest-run's variables: nics="virtio" is GUEST_NICS."""
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shared = top / "shared"
        settings = {"out": shared, "timeout": LIFETIME_S, **settings}
        env = {f"GUEST_{name.upper()}": str(value)
               for name, value in settings.items()}
        qemu = stack.enter_context(Process(
            ["setpriv", "--pdeathsig", "TERM",
             str(SOURCE / "tests/guest-run"), AGENT, *qemu_args,
             "-serial", f"unix:{top}/line,server=on,wait=off",
             "-monitor", f"unix:{top}/monitor,server=on,wait=off"],
            {**os.environ, **env}))
        qemu.wait_for((shared / "ready").exists, "the guest to boot", BOOT_S)

        line, monitor = (stack.enter_context(socket.socket(socket.AF_UNIX))
                         for _ in range(2))
        line.connect(f"{top}/line")
        monitor.connect(f"{top}/monitor")
        try:
            yield Guest(qemu, shared, line, monitor)
        finally:
            if qemu.running:
                line.sendall(b"end\n")
                qemu.wait()
