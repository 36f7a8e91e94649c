"""Measure the fraud signals through a running daemon, and print the tables of docs/fraud.md. Needs sox and ffmpeg."""

import argparse
import itertools
import random
import runpy
import subprocess
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import UNGUARDED, Daemon, header, printed, row, running_daemon

LINES = ("landline", "mobile")
FILLER_SECONDS = 20
BYSTANDERS = 20
# One in this many segments goes through each condition.
CONDITION_STEP = 4
HANDOVER_SECONDS = 12
CHANGES = {"speed": (0.92, 1.08), "tempo": (0.8, 1.25)}
SPOILERS = {"all three": ("room", "noise", "gsm"), "room": ("room",), "noise": ("noise",), "GSM": ("gsm",), "clean": ()}
pool = ThreadPoolExecutor(2)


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


@dataclass
class Bench:
    part: Path
    work: Path
    network: Path | None
    # What the corpus's `conditions` script defines.
    script: dict[str, Any]
    # One in this many calls is made.
    step: int
    # Of the watchlist, in rising order.
    sizes: list[int]

    @contextmanager
    def daemon(self, *flags: object) -> Iterator[Daemon]:
        with running_daemon(*flags) as daemon:
            if self.network:
                daemon.run("bundles", "add-network", self.network, check=True)
            yield daemon

    def changed(self, path: Path, name: str, change: Callable[[Any, Any], Any]) -> Path:
        """A copy of `path` after a `change`, which takes the samples and a random generator."""
        copy = self.work / name / path.parent.name / path.name
        if not copy.exists():
            rng = np.random.default_rng(zlib.crc32(path.name.encode()))
            # The script's reader keeps all that it has read, and its noise has an even length.
            audio = self.script["read"].__wrapped__(path)
            self.script["save"](copy, change(audio[: len(audio) // 2 * 2], rng))
        return copy

    def through(self, condition: str, path: Path) -> Path:
        if condition not in self.script["CONDITIONS"]:
            return path
        train, change = self.part.parent / "train", self.script["CONDITIONS"][condition]
        return self.changed(path, condition, lambda audio, rng: change(audio, rng, train))

    def conditions(self) -> list[str]:
        return [name for name in self.script["CONDITIONS"] if name != "clean"]


def events_of(daemon: Daemon, claimed: str, path: Path, *flags: str) -> list[Any]:
    return printed("verify", claimed, path, *flags, *daemon.server, check=False)


def enrolled(daemon: Daemon, speakers: Iterable[Speaker]) -> list[Speaker]:
    return [speaker for speaker in speakers if daemon.run("enroll", speaker.name, speaker.enrolment)]


def share(count: int, total: int) -> str:
    return f"{100 * count / max(total, 1):.2f}% ({count} of {total})"


def sox(*args: object) -> None:
    subprocess.run(["sox", "-R", "-V1", *map(str, args)], check=True)


def watchlist(bench: Bench) -> None:
    """Half of the speakers are customers. The others are on a list that training speakers fill up. Then they swap."""
    speakers, train = speakers_in(bench.part), bench.part.parent / "train"
    recordings = sorted(train.glob("*/*"), key=lambda path: -path.stat().st_size)
    bystanders = list({path.parent: path for path in recordings if path.parent.name[:2] == "ls"}.values())[:BYSTANDERS]
    others = [path for path in recordings if path.parent not in {each.parent for each in bystanders}]
    counts: dict[tuple[int, str, str], Counter[str]] = defaultdict(Counter)

    def fillers() -> Iterator[Path]:
        """There are too few recordings, so the longest give more than one entry."""
        for start, path in itertools.product((0, FILLER_SECONDS), others):
            piece = bench.work / f"{path.parent.name}-{path.stem}-{start}.wav"
            sox(path, piece, "trim", start, FILLER_SECONDS)
            yield piece

    def call(daemon: Daemon, claimed: str, condition: str, path: Path) -> str:
        events = events_of(daemon, claimed, bench.through(condition, path))
        is_late = any(event.get("kind") == "watchlist" for event in events)
        return "stopped" if events[-1]["reason"] == "watchlist" else "late" if is_late else "passed"

    def play(daemon: Daemon, size: int, line: str, customers: list[Speaker], fraudsters: list[Speaker]) -> None:
        """A condition is shared by the entries and by every caller, none of whose accounts is enrolled."""
        for each in fraudsters:
            daemon.run("watchlist", "delete", each.name)
            daemon.run("watchlist", "add", each.name, bench.through(line, each.enrolment))
        rng, calls = random.Random(0), []
        for caller in customers + fraudsters:
            victim = rng.choice([customer for customer in customers if customer.name in caller.peers] or customers)
            is_listed = caller in fraudsters
            if line in LINES:
                claims = [victim.name] if is_listed else [caller.name, "nobody"]
                paths = caller.segments(line)[:: bench.step]
            else:
                claims, paths = ["nobody"], caller.segments("landline")[:: CONDITION_STEP * bench.step]
            calls += [("listed" if is_listed else "other", claimed, path) for claimed in claims for path in paths]
        results = pool.map(lambda each: call(daemon, each[1], line, each[2]), calls)
        for (kind, _, _), result in zip(calls, results, strict=True):
            counts[size, line, kind][result] += 1

    with bench.daemon(*UNGUARDED) as daemon:
        list(pool.map(lambda path: daemon.run("enroll", path.parent.name, path), bystanders))
        added = (path for path in fillers() if daemon.run("watchlist", "add", path.stem, path))
        for smaller, size in itertools.pairwise((len(speakers) // 2, *bench.sizes)):
            assert len(list(itertools.islice(added, size - smaller))) == size - smaller
            for customers, fraudsters in itertools.permutations((speakers[::2], speakers[1::2])):
                for each in customers:
                    daemon.run("watchlist", "delete", each.name)
                    daemon.run("enroll", each.name, each.enrolment)
                for each in fraudsters:
                    daemon.run("speakers", "delete", each.name)
                for line in (*LINES, *bench.conditions()):
                    play(daemon, size, line, customers, fraudsters)
            header("Entries", "Line", "Listed voices caught", "Of those, after the decision", "False alarms")
            for line in (*LINES, *bench.conditions()):
                listed, other = (counts[size, line, kind] for kind in ("listed", "other"))
                caught, alarms = (share(each.total() - each["passed"], each.total()) for each in (listed, other))
                row(size, line, caught, listed["late"], alarms)


def replay(bench: Bench) -> None:
    """Each speaker's enrolment is played back with changes. They then call with all their other speech."""
    script, rng = bench.script, random.Random(0)
    spoilers: dict[str, Callable[[Any, Any], Any]] = {
        "room": lambda audio, rng: script["room"](audio, rng, rng.uniform(0.3, 0.5), rng.uniform(0, 5)),
        "noise": lambda audio, rng: script["over"](audio, script["pink"](len(audio), rng), rng.uniform(15, 25)),
        "gsm": script["CONDITIONS"]["gsm"],
    }
    tamperings: dict[str, Callable[[Any, Any], Any]] = {
        "backwards": lambda audio, _: audio[::-1],
        "in shuffled 0.1 s pieces": lambda audio, rng: rng.permutation(audio.reshape(-1, 800)).ravel(),
    }

    def copies(speaker: Speaker) -> Iterator[tuple[str, Path]]:
        """The poorest come first, since a copy that ends inconclusive helps to find the next."""
        for (name, steps), (change, (least, most)) in itertools.product(SPOILERS.items(), CHANGES.items()):
            path = bench.work / f"{speaker.name}-{change}-{len(steps)}{name[0]}.wav"
            cut = ["trim", 1.3371 if change == "speed" else 12.3371, 11]
            sox(speaker.enrolment, "-e", "signed", path, *cut, change, rng.uniform(least, most), "rate", 8000)
            for step in steps:
                path = bench.changed(path, step, spoilers[step])
            yield f"The enrolment at another {change}, {name}", path
        for (name, tamper), line in itertools.product(tamperings.items(), LINES):
            for path in speaker.segments(line)[:2]:
                yield f"Fresh speech {name}", bench.changed(path, name, tamper)

    def fresh(speaker: Speaker) -> Iterator[tuple[str, Path]]:
        conditions = itertools.cycle(bench.conditions())
        for place, pair in enumerate(list(zip(*map(speaker.segments, LINES), strict=True))[:: bench.step]):
            line = (*LINES, "conditions")[place % 3]
            yield (
                f"Fresh speech, {line}",
                pair[place % 3] if line in LINES else bench.through(next(conditions), pair[0]),
            )

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with bench.daemon("--shadow") as daemon:
        speakers = enrolled(daemon, speakers_in(bench.part))

        def play(speaker: Speaker, calls: Iterable[tuple[str, Path]]) -> list[tuple[str, Any]]:
            return [(name, daemon.run("verify", speaker.name, path)) for name, path in calls]

        results = list(pool.map(play, speakers, [list(copies(speaker)) for speaker in speakers]))
        for speaker in speakers:
            daemon.run("speakers", "delete", speaker.name)
        results += pool.map(lambda speaker: play(speaker, fresh(speaker)), enrolled(daemon, speakers))
        for name, decision in itertools.chain(*results):
            is_doubted = decision["audio_doubt"] in ("unnatural", "heard_before")
            counts[name]["replay" if is_doubted else decision["reason"]] += 1
    header("Audio", "Flagged", "Accepted")
    for audio, reasons in counts.items():
        row(audio, *(share(reasons[reason], reasons.total()) for reason in ("replay", "match")))


def change(bench: Bench) -> None:
    """Whole recordings as continuous calls, and calls that someone of the same sex takes over after 12 s."""
    header("Line", "Caught within 6 s of speech", "Caught at all", "False alarms a minute")
    speakers, rng = speakers_in(bench.part), random.Random(0)
    with bench.daemon(*UNGUARDED) as daemon:
        customers = enrolled(daemon, speakers)

        def call(claimed: Speaker, paths: list[Path], condition: str) -> tuple[Any, list[Any], Any]:
            """The decision, the scores and any alert. The whole call has the `condition`."""
            joined = bench.work / f"{claimed.name}-{zlib.crc32(repr(paths).encode())}.wav"
            sox(*paths, joined)
            events = events_of(daemon, claimed.name, bench.through(condition, joined), "--continuous")
            alert = next((event for event in events if event["event"] == "alert"), None)
            return events[-1], [event for event in events if event["event"] == "score"], alert

        for line in (*LINES, "conditions"):
            # An echo that is added to a joined call would move the handover.
            kinds = [name for name in bench.conditions() if name != "agent-echo"]
            source, conditions = (line, itertools.repeat("")) if line in LINES else ("landline", itertools.cycle(kinds))
            whole, taken_over = [], []
            for speaker, recording in [(c, each) for c in customers for each in c.recordings(source)][:: bench.step]:
                whole.append((speaker, recording, next(conditions)))
                for opening in recording[::3]:
                    other = rng.choice(
                        [each for each in speakers if each.name in speaker.peers and each.segments(source)]
                    )
                    taken_over.append((speaker, [opening, *rng.choice(other.recordings(source))[:2]], next(conditions)))
            delays, alarms, minutes = [], 0, 0.0
            for decision, scores, alert in pool.map(lambda each: call(*each), whole):
                if decision["reason"] == "match":
                    alarms += alert is not None
                    minutes += ((alert or scores[-1])["audio_seconds"] - decision["audio_seconds"]) / 60
            for decision, scores, alert in pool.map(lambda each: call(*each), taken_over):
                alerted = alert["audio_seconds"] if alert else float("inf")
                if decision["reason"] == "match" and decision["audio_seconds"] <= HANDOVER_SECONDS < alerted:
                    heard = sum(0.5 for score in scores if HANDOVER_SECONDS < score["audio_seconds"] <= alerted)
                    delays.append(heard if alert else alerted)
            caught = (share(sum(delay <= most for delay in delays), len(delays)) for most in (6, 1000))
            row(line, *caught, f"{100 * alarms / max(minutes, 1):.1f}% ({alarms} in {minutes:.0f} minutes)")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (watchlist, replay, change)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures, help=" ".join(f"{k}: {v.__doc__}" for k, v in measures.items()))
    parser.add_argument("part", type=Path, help="the corpus's eval folder, or another that is laid out like it")
    parser.add_argument("--script", type=Path, required=True, help="the corpus's `conditions` script")
    parser.add_argument("--network", type=Path, help="add this ONNX file to the starter bundle")
    parser.add_argument("--step", type=int, default=1, help="make only one in this many calls")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 500], help="the lengths of watchlist to try")
    parser.add_argument("--keep", type=Path, help="keep the changed audio here, and use it again")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, script = given.keep or Path(folder), runpy.run_path(str(given.script))
        work.mkdir(exist_ok=True)
        measures[given.measure](Bench(given.part.resolve(), work, given.network, script, given.step, given.sizes))
