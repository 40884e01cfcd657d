"""Chooses the terms of TF-IDF. No term that only one text has is named, so a model can be handed on."""

from collections import defaultdict

import numpy as np

from typhoon.auto.labelled_pool import LabelledPool
from typhoon.inference.boilerplate import WORD
from typhoon.inference.tfidf import Analyzer, Tfidf, Vocabulary

# Each analyzer, and its buckets for the other terms. Character n-grams also suit scripts without spaces.
_ANALYZERS = [
    (Analyzer(word_pattern=r"\S+", ngram_lengths=[2, 3, 4, 5]), 8192),
    (Analyzer(word_pattern=rf"{WORD.pattern}|[^\w\s]"), 2048),
]
_MOST_TERMS = 50_000  # of each analyzer
_MOST_WEIGHTS = 8_000_000  # terms times classes, likewise


def fit_tfidf(data: LabelledPool) -> Tfidf:
    documents = _documents(data)
    most_terms = min(_MOST_TERMS, _MOST_WEIGHTS // len(data.classes))

    vocabularies = []
    for analyzer, buckets in _ANALYZERS:
        terms, counts = analyzer.count(documents)
        frequencies = np.bincount(counts.indices, minlength=len(terms))
        commonest = np.argsort(-frequencies, kind="stable")[:most_terms]

        idf = {}
        for index in sorted(commonest, key=terms.__getitem__):
            if frequencies[index] > 1:
                idf[terms[index]] = _idf(frequencies[index], len(documents))
        bucket_idf = _idf(1, len(documents))
        vocabularies.append(Vocabulary(analyzer=analyzer, idf=idf, buckets=buckets, bucket_idf=bucket_idf))
    return Tfidf(vocabularies)


def _documents(data: LabelledPool) -> list[str]:
    """List the texts in which terms are counted. A row and its near-copies are one."""
    parts: dict[int, list[str]] = defaultdict(list)
    for text, row in zip(data.copies.texts, data.user_rows, strict=True):
        parts[text] += row
    return ["\n".join(own) for own in parts.values()]


def _idf(frequency: int, documents: int) -> float:
    return round(1 + float(np.log((1 + documents) / (1 + frequency))), 4)
