"""Makes the rivals of an export: python -m benchmarks.export.rivals DATA_ROOT MODELS

Each of MODELS' folders has a search and SetFit's encoder, and gets `setfit-onnx` and `fasttext.bin`.
"""

import argparse
import itertools
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fasttext
import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from torch import nn

import typhoon
from benchmarks.auto.sheets import read_csv, read_set, with_random_labels
from typhoon.export.writing import Network, write_export
from typhoon.models.mean_pooled import MeanPooled

SETS = ["banking77", "clinc150", "stackoverflow", "tweet_emotion", "thucnews_zh"]
_CHECKED_ROWS = 500
_TUNING_ROWS = 1500  # of the pool. Their true labels choose a rival's settings, and no other model gets them
_TOKEN = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|\S")  # a Chinese character is a word
_LABEL = "__label__"

# With fewer than 10 threads, fastText leaves a part of its weights uninitialised.
_FASTTEXT = {"dim": 50, "bucket": 50_000, "minCount": 1, "thread": 12, "verbose": 0}


class UnitLength(nn.Module):
    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return nn.functional.normalize(vectors, dim=1)


def best_head(vectors: Any, labels: Any, tuning_vectors: Any, tuning_labels: Any) -> LogisticRegression:
    accuracies = {}
    for strength, weights in itertools.product([1, 30, 1000, 30_000], [None, "balanced"]):
        head = LogisticRegression(C=strength, class_weight=weights, max_iter=1000).fit(vectors, labels)
        accuracies[head] = head.score(tuning_vectors, tuning_labels)
        print(f"{accuracies[head]:.3f} with {head}")
    return max(accuracies, key=accuracies.get)


def export_setfit(folder: Path, labelled: pd.DataFrame, tuning: pd.DataFrame) -> None:
    """Write SetFit's encoder and head with Typhoon's exporter, so that it gets eight bits too."""
    blend = typhoon.load(folder / "search")
    body = SentenceTransformer(str(folder / "setfit"), device="cpu")
    vectors = body.encode(list(labelled.text))
    tuning_vectors = body.encode(list(tuning.text))
    head = best_head(vectors, labelled.label, tuning_vectors, tuning.label)
    assert list(head.classes_) == list(blend.classes)

    linear = nn.Linear(*head.coef_.shape[::-1])
    linear.load_state_dict({"weight": torch.tensor(head.coef_), "bias": torch.tensor(head.intercept_)})
    is_normalised = np.allclose(np.linalg.norm(vectors, axis=1), 1)
    module: Any = MeanPooled(body.transformers_model)
    module.head = nn.Sequential(UnitLength(), linear) if is_normalised else linear

    texts = list(tuning.text[:_CHECKED_ROWS])
    answers = head.decision_function(tuning_vectors[:_CHECKED_ROWS])
    network = Network(module, body.tokenizer, body.max_seq_length, None)
    out = folder / "setfit-onnx"
    out.mkdir(exist_ok=True)
    print(write_export(network, blend, [(text,) for text in texts], answers, out, may_quantise=True))


def as_words(text: str) -> str:
    return " ".join(_TOKEN.findall(text.lower()))


def fasttext_labels(model: Any, texts: list[str]) -> list[str]:
    answers, _ = model.predict([as_words(text) for text in texts])
    return [label.removeprefix(_LABEL) for (label,) in answers]


def train_fasttext(labelled: pd.DataFrame, pool: pd.DataFrame, scratch: Path) -> Any:
    """Return the best of 24 set-ups, half of which start from word vectors of the pool."""
    (scratch / "pool.txt").write_text("".join(f"{as_words(text)}\n" for text in pool.text))
    vectors = fasttext.train_unsupervised(str(scratch / "pool.txt"), epoch=20, **_FASTTEXT)
    lines = [f"{word} {' '.join(map(str, vectors[word]))}\n" for word in vectors.words]
    (scratch / "pool.vec").write_text(f"{len(lines)} {_FASTTEXT['dim']}\n{''.join(lines)}")

    lines = [f"{_LABEL}{row.label} {as_words(row.text)}\n" for row in labelled.itertuples()]
    (scratch / "labelled.txt").write_text("".join(lines))
    tuning = pool[:_TUNING_ROWS]
    best = (-1.0, None)
    for start, (shortest, longest), words, epochs in itertools.product(
        ["", str(scratch / "pool.vec")], [(0, 0), (3, 6)], [1, 2], [25, 100, 400]
    ):
        settings = {"minn": shortest, "maxn": longest, "wordNgrams": words, "epoch": epochs}
        model = fasttext.train_supervised(
            str(scratch / "labelled.txt"), pretrainedVectors=start, lr=0.5, **settings, **_FASTTEXT
        )
        accuracy = (tuning.label == fasttext_labels(model, list(tuning.text))).mean()
        print(f"{accuracy:.3f} with {settings}, and {'the pool' if start else 'no pool'}")
        if accuracy > best[0]:
            best = (accuracy, model)
    return best[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    given = parser.parse_args()
    for name in given.sets:
        folder = given.models / f"{name}-0"
        prompt = (folder / "setfit/prompt.txt").read_text()
        labelled = read_csv(folder / "setfit/labelled.csv")
        rows, _ = read_set(given.data_root, name, "test", whole=True)
        pool = rows[with_random_labels(rows, draw=0).label.isna()]
        export_setfit(folder, labelled, pool.assign(text=prompt + pool.text)[:_TUNING_ROWS])

        labelled["text"] = labelled.text.str.removeprefix(prompt)
        with TemporaryDirectory() as scratch:
            train_fasttext(labelled, pool, Path(scratch)).save_model(str(folder / "fasttext.bin"))


if __name__ == "__main__":
    main()
