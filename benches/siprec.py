"""Hold many SIPREC calls at once on one core, and print the table of docs/performance.md. Needs sox.

The calls are continuous, so those that are accepted are scored to the end. They begin over the first half of the run.
"""

import argparse
import os
import re
import socket
import struct
import time
from pathlib import Path

from harness import UNGUARDED, Daemon, header, row, running_daemon
from phones import PACKET_SECONDS, packets

DAEMON_CORE, CLIENT_CORE = 0, 1
FLAGS = "--siprec 127.0.0.1:0 --siprec-peers 127.0.0.1 --siprec-caller-label 1 --siprec-claim-header X-Account"
STREAMS = "".join(f"m=audio 4000 RTP/AVP 0\r\na=sendonly\r\na=label:{label}\r\n" for label in (1, 2))
OFFER = f"v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n{STREAMS}"


class Call:
    def __init__(self, daemon: Daemon, speaker: str, audio: list[bytes]) -> None:
        self.sip, self.rtp = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        self.sip.connect(("127.0.0.1", int(daemon.addresses["siprec"].partition(":")[2])))
        self.sip.setblocking(False)
        self.audio, self.sent, self.to, self.is_answered = audio, 0, "To: <sip:voicegate@127.0.0.1>", False
        self.request("INVITE", 1, f"X-Account: {speaker}\r\nContent-Type: application/sdp\r\n", OFFER)

    def request(self, method: str, number: int, headers: str = "", body: str = "") -> None:
        port = self.sip.getsockname()[1]
        self.sip.send(
            f"{method} sip:voicegate@127.0.0.1 SIP/2.0\r\n"
            f"Via: SIP/2.0/UDP 127.0.0.1:{port};branch=z9hG4bK{method}{port}\r\n"
            f"From: <sip:sbc@127.0.0.1>;tag=1\r\n{self.to}\r\nCall-ID: {port}\r\nCSeq: {number} {method}\r\n"
            f"Contact: <sip:sbc@127.0.0.1:{port}>\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    def take_answer(self) -> None:
        try:
            response = self.sip.recv(4096).decode()
        except BlockingIOError:
            return
        if answer := re.search(r"(To: .*?)\r\n.*?m=audio (\d+)", response, re.DOTALL):
            self.to, self.is_answered = answer[1], True
            self.rtp.connect(("127.0.0.1", int(answer[2])))
            self.request("ACK", 1)

    def tick(self) -> None:
        if not self.is_answered:
            return self.take_answer()
        head = struct.pack(">BBHII", 0x80, 0, self.sent % 65536, 160 * self.sent, 1)
        self.rtp.send(head + self.audio[self.sent % len(self.audio)])
        self.sent += 1


def dropped_packets() -> int:
    """Those that the kernel has dropped because nothing read them in time."""
    return sum(int(line.split()[-1]) for line in Path("/proc/net/udp").read_text().splitlines()[1:])


def hold(daemon: Daemon, callers: list[tuple[str, list[bytes]]], count: int, seconds: int) -> None:
    calls: list[Call] = []
    ticks, began, cpu = round(seconds / 2 / PACKET_SECONDS), time.monotonic(), 0.0
    for tick in range(2 * ticks):
        time.sleep(max(0, began + tick * PACKET_SECONDS - time.monotonic()))
        while len(calls) < min(count, count * (tick + 1) // ticks):
            calls.append(Call(daemon, *callers[len(calls) % len(callers)]))
        for call in calls:
            call.tick()
        if tick == ticks:
            cpu = daemon.cpu_seconds()
    busy, held = (daemon.cpu_seconds() - cpu) / (seconds / 2), daemon.metric("calls_active")
    behind = sum(call.sent // 50 for call in calls) - daemon.metric("audio_seconds_total")
    accepted = daemon.metric('decisions_total{outcome="accept",reason="match"}')
    row(f"{held:.0f} of {count}", f"{accepted:.0f}", f"{busy:.0%}", dropped_packets(), f"{behind:.0f} s")
    for call in calls:
        call.request("BYE", 2)
        time.sleep(0.005)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "speakers", type=Path, help="a folder of recordings for each speaker, such as the corpus's train"
    )
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=60)
    given = parser.parse_args()
    os.sched_setaffinity(0, {CLIENT_CORE})
    with running_daemon(*FLAGS.split(), "--siprec-continuous", *UNGUARDED, core=DAEMON_CORE) as running:
        recordings = [next(folder.iterdir()) for folder in sorted(given.speakers.iterdir())[:100]]
        enrolled = [path for path in recordings if running.run("enroll", path.parent.name, path)]
        header("Calls held", "Accepted", "The core's load", "Packets dropped", "Audio not yet heard, in all")
        hold(running, [(path.parent.name, packets(path, "ul", 160)) for path in enrolled], given.calls, given.seconds)
