"""Record what kaldi-native-fbank and ONNX Runtime make of clip.wav, with a tiny speaker network in each family's form.

The tests build the same network themselves. With a path, this writes WeSpeaker's form there instead.
Needs numpy, onnx, onnxruntime and kaldi-native-fbank. The weights are random.
"""

import json
import sys
import wave
from pathlib import Path

import kaldi_native_fbank as knf
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).resolve().parent
BANDS, CHANNELS = 80, 24
rng = np.random.default_rng(0)
# Each channel's centre and period, in bands.
RIPPLES = np.hstack([rng.uniform(4, 50, (CHANNELS, 1)), rng.uniform(2.5, 9, (CHANNELS, 1))]).round(4)
# The input's name, the metadata, and then the rate, window and scale that those should mean.
FAMILIES = {
    "wespeaker": ("feats", {}, 16000, "hamming", 32768),
    "3d-speaker": ("feature", {}, 16000, "povey", 1),
    "sherpa-3d-speaker": (
        "x",
        {"framework": "3d-speaker", "normalize_samples": "1", "feature_normalize_type": "global-mean"},
        16000,
        "povey",
        1,
    ),
    "sherpa-wespeaker-8k": (
        "feats",
        {"framework": "wespeaker", "normalize_samples": "0", "sample_rate": "8000"},
        8000,
        "hamming",
        32768,
    ),
}


def network(name: str, metadata: dict[str, str]) -> onnx.ModelProto:
    """How far some narrow ripples across the bands swing, which follows the pitch and so tells voices apart."""
    place, (centres, periods) = np.arange(BANDS), np.hsplit(RIPPLES, 2)
    ripples = np.exp(-(((place - centres) / 6) ** 2)) * np.cos(2 * np.pi * (place - centres) / periods)
    nodes = [
        helper.make_node("Transpose", [name], ["bands"], perm=[0, 2, 1]),
        helper.make_node(
            "Conv", ["bands", "ripples"], ["swings"], kernel_shape=[1], pads=[0, 0], strides=[1], dilations=[1]
        ),
        helper.make_node("Relu", ["swings"], ["rises"]),
        helper.make_node("ReduceMean", ["rises"], ["embs"], axes=[2], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["B", "T", BANDS])],
        [helper.make_tensor_value_info("embs", TensorProto.FLOAT, ["B", CHANNELS])],
        [numpy_helper.from_array(ripples[:, :, None].astype(np.float32), "ripples")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    return model


def filter_bank(samples: NDArray[np.float64], rate: int, window: str) -> NDArray[np.float32]:
    options = knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.window_type, options.frame_opts.dither = rate, window, 0
    options.mel_opts.num_bins = BANDS
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(rate, samples.tolist())
    return np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)], dtype=np.float32)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        onnx.save(network("feats", {}), sys.argv[1])
        sys.exit()
    with wave.open(str(HERE / "clip.wav")) as clip:
        samples = np.frombuffer(clip.readframes(clip.getnframes()), "<i2") / 32768
    expected = {"ripples": RIPPLES}
    for family, (name, metadata, rate, window, scale) in FAMILIES.items():
        model = network(name, metadata).SerializeToString()
        features = filter_bank(samples * scale, rate, window)
        inputs = {name: (features - features.mean(0))[None]}
        expected[family] = onnxruntime.InferenceSession(model).run(None, inputs)[0][0]
        if not metadata:
            expected[window] = features[::4]
    lines = (f'"{key}": {json.dumps(value.astype(float).round(4).tolist())}' for key, value in expected.items())
    (HERE / "networks.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
