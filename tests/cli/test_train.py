import signal
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import torch
from lightning import Trainer

import typhoon
from tests.tiny import model, save_backbone, tokenizer
from typhoon.masking import RandomMasking


@pytest.mark.slow
def test_a_run_prints_its_data_its_progress_its_scores_and_its_model(command, tiny, tmp_path):
    status, out, err = command(*tiny, "trainer.enable_progress_bar=true")
    assert status == 0
    assert "35 rows" in out
    assert "mlm: 100%" in err
    assert "finetune: 100%" in err
    assert "validation  macro_f1" in out
    assert out.split()[-1] == str(next(tmp_path.rglob("model")))

    status, again, _ = command(*tiny)
    assert (status, again.split()[-1]) == (0, out.split()[-1])
    assert "already done" in again


@pytest.mark.parametrize("flag", ["-m", "--multirun"])
def test_the_flag_of_a_sweep_may_stand_between_overrides(command, tiny, flag):
    status, out, _ = command(*tiny, flag, "seed=0,1", "dry_run=true")
    assert status == 0
    assert "2 to do" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("masker=typhon", "masker/typhon"),
        ("masker.rat=0.3", "masker.rat"),
        ("masker.rate=1.5", "masker.rate"),
        ("masker.rate=0", "masker.rate"),
        ("masker.rate=high", "masker.rate"),
        ("masker.rate=nan", "masker.rate"),
        ("delta.spread=1", "delta.spread"),
        ("seed=-1", "seed"),
        ("mlm.epochs=1.5", "mlm.epochs"),
        ("task.data_dir=nowhere", "nowhere"),
        ("task.label=verdict", "verdict"),
        ("mlm.extra_text=[nowhere.txt]", "nowhere.txt"),
        ("backbone.path=./no/such/model", "./no/such/model"),
        ("task.max_length=65", "task.max_length=64"),
        ("task.max_length=2", "task.max_length=2"),
        ("masker=static", "masker.scores"),
        ("+masker.colour=red", "'colour'"),
        ("+trainer.max_steps=3", "finetune.max_steps"),
        ("+finetune.lr=0.1", "finetune.learning_rate"),
        ("masker.estimator.ema=2", "masker.estimator.ema"),
        ("+mlm.optimizer.beta=2", "'beta'"),
        ("finetune=3", "section"),
        (
            "trainer.accelerator=gpu speed.compile=max-autotune trainer.accumulate_grad_batches=2",
            "CUDA graphs",
        ),
        ("speed.cache_dir=null", "speed.cache_dir"),
        ("task=none", "mlm.extra_text"),
        ("launcher=local", " -m"),
        ("seed=${nothing}", "nothing"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(command, tiny, tmp_path, override, message):
    status, _, err = command(*tiny, *override.split())
    assert status == 1
    assert message in err
    assert "Traceback" not in err
    assert err.count("must be") <= 1
    assert not list(tmp_path.rglob("*-seed*/*"))


def test_all_wrong_values_are_named_at_once(command, tiny):
    _, _, err = command(*tiny, "+mlm.lr=2", "finetune.batch_size=0")
    assert "mlm.lr" in err
    assert "finetune.batch_size" in err


def test_a_backbone_without_a_mask_token_or_a_tokenizer(command, tiny, tmp_path):
    folder, plain = save_backbone(tmp_path / "maskless"), tokenizer()
    plain.mask_token = None
    plain.save_pretrained(folder)
    assert "mask token" in command(*tiny, f"backbone.path={folder}")[2]
    model().save_pretrained(tmp_path / "bare")
    assert "tokenizer" in command(*tiny, f"backbone.path={tmp_path / 'bare'}")[2]


def test_robertas_two_unused_positions_count(command, tiny, tmp_path):
    model("roberta").save_pretrained(tmp_path / "roberta")
    tokenizer().save_pretrained(tmp_path / "roberta")
    assert (
        "task.max_length=64"
        in command(*tiny, f"backbone.path={tmp_path / 'roberta'}", "task.max_length=65")[2]
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_gpu_that_is_not_there(command, tiny):
    assert "PyTorch sees 0" in command(*tiny, "trainer.accelerator=gpu")[2]


def test_divergence_is_named(command, tiny):
    status, _, err = command(*tiny, "mlm.learning_rate=1e30")
    assert status == 1
    assert "mlm.learning_rate" in err


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [["--help"], ["masker=typhon"], ["+finetune.lr=1"], ["-m", "task=demo", "dry_run=true"]]
)
def test_help_mistakes_and_planning_import_no_torch(arguments, tmp_path):
    script = "import sys, atexit; from typhoon.cli.train import main; "
    script += "atexit.register(lambda: print('torch' in sys.modules)); main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.stdout.split()[-1] == "False"


def test_a_terminated_run_fails_and_says_how_to_go_on(command, tiny, monkeypatch):
    monkeypatch.setattr(RandomMasking, "on_train_batch_end", lambda *_: signal.raise_signal(signal.SIGTERM))
    status, _, _ = command(*tiny, "masker=random")
    assert "checkpoint" in status


def test_the_command_reaches_lightning_in_six_frames(command, tiny, monkeypatch):
    package = str(Path(typhoon.__file__).parent)
    stacks = []
    fit = Trainer.fit

    def noted_fit(*arguments, **options):
        stacks.append(
            [frame.name for frame in traceback.extract_stack() if frame.filename.startswith(package)]
        )
        fit(*arguments, **options)

    monkeypatch.setattr(Trainer, "fit", noted_fit)
    assert command(*tiny)[0] == 0
    assert [stack[0] for stack in stacks] == ["main", "main"]
    assert max(map(len, stacks)) <= 6, stacks
