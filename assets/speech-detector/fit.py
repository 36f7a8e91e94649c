"""Fit the speech detector's network: fit.py SPEECH_DIR MUSIC_DIR

SPEECH_DIR holds WAV files of speech and MUSIC_DIR Ogg files of music, at any depth.
Writes network.json beside this script. Needs ffmpeg, numpy and scikit-learn.
"""

import json
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]

Signal = NDArray[np.float64]

RATE = 8000
SMALLEST_TRACK_BYTES = 500_000  # smaller files are sound effects, and some of those are voices
SIGNAL_HERTZ = [350, 400, 425, 440, 480, 620, 697, 770, 852, 941, 1000, 1209, 1336, 1477, 2100]
rng = np.random.default_rng(0)


def read(path: Path, seconds: int) -> Signal:
    command = ["ffmpeg", "-v", "error", "-i", str(path), *f"-t {seconds} -ar {RATE} -ac 1 -f f64le -".split()]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout)


def coloured(signal: Signal) -> Signal:
    """Through a random handset and telephone band, at unit power."""
    size = 1 << len(signal).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    gain = 10 ** (np.interp(hertz, np.linspace(0, RATE / 2, 8), rng.uniform(-7, 7, 8)) / 20)
    gain *= np.minimum(hertz / rng.uniform(50, 350), 1) ** rng.uniform(1, 4)
    shaped = np.fft.irfft(np.fft.rfft(signal, size) * gain)[: len(signal)]
    return shaped / float(shaped.std() + 1e-9)


def noise(length: int) -> Signal:
    slope = np.maximum(np.fft.rfftfreq(length, 1 / RATE), 100) ** -rng.uniform(0, 1.2)
    return coloured(np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * slope, length))


def over_lines(signals: Iterable[Signal]) -> Iterator[Signal]:
    """Each signal on a quiet line, and on a noisy one with a codec's roughness."""
    for signal in signals:
        for snr_db, roughness in ((50, 0.0), (rng.uniform(10, 28), rng.uniform(0, 0.2))):
            rough = coloured(signal) * (1 + roughness * rng.standard_normal(len(signal)))
            yield rough + noise(len(signal)) * 10 ** (-snr_db / 20)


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


def cues(signals: Iterable[Signal]) -> Signal:
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for index, signal in enumerate(over_lines(signals)):
            paths.append(f"{folder}/{index}.wav")
            with wave.open(paths[-1], "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((signal * 20_000 / np.abs(signal).max()).astype("<i2").tobytes())
        command = ["cargo", "run", "--quiet", "--release", "--example", "speech_cues", *paths]
        lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return np.array([step for line in lines for step in json.loads(line)["cues"]])


def main(speech_folder: Path, music_folder: Path) -> None:
    voices = [read(path, 20) for path in sorted(speech_folder.rglob("*.wav"))]
    tracks = [path for path in sorted(music_folder.rglob("*.ogg")) if path.stat().st_size > SMALLEST_TRACK_BYTES]
    music = [read(path, 90) for path in tracks]
    speech = cues([*voices, *map(interrupted, voices[::4])])
    other = cues([*music, *map(interrupted, music[::3]), *(bursts(index % 3) for index in range(120))])

    steps = np.vstack([speech, other])
    mean, spread = steps.mean(axis=0), steps.std(axis=0)
    network = MLPClassifier((24,), alpha=0.02, batch_size=500, early_stopping=True, random_state=0)
    network.fit((steps - mean) / spread, np.arange(len(steps)) < len(speech))
    print(f"{len(speech)} speech and {len(other)} other steps; {network.best_validation_score_:.2%} right")

    weights = network.coefs_[0].T / spread
    biases = network.intercepts_[0] - weights @ mean
    units = [
        json.dumps({"weights": row.round(5).tolist(), "bias": round(bias, 5), "output": round(output, 5)})
        for row, bias, output in zip(weights, biases, network.coefs_[1][:, 0], strict=True)
    ]
    text = f'{{"bias": {network.intercepts_[1][0]:.5f}, "units": [\n' + ",\n".join(units) + "\n]}\n"
    Path(__file__).with_name("network.json").write_text(text)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
