"""A job's text, tokenised for both phases."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typhoon.data.cache import CorpusCache
from typhoon.data.corpus import Corpus
from typhoon.data.summary import overlap_warnings, summarise
from typhoon.errors import InputError
from typhoon.runs.checks import has_mlm
from typhoon.runs.engine import LabelledCorpus
from typhoon.runs.job import Job

log = logging.getLogger(__name__)

HELD_OUT_EVERY, MOST_HELD_OUT = 20, 500  # documents, when no task gives validation text


@dataclass(frozen=True)
class Inputs:
    splits: dict[str, LabelledCorpus]
    mlm_train: LabelledCorpus
    mlm_validation: LabelledCorpus | None


def prepare(job: Job, tokenizer: Any) -> Inputs:
    """Also prints the summary of the data."""
    task = job.config["task"]
    folder = Path(job.config["speed"]["cache_dir"]).expanduser()
    cache = CorpusCache(folder, tokenizer, task["max_length"], task["never_mask"])
    splits = {
        name: LabelledCorpus(cache.tokenised(split.texts), split.labels)
        for name, split in job.data.splits.items()
    }
    if splits:
        truncated = {name: int(examples.corpus.truncated.sum()) for name, examples in splits.items()}
        log.info("\n".join(summarise(job.data, truncated)))
        for warning in overlap_warnings(job.data):
            log.warning(warning)

    documents = [(document,) for document in job.documents]
    if splits:
        validation: LabelledCorpus | None = LabelledCorpus(splits["validation"].corpus)
    else:
        held_out = set(documents[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY][:MOST_HELD_OUT]) - set(documents[:1])
        documents = [document for document in documents if document not in held_out]
        validation = LabelledCorpus(cache.tokenised(sorted(held_out), windows=True)) if held_out else None
        log.info(f"{len(job.documents) - len(documents):,} documents are held out, to measure the MLM loss.")

    parts = [splits["train"].corpus] if splits else []
    if documents:
        parts.append(cache.tokenised(documents, windows=True))
        log.info(f"Unlabelled text: {len(documents):,} documents in {len(parts[-1]):,} windows.")
    train = Corpus.concatenate(parts)
    if has_mlm(job.config) and not train.maskable.any():
        raise InputError(
            "No training token can be masked: all are unknown to the tokenizer, or in task.never_mask."
        )
    return Inputs(splits, LabelledCorpus(train), validation)
