"""Objectives, and what is trained, in whole runs."""

import pytest

from tests.interruptions import crashing_at, steps_taken
from tests.outputs import assert_identical
from typhoon.cli.mask_preview import masking_of
from typhoon.errors import InputError

OWN_HEAD = "+objective.terms.place={_target_:tests.models.test_weighted_sum.GuessThePosition,weight:0.1}"


@pytest.mark.slow
def test_a_run_with_heads_adapters_and_accumulation_resumes_exactly(run, tmp_path):
    settings = ["objective=mlm_simcse", OWN_HEAD, "mlm.trainable=lora", "mlm.head_warmup.steps=3"]
    settings += ["mlm.vocabulary=corpus", "trainer.accumulate_grad_batches=2", "finetune.max_steps=1"]
    with steps_taken() as steps:
        unbroken = run(*settings, f"output_root={tmp_path / 'unbroken'}")
    assert steps[2:4] == [("mlm.head_warmup", 3), ("mlm", 1)]
    assert {"mlm_loss", "simcse_loss", "place_loss"} < unbroken.read_record()["mlm"]["curve"][0].keys()

    with crashing_at("mlm", step=8):
        run(*settings, "checkpoint.every_seconds=0")
    with steps_taken() as steps:
        resumed = run(*settings)
    assert ("mlm", 7) not in steps
    assert_identical(resumed, unbroken)


def test_simcse_alone_needs_no_other_setting(run):
    record = run("objective=simcse", "mlm.max_steps=2", "finetune.epochs=0").read_record()
    (point,) = record["mlm"]["curve"]
    assert point["loss"] == point["simcse_loss"] > 0
    assert "mlm_loss" not in point


def test_the_preview_gives_a_masker_the_adapted_model(run):
    folder = run(
        "masker=attention", "masker.strength=1", "masker.rate=0.5", "mlm.max_steps=1", "finetune.epochs=0"
    )
    note, _, sample = masking_of("the cat sat far", folder, samples=1)
    assert str(folder.adapted_model) in note
    assert str(sample).count("[MASK]") == 2


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ("objective=simcse masker=typhoon", "masker=random"),
        ("objective=simcse masker=none", "masker=none"),
        ("objective=simcse mlm.batch_size=3 trainer.accumulate_grad_batches=2", "mlm.batch_size"),
        ("objective=mlm_simcse objective.terms.simcse.temperature=0", "objective.terms.simcse.temperature"),
        ("objective=mlm_simcse objective.terms.simcse.weight=-1", "objective.terms.simcse.weight"),
        ("objective.terms.mlm._target_=torch.nn.Identity", "Objective"),
        ("mlm.trainable=lora mlm.lora.layers=[q_lin] mlm.head_warmup.steps=2", "q_lin"),
        ("masker=attention masker.layer=2 mlm.head_warmup.steps=2", "layer 2"),
    ],
)
def test_a_bad_setting_is_refused_before_any_step(run, settings, named):
    with steps_taken() as steps, pytest.raises(InputError, match=named):
        run(*settings.split())
    assert not steps
