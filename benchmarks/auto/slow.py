"""Measures what `tuned` and `mlm` add to the blend: python -m benchmarks.auto.slow DATA_ROOT RECORDS

All candidates that fit into the time are fitted once, `tuned` also where a search would leave it out.
The blend is then made with and without the slow ones.
"""

import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.auto.sheets import is_recorded, parser_of, read_set, record, scores_of, with_random_labels
from typhoon.auto.candidates import Candidate
from typhoon.auto.default_candidates import default_candidates
from typhoon.auto.encoder_choice import choose_encoders
from typhoon.auto.estimate import Blend
from typhoon.auto.labelled_pool import LabelledPool
from typhoon.auto.search import SearchSettings
from typhoon.auto.state import Fit, OutOfTime, SearchState
from typhoon.auto.user_sheet import UserSheet
from typhoon.inference.boilerplate import without_boilerplate
from typhoon.launch.process_state import keep_freed_memory, quieten_libraries

SLOW = ("tuned", "mlm", "mlm_pool")
ARMS = {"neither": (), "tuned": ("tuned",), "mlm": ("mlm", "mlm_pool")}


def fit_all(sheet: pd.DataFrame, minutes: float, work: Path) -> tuple[SearchState, list[Candidate]]:
    data = LabelledPool.of(UserSheet.read(sheet, {"kind": "classification"}), seed=0)
    encoders = {encoder.path: encoder for encoder in SearchSettings(work, minutes, 0).encoders_for(data)}
    trial = SearchState(data, work, time.monotonic() + 60 * minutes, encoders, torch.device("cpu"))
    state = choose_encoders(trial, next(iter(encoders)), is_incumbent=False)

    fitted = []
    for candidate in default_candidates(state.encoders):
        suits = candidate.name == "tuned" or not candidate.skip_reason(state)
        has_its_base = candidate.builds_on in (None, *state.fits)
        if suits and has_its_base and candidate.estimate_seconds(state) < state.seconds_left:
            with suppress(OutOfTime):
                started = time.monotonic()
                state.fits[candidate.name] = Fit(candidate.cross_validate(state), time.monotonic() - started)
                fitted.append(candidate)
                print(f"{candidate.name}: {state.fits[candidate.name].seconds:.0f} s", flush=True)
    return state, fitted


def measure(state: SearchState, fitted: list[Candidate], scored: pd.DataFrame) -> Iterator[dict[str, Any]]:
    data = state.data
    rows = [without_boilerplate((text,), data.boilerplate) for text in scored.text]
    final_scores = {candidate: candidate.final_scores(state, rows) for candidate in fitted}

    for arm, added in ARMS.items():
        if not set(added) <= state.fits.keys():
            continue
        members = [each for each in fitted if each.name not in SLOW or each.name in added]
        held_out_scores = np.stack([state.fits[member.name].scores for member in members])
        prior_weights = np.array([member.prior_weight for member in members])
        blend = Blend.fit(data, held_out_scores, prior_weights, data.folds[-1].training)

        logits = blend.bias + np.tensordot(blend.weights, [final_scores[member] for member in members], 1)
        yield {
            "arm": arm,
            **scores_of(blend.kind.probabilities(logits), data.classes, scored.label),
            "weights": dict(zip([member.name for member in members], blend.weights.tolist(), strict=True)),
            "seconds": sum(state.fits[member.name].seconds for member in members),
            "threads": torch.get_num_threads(),
        }


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    given = parser.parse_args()

    keep_freed_memory()
    quieten_libraries()
    for draw, name in itertools.product(given.draws, given.sets):
        settings = {"set": name, "split": given.split, "draw": draw, "minutes": given.minutes}
        if not is_recorded(given.records, settings):
            rows, scored = read_set(given.data_root, name, given.split, whole=True)
            with tempfile.TemporaryDirectory() as work:
                state, fitted = fit_all(with_random_labels(rows, draw), given.minutes, Path(work))
                for figures in list(measure(state, fitted, scored)):
                    record(given.records, settings | figures)


if __name__ == "__main__":
    main()
