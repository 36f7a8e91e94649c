"""Fit the speech detector's network: fit.py SPEECH_DIR MUSIC_DIR

SPEECH_DIR holds WAV files of speech and MUSIC_DIR Ogg files of music, at any depth.
Writes network.json beside this script. Needs ffmpeg, numpy and scikit-learn.
"""

import json
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]

Signal = NDArray[np.float64]
Example = tuple[Signal, NDArray[np.bool_]]  # with whether to learn from each step

RATE = 8000
STEP = RATE // 10
PIECE = 15 * RATE
SMALLEST_TRACK_BYTES = 500_000  # smaller files are sound effects, and some of those are voices
PRIOR_LOG_ODDS = 1.0  # a call holds more speech than music, and the examples hold less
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
    size = 1 << length.bit_length()
    slope = np.maximum(np.fft.rfftfreq(size, 1 / RATE), 100) ** -rng.uniform(0, 1.2)
    return coloured(np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * slope)[:length])


def steady_tones(length: int) -> Signal:
    """A buzz with many harmonics, or a whine of a few partials. Its pitch may waver, as a motor's does."""
    partials = np.zeros(2 * RATE + 1, complex)  # a quarter of a hertz apart
    if rng.random() < 0.5:
        spacing = int(4 * 45 * 2 ** rng.uniform(0, rng.choice([0.6, 3])))
        places = np.arange(spacing, 4 * rng.integers(1000, 3900), spacing)
    else:
        places = 4 * rng.integers(250, 3600, rng.integers(1, 4))
    sizes = rng.uniform(0.1, 1, len(places)) * places ** -rng.uniform(0, 1.2)
    partials[places] = sizes * np.exp(2j * np.pi * rng.random(len(places)) * rng.choice([0.2, 1, 1]))
    period = np.fft.irfft(partials, 16 * RATE)
    knots = np.arange(0, length + RATE, RATE)
    drift = np.interp(np.arange(length), knots, rng.normal(0, rng.choice([0, 0, 4]), len(knots)))
    tones: Signal = period[(4 * (np.arange(length) + drift)).astype(int) % len(period)]
    return tones / float(tones.std())


def in_room(signal: Signal) -> Signal:
    """With a random reverberation time and share of direct sound, at unit power."""
    time = np.arange(int(rng.uniform(0.15, 0.9) * RATE)) / RATE
    response = rng.standard_normal(len(time)) * 1000 ** (-time / time[-1]) * (time > rng.uniform(0.001, 0.015))
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-4, 10) / 20)
    size = 1 << (len(signal) + len(time)).bit_length()
    heard = np.fft.irfft(np.fft.rfft(signal, size) * np.fft.rfft(response, size))[: len(signal)]
    return heard / float(heard.std() + 1e-9)


def denoised(signal: Signal) -> Signal:
    """Through spectral subtraction, which leaves holes and stray tones."""
    hop = int(rng.choice([64, 128, 256]))
    window = np.sin(np.pi * np.arange(2 * hop) / (2 * hop))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, (hop, 2 * hop)), 2 * hop)[::hop]
    spectra = np.fft.rfft(frames * window)
    power = np.abs(spectra) ** 2 + 1e-12
    gain = np.maximum(1 - rng.uniform(2, 8) * np.quantile(power[::4], 0.15, axis=0) / power, rng.uniform(0.03, 0.3))
    pieces = np.fft.irfft(spectra * gain) * window
    return np.ravel(pieces[1:, :hop] + pieces[:-1, hop:])[: len(signal)]


def excerpt(signals: Sequence[Signal], length: int) -> Signal:
    signal = signals[int(rng.integers(len(signals)))]
    part = np.resize(np.roll(signal, rng.integers(len(signal))), length)
    return part / float(part.std() + 1e-9)


def over_line(signal: Signal, is_clean: bool, crowd: Sequence[Signal] = (), music: Sequence[Signal] = ()) -> Signal:
    """On a quiet line, or with a random few of: a room, tones, a background, a codec's roughness and a denoiser."""
    heard, length = coloured(signal), len(signal)

    def happens(chance: float) -> bool:
        return not is_clean and rng.random() < chance

    def gain(least_db: float, most_db: float) -> float:
        return float(10 ** (-rng.uniform(least_db, most_db) / 20))

    if happens(0.4):
        heard = in_room(heard)
    if happens(0.35):
        heard += steady_tones(length) * gain(8, 28)
    elif crowd and happens(0.5):
        parts = [excerpt(crowd, length) for _ in range(rng.integers(3, 9))] if happens(0.5) else []
        heard += coloured(np.sum(parts, axis=0) if parts else excerpt(music, length)) * gain(12, 26)
    if happens(0.3):
        heard *= 1 + rng.uniform(0, 0.2) * rng.standard_normal(length)
    heard += noise(length) * (gain(10, 28) if happens(0.35) else gain(35, 60))
    return denoised(heard) if happens(0.15) else heard


def transposed(signal: Signal) -> Signal:
    """At another pitch and tempo, which makes more music of the few tracks."""
    places = np.arange(0, len(signal), 2 ** rng.uniform(-0.4, 0.4))
    return np.asarray(np.interp(places, np.arange(len(signal)), signal))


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
            with wave.open(paths[-1], "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((signal * 20_000 / np.abs(signal).max()).astype("<i2").tobytes())
        command = ["cargo", "run", "--quiet", "--release", "--example", "speech_cues", *paths]
        lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    files = (zip(json.loads(line)["cues"], flags, strict=False) for line, flags in zip(lines, wanted, strict=True))
    return np.array([step for steps in files for step, is_wanted in steps if step and is_wanted])


def fit(speech: Signal, other: Signal) -> str:
    """The text of network.json."""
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
    Path(__file__).with_name("network.json").write_text(text)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
