"""Compare the neural engine with ONNX Runtime on one network: CPU for a decided genuine call, in one run.

Needs numpy and onnxruntime, a prepared corpus, and CAM++ as MODEL.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
from harness import UNGUARDED, running_daemon

CALLS = 300
SEGMENT_FRAMES = 1198


def main(corpus: Path, model: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    peer = onnxruntime.InferenceSession(model, options)
    features = {peer.get_inputs()[0].name: np.random.default_rng(0).normal(size=(1, SEGMENT_FRAMES, 80)).astype("f")}
    peer.run(None, features)

    folder = corpus / "eval"
    owners = dict(line.split() for line in (folder / "utt2spk").read_text().splitlines())
    models = {owners[path.stem]: path for path in sorted((folder / "enroll").iterdir())}.values()
    trials = [line.split() for line in (folder / "trials").read_text().splitlines()]
    with running_daemon(*UNGUARDED) as daemon:
        enrolled = {path.stem for path in models if daemon.run("enroll", path.stem, path)}
        daemon.run("bundles", "add-network", model, check=True)
        genuine = [trial for trial in trials if trial[2] == "target" and trial[0] in enrolled]
        began, theirs, decisions = daemon.cpu_seconds(), 0.0, []
        for claimed, test, _ in random.Random(0).sample(genuine, CALLS):
            decisions.append(daemon.run("verify", claimed, folder / f"landline/{test}.wav"))
            before = time.thread_time()
            peer.run(None, features)
            theirs += time.thread_time() - before
        ours = daemon.cpu_seconds() - began
    accepted = sum(decision["outcome"] == "accept" for decision in decisions)
    speech = sum(decision["speech_seconds"] for decision in decisions) / CALLS
    print(f"{accepted} of {CALLS} genuine calls accepted, on {speech:.1f} s of speech on average")
    print(f"daemon: {1000 * ours / CALLS:.0f} ms a call; ONNX Runtime: {1000 * theirs / CALLS:.0f} ms on 12 s")
    print(f"ratio: {ours / theirs:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "model"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
