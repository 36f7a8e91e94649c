"""Measure the release binary on a prepared corpus, and print the tables of docs/accuracy.md."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness import UNGUARDED, VOICEGATE, header, row, running_daemon, voicegate

LIMITS = Path(__file__).with_name("accuracy-limits.json")
NETWORK_LIMITS = Path(__file__).with_name("network-limits.json")
LINES = {
    "landline": ("eval", "landline"),
    "mobile": ("eval", "mobile"),
    "other-domain": ("other-domain", "landline"),
}
RECIPES = ["standard", "paper-map", "paper-separate"]


def evaluate(corpus: Path, line: str, *flags: object) -> Any:
    part, tests = LINES[line]
    folder = corpus / part
    lists = ["--trials", folder / "trials", "--utt2spk", folder / "utt2spk"]
    with tempfile.TemporaryDirectory() as work:
        audio = ["--enroll", folder / "enroll", "--test", folder / tests]
        return voicegate("eval", *audio, *lists, "--scores", f"{work}/scores", *flags)


def with_network(model: Path, out: Path) -> Path:
    """The bundle that a new deployment gets from `bundles add-network`."""
    with running_daemon() as served:
        served.run("bundles", "add-network", model, check=True)
        served.run("bundles", "export", "--out", out, check=True)
    return out


def percent(estimate: dict[str, float] | None) -> str:
    return f"{100 * estimate['value']:.1f}" if estimate else "-"


def under_conditions(corpus: Path, script: Path, *flags: object) -> list[Any]:
    """A row for each condition, from the corpus's own script, which runs a daemon."""
    command = [sys.executable, *map(str, (script, VOICEGATE, corpus, *flags))]
    return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


def figures_of(corpus: Path, script: Path, run: str, *bundle: object) -> Any:
    first, *words = run.split()
    flags = [*words, *bundle]
    if first == "conditions":
        return under_conditions(corpus, script, *flags)[0]
    summary = evaluate(corpus, first, *flags)
    return summary["calls"] | next(iter(summary["systems"]), {})


def check(corpus: Path, script: Path, *bundle: object) -> None:
    """Fail if a figure of the starter bundle, or of CAM++ with --network, has left its range."""
    failed = False
    for run, limits in json.loads((NETWORK_LIMITS if bundle else LIMITS).read_text()).items():
        figures = figures_of(corpus, script, run, *bundle)
        for name, (least, most) in limits.items():
            value = figures[name]["value"] if isinstance(figures[name], dict) else figures[name]
            holds = least <= value <= most
            failed |= not holds
            print(f"{'ok' if holds else 'WORSE':6}{run}: {name} is {value:.4f}, and may be {least} to {most}")
    sys.exit(failed)


def calls(corpus: Path, *flags: object) -> None:
    """Live-call outcomes, by how many speakers are enrolled."""
    rates = ["impostors_accepted", "impostors_rejected", "genuine_accepted", "genuine_rejected"]
    header("Line", "Enrolled", *(rate.replace("_", " ").capitalize() for rate in rates), "To accept", "EER")
    for line in LINES:
        for own in (5, None) if line == "mobile" else (1, 5, 20, None):
            summary = evaluate(corpus, line, *flags, *(["--own-speakers", own] if own else []))
            shares, median = summary["calls"], summary["calls"]["median_speech_to_accept"]
            eer = percent(summary["systems"][0]["eer"] if summary["systems"] else None)
            row(line, own or "all", *(percent(shares[rate]) for rate in rates), f"{median} s" if median else "-", eer)


def conditions(corpus: Path, script: Path, *flags: object) -> None:
    """Outcomes through a running daemon where a condition is shared, or only the call has it."""
    with tempfile.TemporaryDirectory() as audio:
        runs = [under_conditions(corpus, script, "--others", others, "--keep", audio, *flags) for others in (0, 5, 40)]
    header("Condition", "Impostors accepted", "Genuine, shared", "Genuine, call only", "Rejected", "Refused")
    for rows in zip(*runs, strict=True):
        impostors = " / ".join(str(each["both_impostors_accepted"]) for each in rows)
        rejected = max(each["call_only_genuine_rejected"] for each in rows)
        accepted = (rows[-1][f"{side}_genuine_accepted"] for side in ("both", "call_only"))
        row(rows[-1]["condition"], impostors, *accepted, rejected, rows[-1]["enrolments_refused"])


def systems(corpus: Path) -> None:
    """Every system under every recipe."""
    columns = {}
    with tempfile.TemporaryDirectory() as work:
        for recipe in RECIPES:
            flags = ["--compare", "all"]
            if recipe != "standard":
                voicegate("train", corpus / "train", "--recipe", recipe, "--out", f"{work}/bundle")
                flags += ["--bundle", f"{work}/bundle"]
            for line in ("landline", "mobile"):
                columns[f"{recipe}, {line}"] = evaluate(corpus, line, *flags)["systems"]
    header("System", *columns)
    for results in zip(*columns.values(), strict=True):
        cells = (f"{percent(r['eer'])} / {r['min_dcf']['value']:.3f} / {r['actual_dcf']['value']:.3f}" for r in results)
        row(f"`{results[0]['system']}`", *cells)


def daemon(corpus: Path) -> None:
    """Outcomes through a running daemon, with every landline model enrolled under its own id."""
    folder, outcomes = corpus / "eval", Counter[tuple[str, str]]()
    with running_daemon(*UNGUARDED) as served:
        for path in sorted((folder / "enroll").iterdir()):
            enrolled = served.run("enroll", path.stem, path)
            outcomes["enrolment", "stored" if enrolled else "refused"] += 1
        trials = [line.split() for line in (folder / "trials").read_text().splitlines()]
        for kind, count in (("target", 500), ("nontarget", 2000)):
            for model, test, _ in random.Random(0).sample([t for t in trials if t[2] == kind], count):
                decision = served.run("verify", model, folder / f"landline/{test}.wav")
                outcomes[kind, decision["outcome"]] += 1
    header("Kind", "Outcome", "Count")
    for (kind, outcome), count in sorted(outcomes.items()):
        row(kind, outcome, count)


if __name__ == "__main__":
    measures: dict[str, Any] = {measure.__name__: measure for measure in (check, calls, conditions, systems, daemon)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures, help=" ".join(f"{k}: {v.__doc__}" for k, v in measures.items()))
    parser.add_argument("corpus", type=Path, help="the folder that holds train, eval and other-domain")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--bundle", type=Path, help="for calls and conditions: this bundle, not the starter")
    source.add_argument("--network", type=Path, help="for those and check: add this ONNX file to the starter")
    parser.add_argument("--script", type=Path, help="for check and conditions: the corpus's `conditions` script")
    arguments = parser.parse_args()
    if (arguments.measure in ("check", "conditions")) != bool(arguments.script):
        parser.error("--script goes with check and conditions, which need it")
    if arguments.bundle and arguments.measure not in ("calls", "conditions"):
        parser.error("--bundle goes with calls and conditions")
    if arguments.network and arguments.measure not in ("calls", "conditions", "check"):
        parser.error("--network goes with calls, conditions and check")
    script = [arguments.script] if arguments.script else []
    with tempfile.TemporaryDirectory() as scratch:
        bundle = with_network(arguments.network, Path(scratch, "bundle")) if arguments.network else arguments.bundle
        measures[arguments.measure](arguments.corpus, *script, *(["--bundle", bundle] if bundle else []))
