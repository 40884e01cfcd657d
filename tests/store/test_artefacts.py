import importlib
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import typhoon
from tests.composing import compose
from tests.interruptions import crashing_at
from tests.outputs import assert_identical, records, rows
from tests.tiny import labelled_rows, save_rows, save_task
from typhoon.cli import store
from typhoon.launch.execute import execute
from typhoon.launch.job import plan
from typhoon.locks import shared_lock
from typhoon.report.analysis import analyse
from typhoon.training.trainer import PhaseTrainer


@pytest.fixture
def trained(monkeypatch):
    """The names of the phases that are trained in this process."""
    names, fit = [], PhaseTrainer.fit

    def noted(self, phase, *more, **options):
        names.append(phase.name)
        fit(self, phase, *more, **options)

    monkeypatch.setattr(PhaseTrainer, "fit", noted)
    return names


@pytest.fixture
def keys(tiny):
    return lambda *overrides: [stage.key() for stage in plan(compose([*tiny, *overrides])).stages]


@pytest.mark.slow
def test_a_shared_mlm_phase_is_trained_once_and_changes_no_result(run, trained, tmp_path):
    first, second = run(), run("finetune.learning_rate=0.02")
    assert trained == ["mlm", "finetune", "finetune"]
    assert first.read().mlm == second.read().mlm
    assert_identical(second, run("finetune.learning_rate=0.02", f"output_root={tmp_path / 'alone'}"))


@pytest.mark.slow
def test_each_key_covers_what_its_stage_reads_and_no_more(keys, tmp_path):
    def data(split, change):
        file = save_task(tmp_path / f"{split}-{next(iter(change))}") / f"{split}.jsonl"
        first, *others = labelled_rows(*{"train": (35, 0), "validation": (11, 1), "test": (7, 2)}[split])
        return f"task.data_dir={save_rows(file, [first | change, *others]).parent}"

    (extra := tmp_path / "extra.txt").write_text("the cat")
    text, label = {"text": "far far"}, {"label": "bad"}
    mlm = "seed=1 mlm.seed=1 mlm.epochs=1 masker.rate=0.2 delta=wide corruption=bert task.max_length=16"
    mlm += f" task.never_mask=[a] trainer.precision=bf16-mixed +mlm.optimizer.eps=1e-3 mlm.extra_text={extra}"
    by_stages_kept = [
        [*mlm.split(), data("train", text), data("validation", text)],
        ["finetune.epochs=1", "task.primary_metric=f1", "callbacks=early_stopping", data("train", label)],
        ["evaluate.test=false", data("test", text), data("test", label)],
        ["trainer=ddp", "mlm.seed=0", "export.model=false", "callbacks=learning_rate", "logger=none"],
    ]
    for kept, overrides in enumerate(by_stages_kept):
        for override in overrides:
            same = [ours == usual for ours, usual in zip(keys(override), keys(), strict=True)]
            assert same == [True] * kept + [False] * (3 - kept), override
    assert keys("masker=none", "task.never_mask=[a]")[0] != keys("masker=none")[0]


@pytest.mark.slow
def test_mlm_seed_lets_seeds_share_a_phase_and_the_report_says_so(run, trained, tmp_path):
    for seed in range(3):
        run("masker=none", "mlm.seed=7", f"seed={seed}")
        folder = run("masker=random", "mlm.seed=7", f"seed={seed}")
    assert trained.count("mlm") == 1
    assert folder.read().mlm == run("masker=random", "seed=7", "finetune.epochs=0").read().mlm
    assert len({str(record["finetune"]["curve"]) for record in records(tmp_path)}) == 7
    assert "share an MLM phase" in analyse(tmp_path).summary()


@pytest.mark.slow
def test_turning_the_test_split_on_trains_nothing(run, trained, tmp_path):
    run("evaluate.test=false")
    scored = run("evaluate.test=true")
    assert trained == ["mlm", "finetune"]
    direct = run(f"output_root={tmp_path / 'direct'}")
    assert_identical(scored, direct)
    assert rows(scored.predictions / "test.csv") == rows(direct.predictions / "test.csv")


@pytest.mark.slow
def test_jobs_side_by_side_and_under_ddp_share_one_phase(tiny, tmp_path):
    settings = ["finetune.epochs=1", "finetune.epochs=2", "finetune.epochs=3 trainer=ddp"]
    jobs = [plan(compose([*tiny, *each.split()])) for each in settings]
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda job: execute(job, isolated=True), jobs))
    loaded = [f"as {job.stages[0].key()}" in job.folder.log.read_text() for job in jobs]
    assert sum(loaded) == 2
    assert len({str(record["mlm"]) for record in records(tmp_path)}) == 1


@pytest.mark.slow
def test_another_run_takes_over_the_phase_of_one_that_died(run, tmp_path):
    with crashing_at("mlm", 8):
        run("checkpoint.every_seconds=0")
    other = run("finetune.epochs=1")
    assert "Resuming mlm" in other.log.read_text()
    assert_identical(other, run("finetune.epochs=1", f"output_root={tmp_path / 'unbroken'}"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "again"), [("adapt", ["mlm", "finetune"]), ("finetune", ["finetune"]), ("evaluate", [])]
)
def test_one_setting_runs_a_stage_again_and_the_earlier_run_is_kept(run, trained, tmp_path, stage, again):
    record = run().record.read_text()
    trained.clear()
    assert run(f"store.rerun={stage}").is_finished()
    assert trained == again
    assert next(tmp_path.rglob(".replaced/*/result.json")).read_text() == record
    assert analyse(tmp_path).extent().startswith("1 run,")


@pytest.mark.slow
def test_a_sweep_runs_a_shared_stage_again_once(command, tiny, tmp_path):
    sweep = "-m", *tiny, "finetune.epochs=1,2"
    times = []
    for more in ([], ["store.rerun=adapt"]):
        assert command(*sweep, *more)[1].endswith("2 finished, 0 skipped, 0 failed\n")
        times += {each["mlm"]["median_step_seconds"] for each in records(tmp_path / "runs")} - set(times)
    assert len(times) == 2


@pytest.mark.slow
def test_a_damaged_artefact_is_made_again(run, trained, tmp_path, capsys):
    run()
    weights = next(tmp_path.rglob("weights.pt"))
    weights.write_bytes(weights.read_bytes()[:-9] + bytes(9))
    folder = run("finetune.epochs=1")
    assert trained.count("mlm") == 2
    assert str(weights.parent) in capsys.readouterr().err
    assert_identical(folder, run("finetune.epochs=1", f"output_root={tmp_path / 'sound'}"))


MASKER = """
from my_share import SHARE
from typhoon.masking import RandomMasking

class Mine(RandomMasking):
    def __init__(self, rate, final_rate, lexicon=None):
        super().__init__(rate * SHARE)
"""


@pytest.mark.slow
def test_a_users_code_and_files_count(run, keys, trained, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    mine = "masker=random", "masker._target_=my_masker.Mine", f"+masker.lexicon={tmp_path / 'words.txt'}"

    def after_writing(name, text):
        (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        for module in ("my_masker", "my_share"):
            sys.modules.pop(module, None)
        return keys(*mine)[0]

    after_writing("words.txt", "cat")
    after_writing("my_share.py", "SHARE = 1")
    seen = [after_writing("my_masker.py", MASKER)]
    assert run(*mine).read().mlm.realised_rate > 0.2
    assert after_writing("my_masker.py", f"# A comment.{MASKER}") == seen[0]
    seen += [after_writing("words.txt", "dog"), after_writing("my_masker.py", MASKER.replace("*", "* 1 *"))]
    seen.append(after_writing("my_share.py", "SHARE = 0.1"))
    assert len(set(seen)) == 4
    assert run(*mine).read().mlm.realised_rate < 0.1
    run(*mine)
    assert trained.count("mlm") == 2


def test_a_masker_in_a_notebook_counts_by_its_definition(keys, monkeypatch):
    def key_after(cell):
        namespace = {"__name__": "__main__"}
        exec(f"from typhoon.masking import RandomMasking\n{cell}", namespace)
        monkeypatch.setattr(sys.modules["__main__"], "Mine", namespace["Mine"], raising=False)
        return keys("masker=random", "masker._target_=__main__.Mine")[0]

    cell = "STEP = 2\nclass Mine(RandomMasking):\n  def pick(self, batch): return batch.positions % STEP == 0"
    assert key_after(cell) == key_after(f"other = 1\n{cell}")
    assert len({key_after(each) for each in (cell, cell.replace("2", "3"), cell.replace("0", "1"))}) == 3


@pytest.mark.slow
def test_what_stays_on_disk(run, tmp_path):
    def large_files():
        return sorted(
            file.name for file in tmp_path.rglob("*") if file.suffix in (".pt", ".safetensors", ".ckpt")
        )

    run("export.model=false", "store.keep=false")
    assert large_files() == []
    run("export.model=false", "seed=1")
    assert large_files() == ["weights.pt"]
    folder = run("seed=1", "finetune.epochs=1")
    assert (folder.model / "model.safetensors").stat().st_nlink == 2
    assert len(list(tmp_path.rglob("result.json"))) == 3


@pytest.mark.slow
def test_a_run_is_whole_when_copied_alone(run, tmp_path):
    folder = run("export.adapted_model=true")
    expected = typhoon.load(folder.path).predict_proba(["the cat"])
    copy = shutil.copytree(folder.path, tmp_path / "copy", symlinks=True)
    shutil.rmtree(tmp_path / "runs")
    assert (typhoon.load(copy).predict_proba(["the cat"]) == expected).all()
    assert not analyse(copy).tables["rates"].empty
    assert (copy / "adapted_model/model.safetensors").exists()


@pytest.mark.slow
def test_pruning_spares_runs_users_files_and_what_is_unfinished_or_in_use(run, tiny, tmp_path, capsys):
    def stages_after(*flags):
        store.main([str(tmp_path / "runs"), *flags])
        return sorted(path.name.partition("-")[0] for path in tmp_path.glob("runs/.store/*-*"))

    finished = run()
    with crashing_at("finetune", 8):
        run("seed=1", "checkpoint.every_seconds=0")
    (tmp_path / "runs/.store/my-notes").mkdir()
    capsys.readouterr()
    assert len(stages_after()) == 6
    assert "5 stages, 0.3 MB" in capsys.readouterr().out
    with shared_lock(plan(compose(tiny)).artefacts[2].lock_file("use")):
        assert stages_after("--prune") == ["adapt", "evaluate", "finetune", "my"]
    assert "Resuming finetune" in run("seed=1").log.read_text()
    assert stages_after("--prune", "--all") == ["my"]
    assert typhoon.load(finished.path).predict(["cat"])


def test_the_keys_of_stored_stages_stay_as_they_are():
    """Another key would not lose a run, but every store would have to be filled again."""
    spec = typhoon.compose_spec("task=demo masker=random")
    assert [stage.key() for stage in plan(spec).stages] == ["5919498d8408", "6ab87ec18faf", "08e32e2ee04e"]
