"""Measure the fraud signals through a running daemon, and print the tables of docs/fraud.md. Needs sox."""

import argparse
import itertools
import random
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import UNGUARDED, Daemon, header, printed, row, running_daemon

LINES = ("landline", "mobile")
WATCHLIST_SIZES = (20, 500)
BYSTANDERS = 20
# The output's format, and the effects, that sox is given.
REPLAYS = {
    "as it was": ([], []),
    "cut": ([], ["trim", "1.3371", "8"]),
    "15 dB lower": ([], ["gain", "-15"]),
    "through GSM": (["-e", "gsm-full-rate"], []),
    "all three": (["-e", "gsm-full-rate"], ["trim", "1.3371", "8", "gain", "-15"]),
}


@dataclass
class Speaker:
    name: str
    enrolment: Path
    # Those of the same sex.
    peers: set[str]

    def recordings(self, line: str) -> list[list[Path]]:
        """The 12 s segments of each recording, without the enrolment's."""
        segments = sorted((self.enrolment.parent.parent / line).glob(f"{self.name}-*"))
        grouped = itertools.groupby(segments, lambda path: path.stem.rpartition("-")[0])
        return [list(paths) for recording, paths in grouped if recording != self.enrolment.stem]

    def segments(self, line: str) -> list[Path]:
        return [path for recording in self.recordings(line) for path in recording]


def speakers_in(part: Path) -> list[Speaker]:
    owners, peers = dict(line.split() for line in (part / "utt2spk").read_text().splitlines()), defaultdict(set)
    for model, test, kind in map(str.split, (part / "trials").read_text().splitlines()):
        if kind == "nontarget":
            peers[owners[model]].add(owners[test])
    enrolments = {owners[path.stem]: path for path in sorted((part / "enroll").iterdir())}
    return [Speaker(name, path, peers[name]) for name, path in enrolments.items()]


@contextmanager
def deployment(network: Path | None, *flags: object) -> Iterator[Daemon]:
    with running_daemon(*flags) as daemon:
        if network:
            daemon.run("bundles", "add-network", network, check=True)
        yield daemon


def enrolled(daemon: Daemon, speakers: Iterable[Speaker]) -> list[Speaker]:
    return [speaker for speaker in speakers if daemon.run("enroll", speaker.name, speaker.enrolment)]


def share(count: int, total: int) -> str:
    return f"{100 * count / total:.2f}% ({count} of {total})"


def sox(*args: object) -> None:
    subprocess.run(["sox", "-R", "-V1", *map(str, args)], check=True)


def watchlist(part: Path, work: Path, network: Path | None) -> None:
    """Half of the speakers are customers. The others are on a list that training speakers fill up."""
    speakers, rng = speakers_in(part), random.Random(0)
    with deployment(network, *UNGUARDED, "--min-enroll-seconds", 8) as daemon:
        customers, fraudsters = enrolled(daemon, speakers[::2]), speakers[1::2]
        names = {speaker.name for speaker in speakers}
        recordings = sorted((part.parent / "train").glob("*/*"), key=lambda path: -path.stat().st_size)
        others = [(f"{path.parent.name}-{path.stem}", path) for path in recordings if path.parent.name not in names]
        # Enough for a deployment that is past its strict start.
        bystanders = list({path.parent: path for _, path in others}.values())[:BYSTANDERS]
        for path in bystanders:
            daemon.run("enroll", path.parent.name, path)

        def call(caller: Speaker, path: Path, is_genuine: bool) -> Any:
            victim = rng.choice([customer for customer in customers if customer.name in caller.peers])
            return daemon.run("verify", (caller if is_genuine else victim).name, path)

        def calls(callers: list[Speaker], line: str, is_genuine: bool) -> tuple[Counter[str], float]:
            """Their reasons, and the daemon's milliseconds for each."""
            rng.seed(0)
            began = daemon.cpu_seconds()
            reasons = Counter(call(c, path, is_genuine)["reason"] for c in callers for path in c.segments(line))
            return reasons, 1000 * (daemon.cpu_seconds() - began) / reasons.total()

        kinds = [
            ("Fraudsters", fraudsters, False),
            ("Customers", customers, True),
            ("Other impostors", customers, False),
        ]
        plain = {name: calls(callers, "landline", is_genuine)[1] for name, callers, is_genuine in kinds}
        entries = [(fraudster.name, fraudster.enrolment) for fraudster in fraudsters] + others
        added = (entry for entry in entries if daemon.run("watchlist", "add", *entry))
        header("Entries", "Stopped", *LINES, "Daemon's CPU, against no list")
        for smaller, size in itertools.pairwise((0, *WATCHLIST_SIZES)):
            assert len(list(itertools.islice(added, size - smaller))) == size - smaller
            for name, callers, is_genuine in kinds:
                results = [calls(callers, line, is_genuine) for line in LINES]
                cost = f"{results[0][1] / plain[name]:.1f} times {plain[name]:.1f} ms"
                row(size, name, *(share(reasons["watchlist"], reasons.total()) for reasons, _ in results), cost)


def replay(part: Path, work: Path, network: Path | None) -> None:
    """Each speaker calls with all their other speech. The enrolment and every fifth accepted call are played back."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for line in LINES:
        with deployment(network, "--shadow") as daemon:
            for speaker in enrolled(daemon, speakers_in(part)):
                accepted = []
                for path in speaker.segments(line):
                    reason = daemon.run("verify", speaker.name, path)["reason"]
                    counts[line, "Fresh speech"][reason] += 1
                    accepted += [path] * (reason == "match")
                sources = [("Call", path) for path in accepted[-15::5]] + [("Enrolment", speaker.enrolment)]
                for (source, path), (name, (codec, effects)) in itertools.product(sources, REPLAYS.items()):
                    sox(path, *codec, work / "coded.wav", *effects)
                    sox(work / "coded.wav", "-e", "mu-law", work / "replay.wav")
                    reason = daemon.run("verify", speaker.name, work / "replay.wav")["reason"]
                    counts["landline" if source == "Enrolment" else line, f"{source}, {name}"][reason] += 1
    header("Line", "Audio", "Flagged as a replay", "Accepted")
    for (line, audio), reasons in counts.items():
        row(line, audio, *(share(reasons[reason], reasons.total()) for reason in ("replay", "match")))


def change(part: Path, work: Path, network: Path | None) -> None:
    """Whole recordings as continuous calls, and calls that someone of the same sex takes over after 12 or 24 s."""
    header("Line", "Caught within 8 s of speech", "Caught at all", "False alarms a minute")
    speakers, rng = speakers_in(part), random.Random(0)
    with deployment(network, *UNGUARDED) as daemon:
        customers = enrolled(daemon, speakers)

        def call(claimed: Speaker, paths: list[Path]) -> tuple[Any, list[Any], Any]:
            """The decision, the scores and any alert."""
            sox(*paths, work / "call.wav")
            events = printed("verify", claimed.name, work / "call.wav", "--continuous", *daemon.server, check=False)
            alert = next((event for event in events if event["event"] == "alert"), None)
            return events[-1], [event for event in events if event["event"] == "score"], alert

        for line in LINES:
            delays, alarms, minutes = [], 0, 0.0
            for speaker, recording in ((c, recording) for c in customers for recording in c.recordings(line)):
                decision, scores, alert = call(speaker, recording)
                if decision["reason"] == "match":
                    alarms += alert is not None
                    minutes += ((alert or scores[-1])["audio_seconds"] - decision["audio_seconds"]) / 60
                for start, length in zip(range(0, len(recording) - 1, 2), itertools.cycle((1, 2))):
                    other = rng.choice(
                        [peer for peer in speakers if peer.name in speaker.peers and peer.recordings(line)]
                    )
                    paths = recording[start : start + length] + rng.choice(other.recordings(line))[:3]
                    decision, scores, alert = call(speaker, paths)
                    handover, alerted = 12 * length, alert["audio_seconds"] if alert else float("inf")
                    if decision["reason"] == "match" and decision["audio_seconds"] <= handover < alerted:
                        heard = sum(0.5 for score in scores if handover < score["audio_seconds"] <= alerted)
                        delays.append(heard if alert else alerted)
            caught = (share(sum(delay <= most for delay in delays), len(delays)) for most in (8, 1000))
            row(line, *caught, f"{100 * alarms / minutes:.1f}% ({alarms} in {minutes:.0f} minutes)")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (watchlist, replay, change)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures, help=" ".join(f"{k}: {v.__doc__}" for k, v in measures.items()))
    parser.add_argument("part", type=Path, help="the corpus's eval folder, or another that is laid out like it")
    parser.add_argument("--network", type=Path, help="add this ONNX file to the starter bundle")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[arguments.measure](arguments.part.resolve(), Path(folder), arguments.network)
