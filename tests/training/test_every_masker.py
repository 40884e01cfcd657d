"""What every masker must do. A new YAML file in conf/masker joins these tests by being there."""

from pathlib import Path

import numpy as np
import pytest
import torch

from tests import tiny
from tests.composing import compose
from tests.interruptions import crashing_at
from tests.outputs import assert_identical, rows
from typhoon.config import resolved
from typhoon.data.corpus import LabelledCorpus
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.training.components import build

FILES = sorted(file.stem for file in (Path(__file__).parents[2] / "conf/masker").glob("*.yaml"))
ARMS = [f"masker={name}" for name in FILES if name != "none"] + [
    "masker=typhoon delta=max",
    "masker=typhoon_stable masker.placebo=true",
    "masker=typhoon_stable masker.rate=0.4 masker.final_rate=0.2",
    "masker=span masker.rate=0.4 masker.final_rate=0.2 corruption=bert",
]


@pytest.fixture(params=ARMS)
def arm(request, tmp_path):
    overrides = request.param.split()
    if "scores" in compose(overrides).masker:
        scores = [{"token": token, "score": rank % 7} for rank, token in enumerate(tiny.WORDS)]
        overrides.append(f"masker.scores={tiny.save_rows(tmp_path / 'scores.jsonl', scores)}")
    return overrides


@pytest.mark.slow
def test_it_meets_the_budget(arm):
    config, corpus = resolved(compose(arm)), tiny.corpus(tiny.sentences(2500, longest=30), never_mask=["a"])
    masker = build(config["masker"]).prepare(
        tiny.vocabulary(), corpus, 0, build(config["corruption"], "corruption")
    )
    phase = MaskedLanguageModelling(
        tiny.model(dtype=torch.float32, num_hidden_layers=1), Optimisation(20, 0.01)
    )
    tiny.trainer().fit(phase, LabelledCorpus(corpus), None, 125, [masker])
    assert phase.summary()["realised_rate"] == pytest.approx(0.3, abs=0.015)


@pytest.mark.slow
def test_it_resumes_exactly(arm, run, tmp_path):
    unbroken = run(*arm, "finetune.epochs=1", f"output_root={tmp_path / 'unbroken'}")
    with crashing_at("mlm", step=8):
        run(*arm, "finetune.epochs=1", "checkpoint.every_seconds=0")
    resumed = run(*arm, "finetune.epochs=1")
    assert "Resuming mlm" in resumed.log.read_text()
    assert_identical(resumed, unbroken)


@pytest.fixture(scope="module")
def without_dropout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "steady"
    return tiny.save_backbone(folder, hidden_dropout_prob=0, attention_probs_dropout_prob=0)


@pytest.mark.slow
def test_two_ranks_equal_one_process_with_the_same_global_batch(arm, run, tmp_path, without_dropout):
    # The last step has one example, so a rank has nothing to do in it.
    settings = (
        *arm,
        f"backbone.path={without_dropout}",
        "mlm.batch_size=17",
        "mlm.learning_rate=1e-3",
        "finetune.epochs=0",
    )
    one, two = run(*settings), run(*settings, "trainer=ddp", f"output_root={tmp_path / 'two'}")
    assert two.read_record()["hardware"]["devices"] == 2
    expected, found = (folder.read_record()["mlm"] for folder in (one, two))
    assert found["realised_rate"] == expected["realised_rate"]
    assert found["fixed_mask_loss"] == pytest.approx(expected["fixed_mask_loss"], rel=1e-5)
    if one.token_rates.exists():
        columns = [
            [[float(row[key]) for key in ("count", "weight", "rate")] for row in rows(each.token_rates)]
            for each in (one, two)
        ]
        np.testing.assert_allclose(*columns, rtol=1e-3, atol=1e-8)
