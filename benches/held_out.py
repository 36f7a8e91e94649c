"""Run the corpus's `conditions` script on kinds that it does not have: held_out.py SCRIPT BINARY CORPUS ..."""

import json
import runpy
import sys
import tempfile
from typing import Any

import numpy as np

RAW = ["-t", "f32", "-r", "8000", "-c", "1", "-"]
script: dict[str, Any] = runpy.run_path(sys.argv[1])


def sox(data: bytes, *args: str) -> Any:
    return script["pipe"](["sox", "-R", "-V1", *args], data)


def effect(audio: Any, *words: str) -> Any:
    return np.frombuffer(sox(audio.astype("<f4").tobytes(), *RAW, *RAW, *words), "<f4")


def sox_codec(name: str) -> Any:
    def through(audio: Any, *_: object) -> Any:
        packed = sox(audio.astype("<f4").tobytes(), *RAW, "-t", name, "-")
        return np.frombuffer(sox(packed, "-t", name, "-", *RAW), "<f4")

    return through


def noisy(audio: Any, rng: Any, decibels: float) -> Any:
    return script["over"](audio, script["pink"](len(audio), rng), decibels)


def noisered(audio: Any, rng: Any, _: object) -> Any:
    noise = script["below"](audio, script["pink"](len(audio), rng), 18)
    with tempfile.NamedTemporaryFile() as profile:
        effect(noise, "noiseprof", profile.name)
        return effect(audio + noise, "noisered", profile.name, "0.2")


def labelled_8_khz(true_rate: int) -> Any:
    return lambda audio, *_: np.fft.irfft(np.fft.rfft(audio), len(audio) * true_rate // 16_000 * 2) * true_rate / 8000


KINDS = {
    "codec2": script["coded"]("codec2", "-c:a", "libcodec2", "-mode", "3200"),
    "lpc10": sox_codec("lpc10"),
    "cvsd": sox_codec("cvsd"),
    "aac": script["coded"]("matroska", "-c:a", "aac", "-b:a", "12k"),
    "anlmdn": lambda audio, rng, _: script["filtered"](noisy(audio, rng, 20), "anlmdn=s=0.05"),
    "noisered": noisered,
    "flanger": lambda audio, *_: effect(audio / 2, "flanger"),
    "16k-as-8k": labelled_8_khz(16_000),
    "11k-as-8k": labelled_8_khz(11_025),
}

if __name__ == "__main__":
    for figures in script["measure"](KINDS, sys.argv[2:]):
        print(json.dumps(figures), flush=True)
