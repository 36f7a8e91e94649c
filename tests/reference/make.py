"""Make the expected values in this folder with other people's code: make.py KALDI_BIN_DIR

Needs Kaldi (conda-forge), ffmpeg, numpy, scipy and scikit-learn.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.special import logsumexp
from sklearn.metrics import log_loss, roc_curve
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.svm import SVC

Array = NDArray[np.float64]

HERE = Path(__file__).resolve().parent
MIXTURES, WIDTH, RIDGE = 12, 2.0, 1e-3
MFCC = (
    "--sample-frequency=8000 --frame-length=32 --window-type=hamming --dither=0 --use-energy=false "
    "--cepstral-lifter=0 --num-mel-bins=24 --low-freq=100 --high-freq=3800 --num-ceps=13"
)
rng = np.random.default_rng(0)


def kaldi_values(tools: Path, work: Path) -> dict[str, Any]:
    def run(command: str) -> Array:
        """Runs a tool, and returns the one vector or matrix that it printed."""
        tool, *args = command.split()
        text = subprocess.run([tools / tool, *args], cwd=work, capture_output=True, check=True, text=True).stdout
        rows = text.partition("[")[2].partition("]")[0].strip().splitlines()
        return np.array([row.split() for row in rows], dtype=float).squeeze()

    def write_gmm(name: str, centres: Array) -> None:
        def block(values: Array) -> str:
            return "[\n" + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(values)) + " ]"

        text = f"<DiagGMM> <WEIGHTS> [ {' '.join(map(str, weights))} ] <MEANS_INVVARS> {block(centres / variances)}"
        (work / name).write_text(f"{text} <INV_VARS> {block(1 / variances)} </DiagGMM>\n")

    (work / "wav.scp").write_text(f"clip {HERE / 'clip.wav'}\n")
    run(f"compute-mfcc-feats {MFCC} scp:wav.scp ark:mfcc")
    run("select-feats 1-12 ark:mfcc ark:kept")
    run("add-deltas --delta-order=1 ark:kept ark:features")
    features = run("copy-feats ark:features ark,t:-")

    shape = (MIXTURES, features.shape[1])
    weights = rng.dirichlet(np.full(MIXTURES, 5.0)).round(4)
    means = (features[rng.choice(len(features), MIXTURES, replace=False)] / 2).round(2)
    variances = (features.var(axis=0) * rng.uniform(1, 3, shape)).round(3)
    offsets = rng.normal(0, 0.15, shape).round(3)
    write_gmm("world", means)
    write_gmm("speaker", means + offsets * np.sqrt(variances))
    run("gmm-gselect --n=5 world ark:features ark,t:top")
    # Kaldi takes a list for a run of neighbours if its ends are that far apart, which holds only once it is sorted.
    frames = (work / "top").read_text().removeprefix("clip").split(";")[:-1]
    (work / "top").write_text("clip " + "".join(" ".join(sorted(f.split(), key=int)) + " ; " for f in frames) + "\n")
    return {
        "features": features,
        "weights": weights,
        "means": means,
        "variances": variances,
        "offsets": offsets,
        "world_all": run("gmm-global-get-frame-likes world ark:features ark,t:-"),
        "world_top": run("gmm-global-get-frame-likes --gselect=ark:top world ark:features ark,t:-"),
        "speaker_top": run("gmm-global-get-frame-likes --gselect=ark:top speaker ark:features ark,t:-"),
    }


def fisher(genuine: Array, impostors: Array, probes: Array, is_rbf: bool) -> Array:
    """Equations 17 to 20 as the paper writes them, scaled to put the class means at 1 and -1."""
    every = np.vstack([genuine, impostors])

    def kernel(vectors: Array) -> Array:
        return np.asarray(rbf_kernel(every, vectors, gamma=0.5 / WIDTH**2) if is_rbf else linear_kernel(every, vectors))

    blocks = [kernel(genuine), kernel(impostors)]
    first, second = (block.mean(axis=1) for block in blocks)
    within = np.sum([k @ (np.eye(k.shape[1]) - 1 / k.shape[1]) @ k.T for k in blocks], axis=0)
    within += np.eye(len(every)) * RIDGE * np.trace(within) / len(every)
    alpha = eigh(np.outer(first - second, first - second), within)[1][:, -1]
    return np.asarray((alpha @ kernel(probes) - alpha @ (first + second) / 2) * 2 / (alpha @ (first - second)))


def discriminant_values() -> dict[str, Any]:
    genuine, impostors = rng.normal(0.7, 1, (14, 4)).round(2), rng.normal(-0.3, 1.2, (22, 4)).round(2)
    probes, labels = rng.normal(0, 1.5, (8, 4)).round(2), [1] * len(genuine) + [0] * len(impostors)
    values = {"genuine": genuine, "impostors": impostors, "probes": probes}
    for name, kernel in (("dot", "linear"), ("rbf", "rbf")):
        machine = SVC(kernel=kernel, gamma=0.5 / WIDTH**2, tol=1e-6).fit(np.vstack([genuine, impostors]), labels)
        values[f"svm_{name}"] = machine.decision_function(probes)
        values[f"kfd_{name}"] = fisher(genuine, impostors, probes, kernel == "rbf")
    return values


def system_values() -> dict[str, Any]:
    """Each characteristic vector, from absolute log-likelihoods. The pool is in order of closeness."""
    world, speaker, pool = -41.5, -41.1, rng.normal(-41.6, 0.3, 60).round(3)
    cohorts = {"20c": pool[:20], "10c-10f": np.concatenate([pool[:10], pool[:-11:-1]])}
    vectors: dict[str, Any] = {"gmm-ubm": [speaker - world], "max-20c": [speaker - pool[:20].max()]}
    vectors["tnorm-50c"] = [(speaker - pool[:50].mean()) / pool[:50].std()]
    vectors["gmm-ubm-svm"] = np.array([[1, 1], [0, 1]]) @ [speaker, -world]
    for rule, cohort in cohorts.items():
        vectors[f"ari-{rule}"] = [speaker - logsumexp(cohort, b=1 / len(cohort))]
        vectors[f"geo-{rule}"] = [speaker - cohort.mean()]
        likelihoods = np.exp(np.concatenate([[world], cohort]))
        for method in ("dot-kfd", "dot-svm", "rbf-kfd", "rbf-svm"):
            vectors[f"wgc-{method}-{rule}"] = np.log(np.exp(speaker) / likelihoods)
            vectors[f"wac-{method}-{rule}"] = likelihoods / np.exp(speaker)
    ratios = [vectors[name][0] for name in ("gmm-ubm", "max-20c", "ari-20c", "ari-10c-10f", "geo-20c")]
    vectors["fusion-kfd"] = vectors["fusion-svm"] = ratios
    return {"world": world, "speaker": speaker, "pool": pool} | vectors


def rate_values() -> dict[str, Any]:
    genuine, impostors = rng.normal(2, 2, 40).round(1), rng.normal(-2, 2, 90).round(1)
    scores, labels = np.concatenate([genuine, impostors]), np.arange(130) < 40
    false_accept, hit, _ = roc_curve(labels, scores, drop_intermediate=False)
    balance = np.where(labels, 1 / len(genuine), 1 / len(impostors))
    return {
        "genuine": genuine,
        "impostors": impostors,
        "eer": np.maximum(1 - hit, false_accept).min(),
        "min_dcf": (10 * 0.05 * (1 - hit) + 0.95 * false_accept).min(),
        "min_dcf_equal_costs": (0.5 * (1 - hit) + 0.5 * false_accept).min(),
        "dcf_at_half": 10 * 0.05 * (genuine < 0.5).mean() + 0.95 * (impostors >= 0.5).mean(),
        "cllr": log_loss(labels, 1 / (1 + np.exp(-scores)), sample_weight=balance) / np.log(2),
    }


def save(name: str, values: dict[str, Any]) -> None:
    lines = (f'"{key}": {json.dumps(np.round(value, 5).tolist())}' for key, value in values.items())
    (HERE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cut = ["-ss", "0.3", "-t", "0.4", "-bitexact", "-map_metadata", "-1", str(HERE / "clip.wav")]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-i", str(HERE / "../../assets/voices/june-1.ogg"), *cut], check=True
    )
    with tempfile.TemporaryDirectory() as folder:
        save("kaldi", kaldi_values(Path(sys.argv[1]).resolve(), Path(folder)))
    save("discriminants", discriminant_values())
    save("systems", system_values())
    save("rates", rate_values())
