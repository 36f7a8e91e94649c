"""Reads and writes audio, and sends it over random lines, for the scripts that fit the built-in networks."""

import subprocess
import tempfile
import wave
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Signal = NDArray[np.float64]
Frames = NDArray[np.float16]

RATE = 8000
rng = np.random.default_rng(0)


def write(path: str, signal: Signal) -> None:
    with wave.open(path, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((signal * 20_000 / np.abs(signal).max()).astype("<i2").tobytes())


def features(example: Sequence[str], width: int, signals: Iterator[Signal]) -> list[Frames]:
    """The rows that one of the crate's examples, with its first arguments, makes of each signal."""
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for index, signal in enumerate(signals):
            paths.append(f"{folder}/{index}.wav")
            write(paths[-1], signal)
        subprocess.run(["cargo", "run", "--quiet", "--release", "--example", *example, *paths], check=True)
        return [np.fromfile(f"{path}.f32", "<f4").reshape(-1, width).astype(np.float16) for path in paths]


def at_speed(signal: Signal, speed: float) -> Signal:
    return np.asarray(np.interp(np.arange(0, len(signal), speed), np.arange(len(signal)), signal))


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
