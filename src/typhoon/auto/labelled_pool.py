"""A user's labelled rows and pool as the candidates read them, and the folds that they all share."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from typhoon.auto.class_list import class_text
from typhoon.auto.copies import Copies, find_copies
from typhoon.auto.filled_sheets import FilledSheets
from typhoon.auto.linear import Indices
from typhoon.auto.search_folder import SearchFolder
from typhoon.auto.task_adapters import Labels, Mask, TaskAdapter
from typhoon.auto.user_sheet import Entry, UserSheet
from typhoon.errors import InputError
from typhoon.inference.boilerplate import find_boilerplate, without_boilerplate
from typhoon.seeds import stream_seed
from typhoon.spec import TaskSpec
from typhoon.store.hashes import digest
from typhoon.tables.row_keys import copy_key
from typhoon.tables.rows import Row

_FEW_TEXTS = 200
_TEXTS_FOR_BOILERPLATE = 300
_MOSTLY_WORDS = 0.75  # the share of the classes' names that are no codes

MOST_CHARACTERS = 20_000  # of a text, that an encoder reads

# A larger pool is sampled.
MOST_POOL_ROWS = 20_000
MOST_POOL_CHARACTERS = 1_500_000
MOST_POOL_SCORES = 5_000_000  # rows times classes


@dataclass(frozen=True)
class Fold:
    """The rows of one fit, as places in `LabelledPool.rows`."""

    number: int
    training: Indices  # the labelled rows that it learns from
    examples: Indices  # those, and the names of classes
    held_out: Indices  # the labelled rows that it is scored on
    pool: Indices  # without the near-copies of those


@dataclass(frozen=True)
class LabelledPool:
    """Its `rows` are the labelled ones, then one for each class whose name is no code, and then the pool."""

    sheet: UserSheet
    seed: int
    entries: list[Entry]
    rows: list[Row]  # without the boilerplate
    boilerplate: frozenset[int]
    labels: Labels
    named_classes: Indices  # the class of each name's row
    uses_names: bool
    copies: Copies
    fold_numbers: Indices  # the fold that holds each labelled row out
    filled_sheets: FilledSheets = field(default_factory=FilledSheets)

    @classmethod
    def read(cls, source: Any, settings: Mapping[str, Any], seed: int, out: Path | None = None) -> Self:
        """Read a table, and write nothing.

        Args:
            source: A path, a DataFrame or a Dataset.
            settings: See `UserSheet.read`.
            seed: It draws the folds, and the sample of a large pool.
            out: The search's folder, in which the user may have typed more labels.
        """
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
        sheet = UserSheet.read(source, settings)
        if out is None:
            return cls.of(sheet, int(seed))

        folder = SearchFolder(out, sheet.file)
        folder.check()
        sheet, filled_sheets = FilledSheets.read(folder, sheet)
        return replace(cls.of(sheet, int(seed)), filled_sheets=filled_sheets)

    @classmethod
    def of(cls, sheet: UserSheet, seed: int) -> Self:
        # Shuffled by a hash of the text, so that a new label or row leaves the rest of a sample as it is.
        shuffled = sorted(sheet.entries, key=lambda entry: digest([seed, entry.text]))
        boilerplate = find_boilerplate(_different_texts(shuffled, _TEXTS_FOR_BOILERPLATE))

        labelled = [entry for entry in sheet.entries if entry.label is not None]
        labelled_rows = [without_boilerplate(entry.text, boilerplate) for entry in labelled]
        index_of = {name: index for index, name in enumerate(sheet.classes)}
        adapter = sheet.adapter
        labels = [adapter.label_of([index_of[name] for name in entry.label or ()]) for entry in labelled]

        names = _name_entries(sheet)
        pool, pool_rows = _choose_pool(shuffled, labelled_rows, boilerplate, len(sheet.classes))
        copies = find_copies(labelled_rows, pool_rows)
        data = cls(
            sheet=sheet,
            seed=seed,
            entries=[*labelled, *names.values(), *pool],
            rows=[*labelled_rows, *(entry.text for entry in names.values()), *pool_rows],
            boilerplate=boilerplate,
            labels=adapter.labels(labels),
            named_classes=np.array(list(names), np.int64),
            uses_names=bool(names),
            copies=copies,
            fold_numbers=deal_folds(copies.groups, adapter.kind.strata(labels), seed),
        )
        if not data.can_learn_from(data.folds[-1]):
            cause = "has labels of only one class" if labels else "has no labels"
            advice = "Label some rows of two classes or more."
            if sheet.is_declared and adapter.has_one_class and len(sheet.task.text) == 1:
                advice += " Or give the classes descriptions, as their names are codes."
            raise InputError(f"{sheet.table.source} {cause}. {advice}")
        return data

    @property
    def task(self) -> TaskSpec:
        return self.sheet.task

    @property
    def adapter(self) -> TaskAdapter:
        return self.sheet.adapter

    @property
    def classes(self) -> tuple[str, ...]:
        return self.sheet.classes

    @property
    def groups(self) -> Indices:
        """Each labelled row's group, which its copies and near-copies share."""
        return self.copies.groups

    @property
    def labelled_rows(self) -> list[Row]:
        return self.rows[: len(self.labels)]

    @property
    def labelled_texts(self) -> list[Row]:
        """The labelled rows as the user has them."""
        return [entry.text for entry in self.entries[: len(self.labels)]]

    @property
    def names(self) -> Indices:
        return len(self.labels) + np.arange(len(self.named_classes))

    @property
    def example_rows(self) -> list[Row]:
        """The labelled rows and the names."""
        return self.rows[: len(self.example_labels)]

    @property
    def user_rows(self) -> list[Row]:
        """The labelled rows and the pool, without the names."""
        return self.labelled_rows + self.rows[len(self.example_labels) :]

    @cached_property
    def example_labels(self) -> Labels:
        return np.concatenate([self.labels, self.named_classes])

    @property
    def pool(self) -> Indices:
        return np.arange(len(self.example_labels), len(self.rows))

    @cached_property
    def random_rows(self) -> Indices:
        """The labelled rows that no model has chosen, and that can so stand for new rows."""
        return np.flatnonzero([not entry.is_chosen for entry in self.entries[: len(self.labels)]])

    @property
    def knows_all_names(self) -> bool:
        """Whether a class can be predicted though no row has it."""
        return self.uses_names and self.sheet.is_declared

    @cached_property
    def folds(self) -> list[Fold]:
        """The folds of cross-validation, and last one that holds nothing out, whose model is kept."""
        folds = []
        for number in range(self.fold_numbers.max(initial=-1) + 2):
            is_held_out = self.fold_numbers == number
            training = np.flatnonzero(~is_held_out)

            examples = training
            if self.uses_names:
                # Unless all classes are listed, only its rows make a name known, and a fold may lack those.
                is_known = np.isin(self.named_classes, self.labels[training]) | self.knows_all_names
                examples = np.concatenate([training, self.names[is_known]])

            copies = self.copies.in_pool[:, np.unique(self.groups[is_held_out])].sum(1)
            folds.append(
                Fold(number, training, examples, np.flatnonzero(is_held_out), self.pool[copies == 0])
            )
        return folds

    def can_learn_from(self, fold: Fold) -> bool:
        return self.adapter.can_learn_from(self.example_labels[fold.examples])

    def classes_learnt_by(self, fold: Fold) -> Mask:
        return self.adapter.multi_hot(self.example_labels[fold.examples]).sum(0) > 0

    @cached_property
    def learnt(self) -> Mask:
        """[labelled rows, classes] whether the fold that holds a row out has an example of a class."""
        by_fold = np.array([self.classes_learnt_by(fold) for fold in self.folds])
        return by_fold[self.fold_numbers]

    @cached_property
    def texts_in_class(self) -> Indices:
        """Count each class's labelled texts, with near-copies as one."""
        multi_hot = self.adapter.multi_hot(self.labels)
        return np.array([len(set(self.groups[is_example])) for is_example in multi_hot.T])

    @cached_property
    def is_only_example(self) -> Mask:
        """Whether each labelled row has a class that no other text has."""
        multi_hot = self.adapter.multi_hot(self.labels)
        return multi_hot @ (self.texts_in_class == 1)

    def key(self) -> str:
        """Hash all that a fit reads of it."""
        kind = self.adapter.kind
        names = [self.uses_names, self.knows_all_names]
        return digest([kind.name, kind.classes, self.rows, self.labels.tolist(), names, self.seed])


def _different_texts(entries: list[Entry], count: int) -> list[str]:
    texts: dict[Row, str] = {}
    for entry in entries:
        texts[copy_key(entry.text)] = "\n".join(entry.text)
        if len(texts) == count:
            break
    return list(texts.values())


def _name_entries(sheet: UserSheet) -> dict[int, Entry]:
    """Make a row of each class's name, by the class's index. A name is no example of a pair or of topics."""
    if not sheet.adapter.has_one_class or len(sheet.task.text) > 1:
        return {}
    entries = {}
    for index, name in enumerate(sheet.classes):
        text = class_text(name, sheet.descriptions.get(name))
        if text:
            entries[index] = Entry((text,), None, (name,))

    # Among words, a name such as w2 is likely one too. With no label, its class has nothing else to go by.
    if len(entries) >= _MOSTLY_WORDS * len(sheet.classes):
        labelled = {entry.label for entry in sheet.entries}
        for index, name in enumerate(sheet.classes):
            if index not in entries and (name,) not in labelled:
                entries[index] = Entry((str(name),), None, (name,))
    return dict(sorted(entries.items())) if len(entries) > 1 else {}


def _choose_pool(
    entries: list[Entry], labelled_rows: list[Row], boilerplate: frozenset[int], classes: int
) -> tuple[list[Entry], list[Row]]:
    """Take one entry for each text that has no label, up to the limits. Also returns their rows."""
    most_rows = min(MOST_POOL_ROWS, MOST_POOL_SCORES // classes)
    seen = set(map(copy_key, labelled_rows))
    pool: list[Entry] = []
    rows = []
    characters = 0
    for entry in entries:
        row = without_boilerplate(entry.text, boilerplate)
        key = copy_key(row)
        if key in seen:
            continue
        characters += sum(min(len(text), MOST_CHARACTERS) for text in row)
        if len(pool) == most_rows or characters > MOST_POOL_CHARACTERS:
            break
        seen.add(key)
        pool.append(entry)
        rows.append(row)
    return pool, rows


def deal_folds(groups: Indices, strata: Sequence[Any], seed: int) -> Indices:
    """Deal each class's groups out to the folds in turn, and return each row's fold.

    scikit-learn's `StratifiedGroupKFold` refuses labels of which no class has a row for each fold.
    """
    if not len(groups):
        return groups
    strata_in_group = defaultdict(list)
    for group, stratum in zip(groups, strata, strict=True):
        strata_in_group[group].append(stratum)
    main_stratum = {}
    for group, own_strata in strata_in_group.items():
        main_stratum[group] = Counter(own_strata).most_common(1)[0][0]

    shuffled = np.random.default_rng(stream_seed(seed, "folds")).permutation(len(main_stratum))
    in_turn = sorted(shuffled, key=main_stratum.__getitem__)
    fold_of_group = np.empty(len(in_turn), np.int64)
    fold_of_group[in_turn] = np.arange(len(in_turn)) % fold_count(list(main_stratum.values()))
    return fold_of_group[groups]


def fold_count(strata: Sequence[Any]) -> int:
    """Choose the number of folds, given each text's class.

    A held-out row of a small class has all its classmates in training, while the rival classes lack a fold's
    share of theirs. With few and uneven labels that flatters the estimate, so the folds are made smaller.
    """
    sizes = Counter(strata).values()
    is_uneven = max(sizes) > 2 * min(sizes)
    return 10 if is_uneven and len(strata) < _FEW_TEXTS else 5
