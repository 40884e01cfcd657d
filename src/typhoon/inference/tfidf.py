"""TF-IDF vectors, and all that a saved model needs to compute them.

It counts terms as scikit-learn's `TfidfVectorizer` does with `sublinear_tf=True`. That class is not used, as
importing it would take most of a prediction's time, and as it has no place for terms that go unnamed.
"""

import json
import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter
from scipy import sparse

from typhoon.errors import InputError
from typhoon.tables.rows import Row

_FILE = "tfidf.json"
_VERSION_1_FILE = "terms.json"
_DIGIT = re.compile(r"\d")


class Analyzer(BaseModel):
    """Says how a text is cut into terms, once it is in lower case."""

    word_pattern: str
    ngram_lengths: list[int] = []  # of characters in a word with a space at each end. Empty: whole words

    def count(self, texts: Sequence[str]) -> tuple[list[str], sparse.csr_array]:
        """List the terms in the order of their first use, and count them: [texts, terms]."""
        words, word_counts = _count(re.findall(self.word_pattern, text.lower()) for text in texts)
        if not self.ngram_lengths:
            return words, word_counts

        # A word is cut into n-grams once, however many texts have it.
        ngrams, ngram_counts = _count(map(self._ngrams, words))
        return ngrams, word_counts @ ngram_counts

    def _ngrams(self, word: str) -> list[str]:
        padded = f" {word} "
        ngrams = []
        for length in self.ngram_lengths:
            ngrams += [padded[start : start + length] for start in range(len(padded) - length + 1)]
        return ngrams


def _count(term_lists: Iterable[list[str]]) -> tuple[list[str], sparse.csr_array]:
    column_of: dict[str, int] = {}
    columns = []
    row_ends = [0]
    for terms in term_lists:
        columns += [column_of.setdefault(term, len(column_of)) for term in terms]
        row_ends.append(len(columns))

    ones = np.ones(len(columns), np.float32)
    shape = (len(row_ends) - 1, len(column_of))
    counts = sparse.csr_array((ones, np.array(columns, np.int32), np.array(row_ends, np.int32)), shape)
    counts.sum_duplicates()
    return list(column_of), counts


class Vocabulary(BaseModel):
    """One analyzer's terms, each with its inverse document frequency.

    Any other term is counted in one of a few `buckets`, by a short hash, unless it has a digit. So a model
    can learn from a word that only one text has, and need not name it.
    """

    analyzer: Analyzer
    idf: dict[str, float]
    buckets: int = 0
    bucket_idf: float = 0

    def vectors(self, texts: Sequence[str]) -> sparse.csr_array:
        """Make each text's unit vector."""
        terms, counts = self.analyzer.count(texts)
        columns = self._columns(terms)
        is_counted = columns >= 0
        counts = counts[:, is_counted]

        idf = np.array([*self.idf.values(), *[self.bucket_idf] * self.buckets], np.float32)
        indices = columns[is_counted][counts.indices]
        weights = (1 + np.log(counts.data)) * idf[indices]
        vectors = sparse.csr_array((weights, indices, counts.indptr), (len(texts), len(idf)))
        vectors.sum_duplicates()

        lengths = np.sqrt(vectors.power(2).sum(1))
        vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
        return vectors

    def _columns(self, terms: list[str]) -> NDArray[np.int32]:
        """Find each term's own column or its bucket's, and -1 if it has neither."""
        column_of = dict(zip(self.idf, range(len(self.idf)), strict=True))
        columns = []
        for term in terms:
            if term in column_of:
                columns.append(column_of[term])
            elif self.buckets and not _DIGIT.search(term):
                columns.append(len(self.idf) + zlib.crc32(term.encode(errors="replace")) % self.buckets)
            else:
                columns.append(-1)
        return np.array(columns, np.int32)


_VOCABULARIES = TypeAdapter(list[Vocabulary])


class Tfidf:
    """The vectors of several vocabularies, side by side."""

    def __init__(self, vocabularies: list[Vocabulary]) -> None:
        self.vocabularies = vocabularies

    def of_rows(self, rows: Sequence[Row]) -> sparse.csr_array:
        """Make one vector for each row. A pair's has the terms of each text, and those that both have."""
        parts = []
        for texts in zip(*rows, strict=True):
            by_vocabulary = [vocabulary.vectors(texts) for vocabulary in self.vocabularies]
            parts.append(sparse.hstack(by_vocabulary, "csr"))
        if len(parts) == 2:
            parts.append(parts[0].minimum(parts[1]))
        return sparse.hstack(parts, "csr")

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(_VOCABULARIES.dump_python(self.vocabularies)), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            if (folder / _VERSION_1_FILE).exists():
                stored = _from_version_1(folder / _VERSION_1_FILE)
            else:
                stored = json.loads((folder / _FILE).read_bytes())
            return cls(_VOCABULARIES.validate_python(stored))
        except ValueError as error:
            raise InputError(f"Cannot load TF-IDF's terms from {folder}: they are damaged.") from error


def _from_version_1(file: Path) -> list[dict[str, object]]:
    """Add the settings that the first blends were all made with, and did not store."""
    ngrams, words = json.loads(file.read_bytes())
    return [
        {"analyzer": {"word_pattern": r"\S+", "ngram_lengths": [2, 3, 4, 5]}, "idf": ngrams},
        {"analyzer": {"word_pattern": r"\w+|[^\w\s]"}, "idf": words},
    ]
