"""Measure how a running daemon tells an agent from a customer, for the table in docs/accuracy.md."""

import argparse
import random
import subprocess
import tempfile
import wave
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from harness import UNGUARDED, Daemon, header, row, running_daemon
from numpy.typing import NDArray

Audio = NDArray[np.int16]

RATE = 8000
SEGMENT_SECONDS = 12
AGENTS = 8
AGENT_CALLS = 3


def read(*paths: Path) -> Audio:
    command = ["sox", "-V1", *map(str, paths), "-t", "s16", "-"]
    return np.frombuffer(subprocess.check_output(command), np.int16)


def write_turns(path: Path, agent: Audio, customer: Audio, rng: random.Random) -> Path:
    """They talk equally loud, and the customer's turns last 2 to 5 s."""
    cuts = np.cumsum([rng.uniform(2, 5) * RATE for _ in range(len(customer) // RATE)]) / len(customer)
    agents, customers = (
        np.split(voice / voice.std(), (cuts[cuts < 1] * len(voice)).astype(int)) for voice in (agent, customer)
    )
    turns = np.concatenate([turn for pair in zip(agents, customers, strict=True) for turn in pair])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((turns * 30_000 / np.abs(turns).max()).astype("<i2").tobytes())
    return path


class Cast:
    """The recordings of `eval`. Each has an enrolment, and segments that follow it."""

    def __init__(self, folder: Path) -> None:
        self.enrolments = sorted((folder / "enroll").iterdir())
        self.segments = {path: sorted(folder.glob(f"landline/{path.stem}-*")) for path in self.enrolments}
        self.by_speaker, self.peers = defaultdict[str, list[Path]](list), defaultdict[str, set[str]](set)
        for path in self.enrolments:
            self.by_speaker[speaker(path.stem)].append(path)
        for model, test, label in map(str.split, (folder / "trials").read_text().splitlines()):
            if label == "nontarget":
                self.peers[speaker(model)].add(speaker(test))
        # An agent is added from their first recording, and talks in their second.
        able = [name for name, paths in self.by_speaker.items() if len(paths) > 1 and len(self.segments[paths[1]]) > 8]
        self.agents = random.Random(0).sample(able, AGENTS)
        self.customers = [path for path in self.enrolments if speaker(path.stem) not in self.agents]


def speaker(name: str) -> str:
    return name.partition("-")[0]


def is_accepted(served: Daemon, account: str, calls: list[Path]) -> bool:
    return any(served.run("verify", account, call)["outcome"] == "accept" for call in calls)


def try_out(served: Daemon, *paths: Path) -> Any:
    """Enrols on one account again and again, so that nobody has two."""
    return served.run("enroll", "trial", *paths, "--replace")


def report(name: str, flags: list[bool]) -> None:
    row(name, f"{sum(flags)} of {len(flags)}")


def lone_speakers(served: Daemon, cast: Cast) -> None:
    results = [try_out(served, path) for path in cast.enrolments]
    report("One voice: refused", [not result for result in results])
    kept, dropped = (sum(each[f"{part}_seconds"] for each in results if each) for part in ("speech", "other_voice"))
    row("One voice: speech left out", f"{dropped / (kept + dropped):.1%}")
    for line in ("landline", "mobile"):
        pairs = [(paths[0], cast.segments[paths[1]][:2]) for paths in cast.by_speaker.values() if len(paths) > 1]
        files = [[first, *(path.parent.with_name(line) / path.name for path in later)] for first, later in pairs]
        refusals = [not try_out(served, *paths) for paths in files]
        report(f"One voice in two calls, the second on a {line}: refused", refusals)


def two_voices(served: Daemon, cast: Cast, work: Path, seconds: tuple[int, int], known: str) -> None:
    agent_seconds, customer_seconds = seconds
    rng, enrolled, opened = random.Random(customer_seconds), [], []
    for path in cast.customers:
        agent = rng.choice([name for name in cast.agents if name in cast.peers[speaker(path.stem)]])
        segments = cast.segments[cast.by_speaker[agent][1]]
        talk, customer = read(*segments[: agent_seconds // SEGMENT_SECONDS]), read(path)[: customer_seconds * RATE]
        result = try_out(served, write_turns(work / "call.wav", talk, customer, rng))
        enrolled.append(bool(result) and result["speech_seconds"] < customer_seconds)
        opened.append(bool(result) and is_accepted(served, "trial", segments[-AGENT_CALLS:]))
    case = f"{agent_seconds} s of {known} agent, {customer_seconds} s of customer"
    report(f"{case}: the agent is then accepted", opened)
    if known == "a known":
        report(f"{case}: the customer alone is enrolled", enrolled)


def calls(served: Daemon, cast: Cast, agents: str) -> None:
    """Each account is from its speaker's last recording, and the calls are from the one before."""
    for who, are_agents in (("A customer", False), ("An agent", True)):
        accounts = [(name, paths) for name, paths in cast.by_speaker.items() if (name in cast.agents) == are_agents]
        trials = [(name, call) for name, paths in accounts for path in paths[-2:-1] for call in cast.segments[path]]
        report(f"{who} calls their own account, {agents}: accepted", [is_accepted(served, n, [c]) for n, c in trials])


def same_voices(served: Daemon, cast: Cast) -> None:
    results = [served.run("enroll", name, paths[-1]) for name, paths in cast.by_speaker.items()]
    report("A new voice: reported as someone's", [bool(each["same_voice_speaker_id"]) for each in results if each])
    again = {name: try_out(served, paths[0]) for name, paths in cast.by_speaker.items() if len(paths) > 1}
    report("A second id: reported", [each["same_voice_speaker_id"] == name for name, each in again.items() if each])
    served.run("speakers", "delete", "trial", check=True)


def main(corpus: Path, bundle: Path | None) -> None:
    cast = Cast(corpus / "eval")
    header("Case", "Result")
    with running_daemon(*UNGUARDED) as served, tempfile.TemporaryDirectory() as work:

        def add_agents() -> None:
            for agent in cast.agents:
                served.run("agents", "add", agent, cast.by_speaker[agent][0], check=True)

        if bundle:
            served.run("bundles", "publish", bundle, check=True)
        lone_speakers(served, cast)
        two_voices(served, cast, Path(work), (36, 10), "an unknown")
        two_voices(served, cast, Path(work), (96, 32), "an unknown")
        add_agents()
        two_voices(served, cast, Path(work), (96, 32), "a known")
        for agent in cast.agents:
            served.run("agents", "delete", agent, check=True)
        served.run("speakers", "delete", "trial", check=True)
        same_voices(served, cast)
        calls(served, cast, "with no agents added")
        add_agents()
        calls(served, cast, f"with {AGENTS} added")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds eval")
    parser.add_argument("--bundle", type=Path, help="this bundle, not the starter")
    main(**vars(parser.parse_args()))
