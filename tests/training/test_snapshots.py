import pytest
import torch
from safetensors.torch import load_file

from tests.interruptions import crashing_at, steps_taken
from tests.outputs import assert_identical
from typhoon.errors import InputError
from typhoon.models.masked_lm import MaskedLanguageModelling

BRIEF = ["masker=random", "finetune.max_steps=1", "export.adapted_model=true"]
CURVE = [*BRIEF, "mlm.snapshots=[7,0,3,10]"]
CONSTANT_RATE = ["mlm.schedule._target_=transformers.get_constant_schedule_with_warmup", "mlm.warmup=0"]


def adapted_weights(folder):
    return load_file(folder.adapted_model / "model.safetensors")


@pytest.mark.slow
def test_one_phase_gives_each_snapshot_with_the_tokens_seen_by_then(run, monkeypatch):
    tokens = []
    original = MaskedLanguageModelling.on_train_batch_end

    def count(self, outputs, batch, batch_idx):
        tokens.append(int(batch.counted_tokens().sum()))
        original(self, outputs, batch, batch_idx)

    monkeypatch.setattr(MaskedLanguageModelling, "on_train_batch_end", count)
    settings = [*CURVE, *CONSTANT_RATE, "mlm.group_by_length=true", "mlm.vocabulary=corpus"]
    folders = {step: run(*settings, f"finetune.from_step={step}") for step in (7, 0)}
    assert len(tokens) == 10
    for step, folder in folders.items():
        record = folder.read()
        assert (record.finetune.from_step, record.finetune.from_tokens_seen) == (step, sum(tokens[:step]))
        assert record.mlm.tokens_seen == sum(tokens)

    # At a constant learning rate, a snapshot is the end of a shorter phase.
    shorter = run(*settings, "mlm.snapshots=[]", "mlm.max_steps=7")
    torch.testing.assert_close(adapted_weights(folders[7]), adapted_weights(shorter), rtol=0, atol=0)
    assert folders[7].read().finetune.curve == shorter.read().finetune.curve
    control = run(*settings, "masker=none", "finetune.from_step=3")
    torch.testing.assert_close(adapted_weights(folders[0]), adapted_weights(control), rtol=0, atol=0)
    assert "finetune.from_step" not in control.read().settings


@pytest.mark.slow
def test_snapshots_and_validation_by_steps_survive_a_resume(run, tmp_path):
    settings = [*CURVE, "finetune.from_step=3", "mlm.validate_every=3"]
    settings.append("trainer.accumulate_grad_batches=2")
    unbroken = run(*settings, f"output_root={tmp_path / 'unbroken'}")
    assert [point["step"] for point in unbroken.read().mlm.validation] == [3, 6, 9, 10]
    for step in (4, 7):
        with crashing_at("mlm", step):
            run(*settings, "checkpoint.every_seconds=0")
    assert_identical(run(*settings), unbroken)


def test_a_phase_does_not_resume_without_its_snapshots(run, tmp_path):
    with crashing_at("mlm", 5):
        run(*CURVE, "checkpoint.every_seconds=0")
    (snapshot,) = tmp_path.rglob("step-3.pt")
    snapshot.write_bytes(snapshot.read_bytes()[:100])
    with pytest.raises(InputError, match=r"step-3\.pt.*store\.rerun=adapt"):
        run(*CURVE)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["mlm.snapshots=[2,4]", "finetune.from_step=3"], r"from_step=3.*\[2, 4\]"),
        (["mlm.snapshots=[2,4]", "mlm.max_steps=3"], r"step 4.*max_steps=3"),
        (["mlm.snapshots=[2,11]"], r"step 11.*10 steps"),
        (["mlm.snapshots=[-1]"], r"mlm\.snapshots"),
    ],
)
def test_a_step_without_a_snapshot_is_refused_before_any_training(run, settings, message):
    with steps_taken() as steps, pytest.raises(InputError, match=message):
        run(*settings)
    assert not steps
