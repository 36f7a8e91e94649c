#!/usr/bin/env python3
"""Copy training speech through real codecs and effects: make-conditions.py CORPUS OUT

Reads CORPUS/<speaker>/<recording>.wav, and writes the start of some recordings to
OUT/<kind>/<speaker>/<recording>.wav as 8 kHz mu-law, for `voicegate train --conditions OUT`.
Needs ffmpeg, and sox with libsox-fmt-all.
"""

import argparse
import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

RATE = 8000
# This holds an enrolment, and the codecs' cost grows with it.
SECONDS = 40
RECORDINGS_PER_BATCH = 32
# A pause after each recording lets a codec's delay and state run out before the next.
PAUSE_SAMPLES = RATE // 2
MU_LAW_SILENCE = b"\xff"

FFMPEG = "ffmpeg -v error -threads 1 -filter_threads 1"
FFMPEG_RAW = f"-f mulaw -ar {RATE} -ac 1"
# Without these flags sox adds random dither.
SOX = "sox -R -D -V1"
SOX_RAW = f"-t ul -r {RATE} -c 1"


@dataclass(frozen=True)
class Kind:
    """One fixed setting, since all the speakers in a kind stand for callers who share it."""

    # Each command reads the one before it. The first reads raw mu-law, and the last writes it.
    commands: tuple[str, ...]
    delay_samples: int


def ffmpeg_codec(container: str, options: str, delay_samples: int) -> Kind:
    encode = f"{FFMPEG} {FFMPEG_RAW} -i - {options} -f {container} -"
    return Kind((encode, f"{FFMPEG} -f {container} -i - {FFMPEG_RAW} -"), delay_samples)


def sox_codec(container: str, options: str, delay_samples: int) -> Kind:
    encode = f"{SOX} {SOX_RAW} - -t {container} {options} -"
    return Kind((encode, f"{SOX} -t {container} - {SOX_RAW} -"), delay_samples)


def ffmpeg_effect(graph: str, delay_samples: int) -> Kind:
    return Kind((f"{FFMPEG} {FFMPEG_RAW} -i - -filter_complex {graph} {FFMPEG_RAW} -",), delay_samples)


NOISE = f"anoisesrc=r={RATE}:color=pink:amplitude=0.03:seed=1[noise];[0][noise]amix=duration=first:normalize=0"
KINDS = {
    "gsm": sox_codec("gsm", "", 0),
    "amr-low": sox_codec("amr-nb", "-C 1", 40),
    "amr-high": sox_codec("amr-nb", "-C 7", 40),
    "opus": ffmpeg_codec("ogg", "-c:a libopus -b:a 7k -application voip -compression_level 1", 0),
    "speex": ffmpeg_codec("ogg", "-c:a libspeex -cbr_quality 3 -compression_level 1", 80),
    "g723": ffmpeg_codec("g723_1", "-c:a g723_1 -b:a 6300", 60),
    "g726": ffmpeg_codec("wav", "-c:a g726 -b:a 16k", 0),
    "vocoder": ffmpeg_codec("codec2", "-c:a libcodec2 -mode 2400", 160),
    "mp3": ffmpeg_codec("mp3", "-c:a libmp3lame -b:a 8k -compression_level 7", 1105),
    "denoiser": ffmpeg_effect(f"{NOISE},afftdn=nr=24:nf=-38", 200),
    "compander": ffmpeg_effect("compand=attacks=0.005:decays=0.12:points=-90/-90|-60/-42|-40/-26|0/-14", 0),
}


def run(command: list[str], data: bytes = b"") -> bytes:
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def read(path: Path) -> bytes:
    return run([*SOX.split(), str(path), *SOX_RAW.split(), "-", "trim", "0", str(SECONDS)])


def write(path: Path, samples: bytes) -> None:
    mu_law_format = struct.pack("<HHIIHHH", 7, 1, RATE, RATE, 1, 8, 0)
    chunks = {b"fmt ": mu_law_format, b"fact": struct.pack("<I", len(samples)), b"data": samples}
    body = b"".join(name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for name, data in chunks.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WAVE" + body)


def convert(kind: Kind, sources: list[Path], out: Path) -> None:
    """Sends the recordings through as one stream, because starting ffmpeg costs as much as coding one."""
    recordings = [read(source) for source in sources]
    stream = b"".join(recording + MU_LAW_SILENCE * PAUSE_SAMPLES for recording in recordings)
    for command in kind.commands:
        stream = run(command.split(), stream)
    start = kind.delay_samples
    for source, recording in zip(sources, recordings, strict=True):
        copy = stream[start : start + len(recording)]
        if len(copy) < len(recording):
            raise SystemExit(f"{out.name} cut {source} short")
        write(out / source.parent.name / source.name, copy)
        start += len(recording) + PAUSE_SAMPLES


def chosen(speakers: list[list[Path]], kind_index: int) -> list[Path]:
    """Genuine trials need two recordings, so every kind gets those speakers. The kinds divide the rest."""
    pairs = [path for recordings in speakers if len(recordings) > 1 for path in recordings[:2]]
    singles = [recordings[0] for recordings in speakers if len(recordings) == 1]
    return pairs + singles[kind_index :: len(KINDS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    speakers = [sorted(folder.glob("*.wav")) for folder in sorted(options.corpus.glob("*/"))]
    if not any(speakers):
        parser.error(f"{options.corpus} has no <speaker>/<recording>.wav")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        batches = [
            pool.submit(convert, kind, sources[first : first + RECORDINGS_PER_BATCH], options.out / name)
            for index, (name, kind) in enumerate(KINDS.items())
            for sources in [chosen(speakers, index)]
            for first in range(0, len(sources), RECORDINGS_PER_BATCH)
        ]
        try:
            for batch in batches:
                batch.result()
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
