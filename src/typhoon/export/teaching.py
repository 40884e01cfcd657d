"""Has a blend label its pool, and makes a student of it."""

import logging
import time
from pathlib import Path

import numpy as np

from typhoon.auto.encoder_list import DEFAULT_LIST, read_encoder_list, suited_encoders
from typhoon.auto.encoders import ENCODER
from typhoon.errors import InputError
from typhoon.export.masked_texts import masked_copies
from typhoon.export.student import Recipe, distil, load_backbone
from typhoon.export.texts import MOST_ROWS, different_rows
from typhoon.export.vocabulary import cut_to_scripts
from typhoon.export.writing import Network
from typhoon.hardware import choose_device
from typhoon.inference.blended_model import BlendedModel
from typhoon.inference.manifest import read_blend_file
from typhoon.inference.trained_rows import rows_of_search
from typhoon.stats.resampling import Array
from typhoon.tables.row_keys import text_key
from typhoon.tables.rows import Row

log = logging.getLogger(__name__)

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
TINY_ENGLISH = Recipe(BERT_TINY, learning_rate=1e-3, epochs=5, least_steps=600, masks_texts=True)
LEAST_TEXTS = 300  # without a label
_HELD_OUT = (60, 500)  # the least and the most. In between, it is a tenth
_TEACHING_SHARE = 0.5  # of the time
_CHECKING_SHARE = 0.1
_CHARACTERS_AT_ONCE = 30_000


def student_of(
    blend: BlendedModel, more_rows: list[Row], size: str, deadline: float, device: str, seed: int
) -> tuple[Network, list[Row], Array]:
    """Return a student, the texts that it has not seen, and the blend's logits for them."""
    labels, own_pool = rows_of_search(blend.folder)
    labelled_keys = set(map(text_key, labels))
    pool = [row for row in different_rows(own_pool + more_rows) if text_key(row) not in labelled_keys]
    if len(pool) < LEAST_TEXTS:
        where = (
            ""
            if labels or own_pool
            else " The blend's own pool is in its search's work folder, which is not here."
        )
        raise InputError(
            f"The pool is too small: a student needs {LEAST_TEXTS} different texts with no label, and "
            f"there are {len(pool):,}.{where} Give more as --pool. They need no labels."
        )

    started = time.monotonic()
    recipe, base_model = _recipe(blend, pool, size)
    backbone = load_backbone(recipe, seed)
    deadline += time.monotonic() - started  # it may have been a download, which does not count
    seconds = deadline - time.monotonic()

    held_out = int(np.clip(len(pool) // 10, *_HELD_OUT))
    log.info(f"The blend labels up to {min(len(pool), MOST_ROWS):,} texts.")
    teaching_deadline = deadline - (1 - _TEACHING_SHARE) * seconds
    logits = _teach(blend, pool[:MOST_ROWS], teaching_deadline)
    held_out = min(held_out, max(_HELD_OUT[0], len(logits) // 10))

    rows = [*pool[held_out : len(logits)], *labels]
    given = np.array([np.isin(blend.classes, names) for names in labels.values()]).reshape(
        -1, len(blend.classes)
    )
    probabilities = np.vstack([blend.kind.probabilities(logits[held_out:]), given])

    facts = {"student": size, "texts": len(rows)}
    if recipe.masks_texts and time.monotonic() < teaching_deadline:
        log.info("The blend labels a masked copy of each text.")
        copies = masked_copies(rows, backbone.tokenizer, seed)
        copy_logits = _teach(blend, copies, teaching_deadline)
        rows += copies[: len(copy_logits)]
        probabilities = np.vstack([probabilities, blend.kind.probabilities(copy_logits)])
        facts["masked_copies"] = len(copy_logits)

    log.info(f"A {size} student learns from {len(rows):,} texts.")
    has_topics = blend.kind.name == "multi_label"
    training_deadline = deadline - _CHECKING_SHARE * seconds
    student = distil(
        backbone, recipe, rows, probabilities, has_topics, training_deadline, choose_device(device)
    )
    tokenizer = cut_to_scripts(student.network, student.tokenizer, (text for row in rows for text in row))

    facts |= {"steps": student.steps, "planned_steps": student.planned_steps}
    network = Network(student.network, tokenizer, student.max_length, base_model, facts)
    return network, pool[:held_out], logits[:held_out]


def _recipe(blend: BlendedModel, pool: list[Row], size: str) -> tuple[Recipe, str]:
    """Choose where a student starts. Also returns the hub's name for that, or a folder's hash."""
    suited = suited_encoders(read_encoder_list(DEFAULT_LIST), pool)[0]
    if size == "tiny" and suited.language == "english":
        return TINY_ENGLISH, BERT_TINY

    # A blend of TF-IDF alone, or of static embeddings, has no network of its own.
    path = name = suited.path
    own = blend.folder / "features" / ENCODER / "encoder"
    if Path(own, "config.json").is_file():
        origin = read_blend_file(blend.folder).origin
        path = str(own)
        name = origin.encoders.get(ENCODER, "") if origin else ""
    if size == "tiny":
        return Recipe(path, learning_rate=3e-4, epochs=6, least_steps=400, layers=2), name
    return Recipe(path, learning_rate=1e-4, epochs=3, least_steps=200), name


def _teach(blend: BlendedModel, rows: list[Row], deadline: float) -> Array:
    """Give the blend's logits for the first rows, as many as the time allows and `LEAST_TEXTS` at least."""
    characters = sum(len(text) for row in rows for text in row)
    step = max(1, _CHARACTERS_AT_ONCE * len(rows) // characters)
    parts = []
    for start in range(0, len(rows), step):
        if start >= LEAST_TEXTS and time.monotonic() > deadline:
            break
        parts.append(blend.logits(rows[start : start + step]))
    return np.concatenate(parts)
