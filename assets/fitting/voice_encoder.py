"""Fit the encoder that tells the voices in a recording apart: voice_encoder.py CORPUS

Reads CORPUS/<speaker>/<recording>.wav, and leaves every fifth speaker out, to choose thresholds on.
Writes assets/voice-encoder.f32. Needs ffmpeg, numpy and PyTorch.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch  # type: ignore[import-not-found]
from lines import RATE, Frames, Signal, at_speed, features, over_line, read, rng
from numpy.typing import NDArray

# These are the sizes in src/enrolment/encoder.rs.
INPUTS, FIRST, SECOND, OUTPUTS = 64, 192, 256, 64
# A voice at another speed is as good as another voice.
SPEEDS = (0.87, 0.93, 1, 1.07, 1.15)
SECONDS = 28
WINDOW_FRAMES, SAMPLED_FRAMES = 100, 24
STEPS, BATCH = 7000, 256
SCALE, MARGIN = 20, 0.1


def takes(recordings: Sequence[Signal]) -> Iterator[Signal]:
    """Each is a class of its own: in a call, each person keeps to one line, so the line helps to tell them apart."""
    for recording in recordings:
        for speed in SPEEDS:
            start = rng.integers(max(1, len(recording) - SECONDS * RATE))
            take = at_speed(recording[start:][: SECONDS * RATE], speed)
            yield over_line(take, False, recordings, recordings) if rng.random() < 0.4 else take


def fit(classes: list[Frames]) -> NDArray[np.float32]:
    """Each layer's weights and then its biases, by additive-margin softmax on the mean of a second's frames."""
    torch.manual_seed(0)
    frames, lengths = np.concatenate(classes), np.array([len(each) for each in classes])
    starts, sample = np.cumsum(lengths) - lengths, frames[::50].astype(np.float32)
    mean, spread = torch.tensor(sample.mean(axis=0)), torch.tensor(sample.std(axis=0))
    layers = [torch.nn.Linear(*sizes) for sizes in ((INPUTS, FIRST), (FIRST, SECOND), (SECOND, OUTPUTS))]
    centres = torch.nn.Parameter(0.1 * torch.randn(len(classes), OUTPUTS))
    optimiser = torch.optim.AdamW([centres, *torch.nn.Sequential(*layers).parameters()], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, total_steps=STEPS, pct_start=0.1)
    unit = torch.nn.functional.normalize
    for step in range(STEPS):
        labels = rng.integers(len(classes), size=BATCH)
        windows = starts[labels] + rng.integers(lengths[labels] - WINDOW_FRAMES)
        rows = windows[:, None] + rng.integers(WINDOW_FRAMES, size=(BATCH, SAMPLED_FRAMES))
        hidden = layers[1](layers[0]((torch.tensor(frames[rows]).float() - mean) / spread).relu()).relu()
        cosines = unit(layers[2](hidden.mean(dim=1))) @ unit(centres).T
        cosines[range(BATCH), labels] -= MARGIN
        loss = torch.nn.functional.cross_entropy(SCALE * cosines, torch.tensor(labels))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.2f}", flush=True)
    with torch.no_grad():
        layers[0].weight /= spread
        layers[0].bias -= layers[0].weight @ mean
        return np.concatenate([part.numpy().ravel() for layer in layers for part in (layer.weight, layer.bias)])


def main(corpus: Path) -> None:
    speakers = [folder for place, folder in enumerate(sorted(corpus.glob("*/"))) if place % 5]
    recordings = [read(path, 120) for folder in speakers for path in sorted(folder.glob("*.wav"))]
    rows = features(["voice_features"], INPUTS, takes(recordings))
    classes = [frames for frames in rows if len(frames) > 4 * WINDOW_FRAMES]
    fit(classes).astype("<f4").tofile(Path(__file__).parent.with_name("voice-encoder.f32"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
