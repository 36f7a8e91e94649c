"""Fit the network that tells natural speech from reversed and chopped speech: naturalness.py CORPUS PROMPTS...

Reads CORPUS/<speaker>/<recording>.wav, and leaves every fifth speaker out, to choose thresholds on. Each folder
of PROMPTS has one studio voice, which is quicker and denser than any in the corpus.
Writes assets/naturalness.f32. Needs ffmpeg, numpy and PyTorch.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch  # type: ignore[import-not-found]
from lines import RATE, Frames, Signal, at_speed, features, over_line, read, rng
from numpy.typing import NDArray

# These are the sizes in src/features/naturalness.rs.
INPUTS, FIRST, SECOND = 16 * 33, 96, 48
TAKES, TAKE_SECONDS, STEP_FRAMES = 3, 10, 5
PROMPTS, PROMPT_RECORDINGS = 150, 25
STEPS, BATCH = 20_000, 128
PACKET = RATE // 50


def chopped(signal: Signal) -> Signal:
    """In shuffled pieces, which may fade into each other."""
    length, fade = int(rng.uniform(0.05, 0.15) * RATE), int(rng.choice([0, 0, 40, 120]))
    window = np.minimum(np.minimum(np.arange(1, length + fade + 1), np.arange(length + fade, 0, -1)) / (fade + 1), 1)
    starts, out = np.arange(0, len(signal) - length - fade, length), np.zeros(len(signal))
    for place, start in zip(starts, rng.permutation(starts), strict=True):
        out[place:][: length + fade] += window * signal[start:][: length + fade]
    return out


def with_lost_packets(signal: Signal) -> Signal:
    """Each lost packet is silence, a repeat of the one before, or left out."""
    packets = signal[: len(signal) // PACKET * PACKET].reshape(-1, PACKET).copy()
    lost, way = np.flatnonzero(rng.random(len(packets)) < rng.uniform(0, 0.07)), rng.integers(3)
    packets[lost] = way * packets[lost - 1]
    return np.ravel(np.delete(packets, lost, axis=0) if way == 2 else packets)


def compressed(signal: Signal) -> Signal:
    """With its quiet sounds brought up, as a gain control or a studio does."""
    envelope = np.sqrt(np.convolve(signal**2, np.hanning(rng.integers(100, 800)), "same"))
    return np.asarray(signal / (envelope + 0.03 * envelope.max()) ** rng.uniform(0.2, 0.7))


def prompts(folder: Path) -> list[Signal]:
    joined = np.concatenate([read(path, 60) for path in sorted(folder.glob("*.wav"))[:PROMPTS]])
    return np.array_split(joined, PROMPT_RECORDINGS)


def takes(recordings: Sequence[Signal], change: Callable[[Signal], Signal]) -> Iterator[Signal]:
    """The line comes before the change as often as after it."""
    for recording in recordings:
        for _ in range(TAKES):
            start = rng.integers(max(1, len(recording) - TAKE_SECONDS * RATE))
            take = at_speed(recording[start:][: TAKE_SECONDS * RATE], rng.uniform(0.85, 1.25))
            take = compressed(take) if rng.random() < 0.25 else take
            take = over_line(take, rng.random() < 0.7, recordings, recordings)
            take = over_line(change(take), rng.random() < 0.6, recordings, recordings)
            yield with_lost_packets(take) if rng.random() < 0.25 else take


def fit(classes: list[Frames]) -> NDArray[np.float32]:
    """Each layer's weights and then its biases. The first class is natural speech, whose logit is held at zero."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*sizes) for sizes in ((INPUTS, FIRST), (FIRST, SECOND), (SECOND, len(classes) - 1))]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.003, total_steps=STEPS, pct_start=0.1)
    labels = torch.arange(len(classes)).repeat_interleave(BATCH)
    for step in range(STEPS):
        rows = torch.tensor(np.concatenate([each[rng.integers(len(each), size=BATCH)] for each in classes])).float()
        loss = torch.nn.functional.cross_entropy(torch.nn.functional.pad(network(rows), (1, 0)), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            print(f"step {step}: loss {loss.item():.2f}", flush=True)
    return np.concatenate([part.detach().numpy().ravel() for layer in layers for part in (layer.weight, layer.bias)])


def main(corpus: Path, *voices: Path) -> None:
    speakers = [folder for place, folder in enumerate(sorted(corpus.glob("*/"))) if place % 5]
    recordings = [read(path, 60) for folder in speakers for path in sorted(folder.glob("*.wav"))]
    recordings += [recording for folder in voices for recording in prompts(folder)]
    changes: list[Callable[[Signal], Signal]] = [lambda signal: signal, lambda signal: signal[::-1], chopped]
    example = ["naturalness_features", str(STEP_FRAMES)]
    classes = [np.concatenate(features(example, INPUTS, takes(recordings, change))) for change in changes]
    fit(classes).astype("<f4").tofile(Path(__file__).parent.with_name("naturalness.f32"))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
