"""The choices that docs/findings.md derives from the exploration, against its committed records."""

import json
from pathlib import Path

import pandas as pd
import pytest

from typhoon.config import compose

RESULTS = Path(__file__).parents[1] / "results"


def records(step):
    return pd.json_normalize([json.loads(file.read_text()) for file in (RESULTS / step).rglob("result.json")])


@pytest.mark.parametrize("masker", ["typhoon_stable", "loss"])
def test_the_default_sign_is_the_one_that_validation_preferred(masker):
    runs = records("explore").query("masker == @masker and seed < 3")
    means = runs.groupby("settings.masker.signal.sign")["metrics.validation.macro_f1"].mean()
    assert len(means) == 2
    assert compose([f"masker={masker}"])["masker"]["signal"]["sign"] == means.idxmax()
