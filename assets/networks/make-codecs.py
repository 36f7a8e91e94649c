#!/usr/bin/env python3
"""Remake codecs.ogg: some of the built-in voices' speech as it is, and then through real codecs.

Needs ffmpeg, and sox with libsox-fmt-all.
"""

import runpy
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
SECONDS_EACH = 10
starter = runpy.run_path(str(FOLDER.parent / "starter/make-conditions.py"))
run, sox, raw = starter["run"], starter["SOX"].split(), starter["SOX_RAW"].split()

# Long pauses are cut, and the rest is limited to the telephone band.
EFFECTS = f"silence 1 0.05 1% -1 0.2 1% highpass 300 lowpass 3400 norm -6 trim 1 {SECONDS_EACH}"
speech = b"".join(
    run([*sox, str(path), *raw, "-", *EFFECTS.split()]) for path in sorted(FOLDER.glob("../voices/*-2.ogg"))
)
copies = [speech]
# To a network, every voice through a crude vocoder sounds alike, and each vocoder in a way of its own.
for kind in [*starter["KINDS"].values(), starter["sox_codec"]("lpc10", "", 0)]:
    stream = speech + starter["MU_LAW_SILENCE"] * starter["PAUSE_SAMPLES"]
    for command in kind.commands:
        stream = run(command.split(), stream)
    copies.append(stream[kind.delay_samples :][: len(speech)])
run([*sox, *raw, "-", "-C", "5", str(FOLDER / "codecs.ogg")], b"".join(copies))
