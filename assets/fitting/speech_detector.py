"""Fit the speech detector's network: speech_detector.py SPEECH_DIR MUSIC_DIR

SPEECH_DIR holds WAV files of speech and MUSIC_DIR Ogg files of music, at any depth.
Writes assets/speech-detector.json. Needs ffmpeg, numpy and scikit-learn.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from lines import RATE, Signal, at_speed, noise, over_line, read, rng, steady_tones, write
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]

Example = tuple[Signal, NDArray[np.bool_]]  # with whether to learn from each step

STEP = RATE // 10
PIECE = 15 * RATE
SMALLEST_TRACK_BYTES = 500_000  # smaller files are sound effects, and some of those are voices
PRIOR_LOG_ODDS = 1.0  # a call holds more speech than music, and the examples hold less
SIGNAL_HERTZ = [350, 400, 425, 440, 480, 620, 697, 770, 852, 941, 1000, 1209, 1336, 1477, 2100]


def transposed(signal: Signal) -> Signal:
    """At another pitch and tempo, which makes more music of the few tracks."""
    return at_speed(signal, 2 ** rng.uniform(-0.4, 0.4))


def interrupted(signal: Signal) -> Signal:
    """With gaps, so that silence beside a sound is no sign of speech."""
    return signal * np.repeat(rng.random(len(signal) // (2 * RATE) + 1) < 0.6, 2 * RATE)[: len(signal)]


def bursts(kind: int) -> Signal:
    """Twenty seconds of signalling tones, of a one-voice tune, or of noise that comes and goes."""
    parts: list[Signal] = []
    length, gap, harmonics = rng.choice([0.06, 0.1, 0.2, 0.4, 1]), rng.choice([0, 0.05, 0.1, 0.5]), rng.random(8) ** 2
    while sum(map(len, parts)) < 20 * RATE:
        time = np.arange(int(length * rng.choice([1, 1, 2]) * RATE)) / RATE
        if kind == 0:
            part = np.sin(2 * np.pi * np.outer(time, rng.choice(SIGNAL_HERTZ, rng.integers(1, 3)))).sum(axis=1)
        elif kind == 1:
            partials = 130 * 2 ** (rng.integers(30) / 12) * np.arange(1, 9)
            part = np.sin(2 * np.pi * np.outer(time, partials)) @ (harmonics * (partials < RATE / 2))
            part *= np.exp(-time * rng.uniform(0, 8))
        else:
            part = noise(len(time)) * rng.random() * np.sin(np.pi * time / time[-1]) ** rng.choice([0, 2])
        parts += [part, np.zeros(int(gap * RATE))]
    return np.concatenate(parts)


def speech_examples(voices: Sequence[Signal], music: Sequence[Signal]) -> Iterator[Example]:
    for index, voice in enumerate(voices):
        for take in range(3):
            signal = interrupted(voice) if (index + take) % 5 == 0 else voice
            # A step in a pause holds only the background, which must not be learnt as speech.
            power = np.square(signal[: len(signal) // STEP * STEP]).reshape(-1, STEP).mean(axis=1)
            yield over_line(signal, take == 0, voices, music), power > 0.003 * power.mean()


def other_examples(music: Sequence[Signal]) -> Iterator[Example]:
    pieces = [track[start:][:PIECE] for track in music for start in range(0, len(track) - PIECE // 2, PIECE)]
    sounds = [bursts(index % 3)[:PIECE] for index in range(150)] + [steady_tones(PIECE) for _ in range(30)]
    for index, sound in enumerate(pieces + sounds):
        for take in range(4 if index < len(pieces) else 2):
            signal = transposed(sound)[:PIECE] if take else sound
            signal = interrupted(signal) if (index + take) % 4 == 0 else signal
            yield over_line(signal, take % 2 == 0), np.full(len(signal) // STEP, True)


def cues(examples: Iterable[Example]) -> Signal:
    with tempfile.TemporaryDirectory() as folder:
        paths, wanted = [], []
        for index, (signal, is_wanted) in enumerate(examples):
            paths.append(f"{folder}/{index}.wav")
            wanted.append(is_wanted)
            write(paths[-1], signal)
        command = ["cargo", "run", "--quiet", "--release", "--example", "speech_cues", *paths]
        lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    files = (zip(json.loads(line)["cues"], flags, strict=False) for line, flags in zip(lines, wanted, strict=True))
    return np.array([step for steps in files for step, is_wanted in steps if step and is_wanted])


def fit(speech: Signal, other: Signal) -> str:
    """The text of speech-detector.json."""
    steps = np.vstack([speech, other])
    mean, spread = steps.mean(axis=0), steps.std(axis=0)
    network = MLPClassifier((64,), alpha=0.02, batch_size=500, early_stopping=True, random_state=0)
    network.fit((steps - mean) / spread, np.arange(len(steps)) < len(speech))
    print(f"{len(speech)} speech and {len(other)} other steps; {network.best_validation_score_:.2%} right")

    weights = network.coefs_[0].T / spread
    biases = network.intercepts_[0] - weights @ mean
    units = [
        json.dumps({"weights": row.round(5).tolist(), "bias": round(bias, 5), "output": round(output, 5)})
        for row, bias, output in zip(weights, biases, network.coefs_[1][:, 0], strict=True)
    ]
    return f'{{"bias": {network.intercepts_[1][0] + PRIOR_LOG_ODDS:.5f}, "units": [\n' + ",\n".join(units) + "\n]}\n"


def main(speech_folder: Path, music_folder: Path) -> None:
    voices = [read(path, 15) for path in sorted(speech_folder.rglob("*.wav"))]
    tracks = [path for path in sorted(music_folder.rglob("*.ogg")) if path.stat().st_size > SMALLEST_TRACK_BYTES]
    music = [read(path, 60) for path in tracks]
    text = fit(cues(speech_examples(voices, music)), cues(other_examples(music)))
    Path(__file__).parent.with_name("speech-detector.json").write_text(text)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
