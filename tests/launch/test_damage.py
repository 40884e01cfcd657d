"""What is damaged or missing is made again, or named. It is never used."""

import json

import pytest

from benchmarks.keep_records import keep_records
from tests.interruptions import crashing_at
from tests.outputs import assert_identical
from typhoon.cli import inspect
from typhoon.masking import RandomMasking
from typhoon.report.analysis import analyse


def cut_short(file):
    content = file.read_bytes()
    file.write_bytes(content[: content.rfind(b"\n", 0, len(content) // 2) + 1 or len(content) // 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["model/model.safetensors", "model/tokenizer.json", "token_rates.csv", "result.json"]
)
def test_a_damaged_part_of_a_finished_run_is_made_again(run, tmp_path, capsys, name):
    folder = run()
    cut_short(folder.path / name)
    capsys.readouterr()
    assert_identical(run(), run(f"output_root={tmp_path / 'sound'}"))
    assert "damaged" in "".join(capsys.readouterr())
    assert json.loads((folder.model / "tokenizer.json").read_text())


def test_an_empty_record_gets_a_message_with_its_path(run, capsys):
    (folder := run("masker=none")).record.write_text("{}")
    with pytest.raises(SystemExit):
        inspect.main([str(folder.path)])
    assert str(folder.path) in capsys.readouterr().err


@pytest.mark.slow
def test_cut_token_rates_are_not_used(run, tmp_path, capsys):
    run("seed=1")
    cut_short((folder := run()).token_rates)
    with pytest.raises(SystemExit):
        inspect.main([str(folder.path), "--text", "cat"])
    assert str(folder.token_rates) in capsys.readouterr().err
    assert any("token_rates.csv" in note for note in analyse(tmp_path).notes)


@pytest.mark.slow
def test_a_damaged_checkpoint_is_passed_over(run, tmp_path):
    with crashing_at("mlm", 8):
        run("checkpoint.every_seconds=0")
    cut_short(checkpoint := next(tmp_path.rglob("*.ckpt")))
    folder = run()
    assert str(checkpoint) in folder.log.read_text()
    assert_identical(folder, run(f"output_root={tmp_path / 'sound'}"))


@pytest.mark.slow
def test_a_finished_run_gets_the_models_that_are_asked_for_later_and_keeps_all_else(run, tmp_path):
    folder = run("export.model=false")
    (folder.checkpoints).mkdir()
    for name in ("notes.txt", "checkpoints/mine.ckpt"):
        (folder.path / name).write_text("mine")
    before = {file: file.read_bytes() for file in folder.path.rglob("*.*")}
    run("export.adapted_model=true", "experiment.primary=[a,b]")
    run()
    assert {file: file.read_bytes() for file in before} == before
    assert (folder.adapted_model / "model.safetensors").exists()
    assert_identical(folder, run(f"output_root={tmp_path / 'at_once'}"))


@pytest.mark.slow
def test_a_record_alone_is_a_finished_run_if_nothing_else_is_asked_for(run, tmp_path):
    nothing_else = ["export.model=false", "export.token_rates=false"]
    folder = run(*nothing_else)
    assert folder.read().mlm.rates and not folder.token_rates.exists()

    keep_records(tmp_path / "runs", tmp_path / "kept", small=True)
    elsewhere = f"output_root={tmp_path / 'kept'}"
    copy = run(*nothing_else, elsewhere)
    assert list(copy.path.iterdir()) == [copy.record]
    assert run("export.model=false").token_rates.exists()


@pytest.mark.slow
def test_a_later_model_with_other_numbers_comes_with_its_own_record(run, tmp_path):
    folder = run("export.model=false")
    earlier = folder.read()
    run("speed.fast_path=false", "experiment.primary=[a,b]")  # its dropout differs
    assert folder.model.is_dir()
    assert folder.read().finetune.curve != earlier.finetune.curve
    assert folder.read().primary_comparison is None
    assert len(list(tmp_path.rglob(".replaced/*/result.json"))) == 1


class Forgetful(RandomMasking):
    def prepare(self, *arguments):
        super().prepare(*arguments)

    def pick(self, batch):
        return batch.positions == 1


def test_a_users_masker_runs_whatever_its_prepare_returns_and_shows_no_false_rates(run, capsys):
    folder = run("masker=random", f"masker._target_={__name__}.Forgetful")
    assert folder.read().mlm.steps == 10
    capsys.readouterr()
    inspect.main([str(folder.path), "--text", "the cat sat"])
    out = capsys.readouterr().out
    assert "0.3" not in out
    assert "[CLS] [MASK] cat sat [SEP]" in out
