"""Asks whether masks help a tiny student: python -m benchmarks.export.masks DATA_ROOT RECORDS --models DIR

Its validation rows are texts of the blend's pool that no student sees, with their true labels.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning import Callback

import typhoon
from benchmarks.auto.sheets import is_recorded, read_set, record, scores_of
from benchmarks.export.arguments import parser_of
from typhoon.data.batch import Batch
from typhoon.data.collator import Collator
from typhoon.data.corpus import LabelledCorpus
from typhoon.data.sampler import Shard
from typhoon.data.tokenise import tokenise
from typhoon.export.masked_texts import without_spans
from typhoon.export.student import Recipe, distil, load_backbone
from typhoon.export.teaching import BERT_TINY
from typhoon.export.texts import different_rows
from typhoon.inference.predictor import Predictor
from typhoon.inference.trained_rows import rows_of_search
from typhoon.launch.process_state import keep_freed_memory, quieten_libraries
from typhoon.masking import IdfMasking, MaskingStrategy, RandomMasking, Typhoon
from typhoon.masking.vocabulary import Vocabulary
from typhoon.models.backbone import Backbone
from typhoon.models.corpus_vocabulary import types_with_mask
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.tables.row_keys import text_key
from typhoon.tables.rows import Row
from typhoon.training.trainer import PhaseTrainer

PLAIN = Recipe(BERT_TINY, learning_rate=1e-3, epochs=10, least_steps=600)
MASKERS = {"random": RandomMasking, "idf": IdfMasking, "typhoon": Typhoon}
USES = ("mlm_first", "masked_inputs", "relabelled")
_VALIDATION_ROWS = 1500
_INPUT_RATE = 0.15  # half the usual rate, as the text must still fit its label
_MOST_TOKENS = 512
_A_DAY = 86_400


@dataclass(frozen=True)
class Lesson:
    """A blend, what a student learns from it, and the rows on which both are scored."""

    blend: Predictor
    rows: list[Row]
    probabilities: Any
    validation: pd.DataFrame
    blend_answers: Any


class MasksAsLearnt(Callback):
    """Masks each batch at the rates that a masker has, and lets it learn no more."""

    def __init__(self, masker: MaskingStrategy) -> None:
        self.masker = masker

    def on_train_batch_start(self, trainer: Any, phase: Any, batch: Batch, batch_idx: int) -> None:
        self.masker.rate = _INPUT_RATE
        self.masker.mask(batch)


@cache
def lesson_of(data_root: Path, models: Path, name: str, draw: int) -> Lesson:
    blend = typhoon.load(models / f"{name}-{draw}" / "search")
    labels, pool = rows_of_search(blend.folder)
    pool = different_rows(pool)
    held_out = min(_VALIDATION_ROWS, len(pool) // 3)

    sheet, _ = read_set(data_root, name, "test", whole=True)
    true_labels = {text_key((text,)): label for text, label in zip(sheet.text, sheet.label, strict=True)}
    validation = pd.DataFrame(pool[:held_out], columns=["text"])
    validation["label"] = [true_labels[text_key(row)] for row in pool[:held_out]]

    answers = blend.predict_proba(pool)
    given = [np.isin(blend.classes, names) for names in labels.values()]
    probabilities = np.vstack([answers[held_out:], given])
    return Lesson(blend, [*pool[held_out:], *labels], probabilities, validation, answers[:held_out])


def adapt(lesson: Lesson, masker_name: str, seed: int) -> tuple[Backbone, MaskingStrategy]:
    """Run the MLM phase of `recipe=few_labels`, in which `typhoon` also learns its rates."""
    backbone = load_backbone(PLAIN, seed)
    corpus = tokenise(lesson.rows, backbone.tokenizer, _MOST_TOKENS)
    vocabulary = Vocabulary.of(backbone.tokenizer)
    masker = MASKERS[masker_name]().prepare(vocabulary, corpus, seed)
    types = types_with_mask(corpus, vocabulary.mask_id)
    plan = Optimisation(10 * math.ceil(len(corpus) / 64), learning_rate=2e-3, dropout=0)
    phase = MaskedLanguageModelling(backbone.masked_lm, plan, seed, token_ids=types)
    trainer = PhaseTrainer({"accelerator": "cpu", "devices": 1}, Shard())
    trainer.fit(phase, LabelledCorpus(corpus), None, 64, [masker], group_by_length=True)
    return backbone, masker


def without_picked_tokens(rows: list[Row], masker: MaskingStrategy, tokenizer: Any) -> list[Row]:
    corpus = tokenise(rows, tokenizer, _MOST_TOKENS)
    masker.rate = masker.first_rate
    batch = masker.mask(Collator(corpus)[0, np.arange(len(rows))])
    picked = batch.picked[: corpus.lengths.sum()].split(corpus.lengths.tolist())

    masked_rows = []
    for (text,), own_picked in zip(rows, picked, strict=True):
        spans = tokenizer(text, return_offsets_mapping=True).offset_mapping
        masked_rows.append((without_spans(text, compress(spans, own_picked.tolist())),))
    return masked_rows


def with_relabelled(lesson: Lesson, masker: MaskingStrategy, tokenizer: Any) -> Lesson:
    """Add a masked copy of each text, which the blend labels anew."""
    masked_rows = without_picked_tokens(lesson.rows, masker, tokenizer)
    probabilities = np.vstack([lesson.probabilities, lesson.blend.predict_proba(masked_rows)])
    return replace(lesson, rows=lesson.rows + masked_rows, probabilities=probabilities)


def measure(
    lesson: Lesson, backbone: Backbone, recipe: Recipe = PLAIN, callbacks: Sequence[Callback] = ()
) -> dict[str, Any]:
    """Distil a student, and score it on the validation rows."""
    deadline = time.monotonic() + _A_DAY
    cpu = torch.device("cpu")
    student = distil(backbone, recipe, lesson.rows, lesson.probabilities, False, deadline, cpu, callbacks)

    texts = list(lesson.validation.text)
    with torch.no_grad():
        inputs = student.tokenizer(texts, padding=True, return_tensors="pt")
        answers = student.network(**inputs).logits.softmax(1).numpy()
    classes = lesson.blend.classes
    labels = lesson.validation.label
    return {
        "accuracy": scores_of(answers, classes, labels)["accuracy"],
        "blend_accuracy": scores_of(lesson.blend_answers, classes, labels)["accuracy"],
        "same_answers": (answers.argmax(1) == lesson.blend_answers.argmax(1)).mean(),
        "steps": student.steps,
    }


def measure_arm(
    lesson: Lesson, use: str, adapted: Callable[[], tuple[Backbone, MaskingStrategy]], seed: int
) -> dict[str, Any]:
    fresh = load_backbone(PLAIN, seed)
    if use == "plain":
        return measure(lesson, fresh)
    if use == "longer":
        return measure(lesson, fresh, replace(PLAIN, epochs=2 * PLAIN.epochs))

    backbone, masker = adapted()
    if use == "mlm_first":
        return measure(lesson, backbone)
    if use == "masked_inputs":
        return measure(lesson, fresh, callbacks=[MasksAsLearnt(masker)])
    doubled = with_relabelled(lesson, masker, fresh.tokenizer)
    return measure(doubled, fresh, replace(PLAIN, epochs=PLAIN.epochs // 2))


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--sets", nargs="+", default=["banking77", "stackoverflow", "tweet_emotion"])
    parser.add_argument("--draws", nargs="+", type=int, default=[0], help="each is its students' seed too")
    given = parser.parse_args()
    keep_freed_memory()
    quieten_libraries()

    for draw, name, masker in product(given.draws, given.sets, ["none", *MASKERS]):
        uses = ("plain", "longer") if masker == "none" else USES
        arms = [{"set": name, "draw": draw, "use": use, "masker": masker} for use in uses]
        arms = [arm for arm in arms if not is_recorded(given.records, arm)]
        if not arms:
            continue

        lesson = lesson_of(given.data_root, given.models, name, draw)
        adapted = cache(partial(adapt, lesson, masker, draw))  # one MLM phase serves a masker's three arms
        for arm in arms:
            started = time.monotonic()
            figures = measure_arm(lesson, arm["use"], adapted, draw)
            record(given.records, arm | figures | {"seconds": round(time.monotonic() - started)})


if __name__ == "__main__":
    main()
