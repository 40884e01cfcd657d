"""Trains SetFit on the benchmark's labels: python -m benchmarks.auto.rival DATA_ROOT RECORDS --steps 200

It gets the encoder that typhoon-auto chose for the same labels, with that encoder's prompt.
With --names it also gets each class's name as a labelled row, as typhoon-auto does.
"""

import itertools
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.auto.sheets import is_recorded, parser_of, read_set, record, scores_of, with_random_labels
from typhoon.auto.class_list import class_text
from typhoon.auto.encoders import in_half_precision, open_encoder
from typhoon.launch.process_state import keep_freed_memory
from typhoon.models.fast.cpu_kernels import replaceable_modules
from typhoon.models.fast.unpadded import without_padding

HEAD_STRENGTHS = (1, 30, 1000)  # C of its logistic regression, where 1 is the default
_MOST_TOKENS = 256  # of a text in training. It predicts from as many as its encoder reads


def with_names(labelled: pd.DataFrame) -> pd.DataFrame:
    classes = labelled.label.unique()
    names = pd.DataFrame({"text": [class_text(name, None) for name in classes], "label": classes})
    return pd.concat([labelled, names.dropna()])


def train(labelled: pd.DataFrame, encoder: str, steps: int, learning_rate: float, seed: int) -> SetFitModel:
    """Fine-tune an encoder on labelled texts that have its prompt."""
    model = SetFitModel.from_pretrained(encoder)
    body = model.model_body  # it gets Typhoon's faster dropout and products, and skips the padding
    body.forward = in_half_precision(torch.device("cpu"))(body.forward)
    for module, _, faster in replaceable_modules(body):
        module.__class__ = faster

    longest = body.max_seq_length
    body.max_seq_length = min(longest, _MOST_TOKENS)
    with tempfile.TemporaryDirectory() as folder, without_padding(body.transformers_model):
        arguments = TrainingArguments(
            folder,
            max_steps=steps,
            body_learning_rate=learning_rate,
            seed=seed,
            report_to="none",
            save_strategy="no",
            logging_strategy="no",
            show_progress_bar=False,
        )
        rows = Dataset.from_dict(
            {"text": list(labelled.text), "label": labelled.label.factorize()[0].tolist()}
        )
        Trainer(model, arguments, rows).train()
    body.max_seq_length = longest
    return model


def scores_by_head(model: SetFitModel, labelled: pd.DataFrame, scored: pd.DataFrame) -> list[dict[str, Any]]:
    known = model.encode(list(labelled.text))
    unseen = model.encode(list(scored.text))
    found = []
    for strength, weights in itertools.product(HEAD_STRENGTHS, [None, "balanced"]):
        head = model.model_head.set_params(C=strength, class_weight=weights, max_iter=1000)
        head.fit(known, labelled.label)
        scores = scores_of(head.predict_proba(unseen), head.classes_, scored.label)
        found.append({"C": strength, "balanced": weights is not None} | scores)
    return found


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--steps", nargs="+", type=int, required=True, help="of 16 pairs")
    parser.add_argument("--learning-rates", nargs="+", type=float, default=[2e-5])
    parser.add_argument("--names", action="store_true")
    parser.add_argument("--chosen", type=Path, required=True, help="the records of benchmarks.auto.timed")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps each encoder, as DIR/SET-DRAW/setfit")
    given = parser.parse_args()
    encoders = pd.read_json(given.chosen, lines=True).groupby(["set", "draw"]).encoder.first()
    keep_freed_memory()
    for draw, steps, rate, name in itertools.product(
        given.draws, given.steps, given.learning_rates, given.sets
    ):
        settings = {"set": name, "split": given.split, "draw": draw, "steps": steps, "rate": f"{rate:g}"}
        settings["names"] = given.names
        if is_recorded(given.records, settings):
            continue

        rows, scored = read_set(given.data_root, name, given.split, whole=True)
        labelled = with_random_labels(rows, draw).dropna()
        if given.names:
            labelled = with_names(labelled)
        prompt = open_encoder(encoders[name, draw], "cpu").prompt or ""
        labelled = labelled.assign(text=prompt + labelled.text)
        scored = scored.assign(text=prompt + scored.text)

        started = time.monotonic()
        model = train(labelled, encoders[name, draw], steps, rate, draw)
        cost = {"seconds": round(time.monotonic() - started), "threads": torch.get_num_threads()}
        if given.keep:
            folder = given.keep / f"{name}-{draw}" / "setfit"
            model.model_body.save(str(folder), create_model_card=False)
            labelled.to_csv(folder / "labelled.csv", index=False)
            (folder / "prompt.txt").write_text(prompt)
        for figures in scores_by_head(model, labelled, scored):
            record(given.records, settings | figures | cost)


if __name__ == "__main__":
    main()
