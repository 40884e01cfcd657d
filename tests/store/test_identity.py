import inspect
import shutil

import pytest
from omegaconf import OmegaConf

from tests.composing import compose
from tests.tiny import save_rows, save_task
from typhoon.launch.job import plan


def run_id(*overrides):
    return plan(compose(["task=demo", *overrides])).run_id


@pytest.mark.parametrize(
    ("masker", "expected"),
    [
        ("none", "10f46a02ae48"),
        ("random", "d9016fd4e104"),
        ("typhoon", "878a585a3145"),
    ],
)
def test_stored_runs_keep_their_names(masker, expected):
    """If this fails, an upgrade would rerun every finished sweep. A new key must default to null or false."""
    assert run_id(f"masker={masker}") == expected


def test_a_built_in_parts_key_added_at_a_neutral_value_changes_nothing():
    assert run_id("+masker.a=null", "+masker.b=false", "+masker.c=[]") == run_id()
    assert run_id("+masker.a=0") != run_id()


@pytest.mark.parametrize(
    "overrides",
    [
        "output_root=elsewhere logger=wandb export.model=false checkpoint.every_seconds=1 experiment.name=x",
        "trainer=ddp trainer.accumulate_grad_batches=2 speed.fast_path=false evaluate.batch_size=1",
        "callbacks=learning_rate store.keep=false store.dir=elsewhere +trainer.detect_anomaly=true",
        "mlm.clip_norm=1 mlm.learning_rate=0.0005",
    ],
)
def test_how_a_run_is_done_or_spelt_is_no_part_of_it(overrides):
    assert run_id(*overrides.split()) == run_id()


def test_settings_that_a_masker_ignores_make_no_duplicates():
    assert run_id("masker=random", "delta=wide") == run_id("masker=random")
    assert run_id("masker=none", "masker.rate=0.1", "mlm.epochs=9", "corruption=bert") == run_id(
        "masker=none"
    )


@pytest.mark.slow
def test_every_scientific_setting_counts():
    changes = [
        "seed=1",
        "delta=wide",
        "masker.rate=0.2",
        "masker.estimator.ema=0.5",
        "masker/signal=loss",
        "corruption=bert",
        "mlm.epochs=1",
        "finetune.warmup=0",
        "task.max_length=64",
        "task.never_mask=[a]",
        "task.primary_metric=f1",
        "backbone.path=other",
        "trainer.precision=bf16-mixed",
        "evaluate.test=false",
        "masker.placebo=true",
        "mlm.seed=0",
        "callbacks=early_stopping",
        "finetune.optimizer._target_=torch.optim.SGD",
        "+mlm.optimizer.eps=1e-6",
        "mlm.schedule._target_=transformers.get_cosine_schedule_with_warmup",
    ]
    assert len({run_id(), *map(run_id, changes)}) == len(changes) + 1


def test_files_count_by_content_not_by_place(tmp_path, backbone_folder):
    def identity(folder):
        files = {
            "backbone.path": "model",
            "task.data_dir": "data",
            "masker.scores": "scores.csv",
            "mlm.extra_text": "extra.txt",
        }
        return plan(
            compose(
                ["task=custom", "masker=static", *(f"{key}={folder / name}" for key, name in files.items())]
            )
        ).run_id

    here = tmp_path / "here"
    shutil.copytree(backbone_folder, here / "model")
    save_task(here / "data")
    (here / "scores.csv").write_text("token,score\ncat,1\n")
    (here / "extra.txt").write_text("the cat")
    seen = [identity(here)]
    assert identity(shutil.copytree(here, tmp_path / "there")) == seen[0]
    save_rows(here / "data/test.jsonl", [{"text": "cat", "label": "bad"}])
    seen.append(identity(here))
    for name in ("scores.csv", "extra.txt", "model/model.safetensors"):
        with (here / name).open("a") as file:
            file.write("dog,2\n")
        seen.append(identity(here))
    assert len(set(seen)) == 5


def test_a_name_cannot_lead_out_of_the_output_root(tmp_path):
    job = plan(compose(["task=demo", "task.name='../up'", f"output_root={tmp_path}"]))
    assert job.folder.path.resolve().parents[2] == tmp_path


def id_and_key(config):
    job = plan(config)
    return job.run_id, job.stages[1].key()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("component", "argument"),
    [
        ("masker=random masker._target_=mine.Mine", "masker.arg"),
        ("masker=random masker._target_=mine.Mine +masker.options.other=1", "masker.options.arg"),
        ("masker=typhoon masker._target_=mine.Mine", "masker.signal.arg"),
        ("masker=random masker._target_=mine.Mine +masker.arg=${oc.select:mlm.own,default}", "mlm.own"),
        ("masker.signal._target_=mine.Mine", "masker.signal.arg"),
        ("corruption._target_=mine.Mine", "corruption.arg"),
        ("mlm.optimizer._target_=mine.Mine", "mlm.optimizer.arg"),
        ("+callbacks.mine={_target_:mine.Mine,phase:finetune}", "callbacks.mine.arg"),
    ],
)
def test_every_argument_of_a_users_component_counts(tiny, component, argument):
    config = compose([*tiny, *component.split()])
    runs = [id_and_key(config)]
    for value in (False, None, [], {}, "", 0, 0.0, True):
        OmegaConf.update(config, argument, value, merge=False, force_add=True)
        runs.append(id_and_key(config))
    run_ids, keys = zip(*runs, strict=True)
    assert len(set(run_ids)) == len(set(keys)) == len(runs)


@pytest.mark.parametrize(
    ("key", "targets"),
    [
        ("masker._target_", ["typhoon.masking.Typhoon", "mine.Typhoon", "yours.Typhoon"]),
        ("masker.signal._target_", ["typhoon.masking.Loss", "mine.Loss", "yours.Loss"]),
        ("finetune.optimizer._target_", ["torch.optim.Adafactor", "transformers.Adafactor", "my.Adafactor"]),
    ],
)
def test_classes_of_one_last_name_make_different_runs(tiny, key, targets):
    runs = [id_and_key(compose([*tiny, f"{key}={target}"])) for target in targets]
    run_ids, keys = zip(*runs, strict=True)
    assert len(set(run_ids)) == len(set(keys)) == len(targets)


def test_the_libraries_share_no_other_name_that_an_id_shortens():
    import lightning
    import torch
    import transformers

    seen = {}
    shared = set()
    for module in (
        torch.optim,
        torch.optim.lr_scheduler,
        transformers.optimization,
        lightning.pytorch.callbacks,
    ):
        for name, thing in inspect.getmembers(module, callable):
            if not name.startswith("_") and seen.setdefault(name, thing) is not thing:
                shared.add(name)
    assert shared == {"Adafactor"}
