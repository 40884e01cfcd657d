"""What each release stored still opens, and no number has changed. capture.py says what was captured."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

import typhoon
from tests.interruptions import steps_taken
from tests.outputs import rows
from tests.released import capture
from tests.released.capture import COMMON, figures
from typhoon.cli import inspect, predict
from typhoon.launch.job import plan
from typhoon.report.analysis import analyse
from typhoon.spec import flattened
from typhoon.store.folder import RunFolder

HERE = Path(__file__).parent
RELEASES = "740e87e", "16dd4cf"
WANDB_LOGGER = "typhoon.launch.wandb_logger.WandbRunLogger"


def captured_runs(release):
    lines = (HERE / release / "runs.jsonl").read_text().splitlines()
    return {run["overrides"]: run for run in map(json.loads, lines)}


RUNS = {release: captured_runs(release) for release in RELEASES}
WITH_THEIR_IDS = [
    (release, overrides)
    for release in RELEASES
    for overrides in RUNS[release]
    if overrides != capture.SCALED_REGRESSION
]
FINISHED = [
    ("740e87e", "finished", "masker=typhoon"),
    *[("16dd4cf", f"finished/{name}", overrides) for name, overrides in capture.FINISHED.items()],
]


@pytest.fixture
def release():
    return "16dd4cf"


@pytest.fixture(autouse=True)
def in_a_copy(release, tmp_path, monkeypatch):
    copy = shutil.copytree(HERE / release, tmp_path / "release")
    monkeypatch.chdir(copy)
    monkeypatch.syspath_prepend(copy)
    yield
    sys.modules.pop("my_masker", None)


def job_of(overrides):
    return plan(typhoon.compose_spec(f"{COMMON} {overrides}"))


def only_run_in(root):
    (record,) = Path(root).glob("*/*/*/result.json")
    return RunFolder(record.parent)


def assert_same_numbers(record, released):
    def numbers(figures):
        lists = {key: dict(enumerate(value)) for key, value in figures.items() if isinstance(value, list)}
        return {key: value for key, value in flattened(figures | lists).items() if value is not None}

    # They are equal bit for bit on the processor that made them. Another one rounds differently.
    then = numbers(released["figures"])
    now = numbers(figures(record))
    for key, value in then.items():
        # A barely trained model's answers are nearly equal, so their correlation magnifies the rounding.
        assert now[key] == pytest.approx(value, rel=2e-3, abs=2e-3 if "pearson" in key else 1e-6), key


@pytest.mark.slow
@pytest.mark.parametrize(("release", "overrides"), WITH_THEIR_IDS)
def test_a_run_has_its_released_id_and_keys(release, overrides):
    job = job_of(overrides)
    released = RUNS[release][overrides]
    assert job.settings == released["settings"]
    assert (job.run_id, job.data_fingerprint) == (released["run_id"], released["data_fingerprint"])
    for stage, key in zip(job.stages, released.get("keys", []), strict=False):
        assert stage.key() == key


@pytest.mark.slow
@pytest.mark.parametrize(("release", "overrides"), [*WITH_THEIR_IDS, ("16dd4cf", capture.SCALED_REGRESSION)])
def test_a_run_has_its_released_numbers(release, overrides):
    assert_same_numbers(typhoon.train(f"{COMMON} {overrides}").record, RUNS[release][overrides])


@pytest.mark.parametrize(("release", "root", "overrides"), FINISHED)
def test_a_finished_run_opens_reports_and_predicts(release, root, overrides, capsys):
    folder = only_run_in(root)
    record = folder.read()
    released = RUNS[release][overrides]
    scores = analyse(Path(root)).tables["scores"]
    assert scores["test_mean"].tolist() == [released["figures"]["metrics"]["test"][record.primary_metric]]

    inspect.main([str(folder.path)])
    assert record.primary_metric in capsys.readouterr().out

    test_file = Path(record.config["task"]["data_dir"], "test.jsonl")
    predict.main([str(folder.path), str(test_file), "--out", "out.csv"])
    predicted = rows(Path("out.csv"))
    stored = rows(folder.predictions / "test.csv")
    assert len(predicted) == len(stored)
    if stored[0]["probability"]:
        expected = [float(row["probability"]) for row in stored]
        assert [float(row["probability"]) for row in predicted] == pytest.approx(expected, abs=1e-5)

    if "answers" in released:
        answers = typhoon.load(folder.path).predict([row["text"] for row in predicted])
        assert leaves(answers) == pytest.approx(leaves(released["answers"]), abs=1e-5)


def leaves(value, place=""):
    """Nested lists and dicts as one flat dict, which `approx` takes."""
    if not isinstance(value, list | dict):
        return {place: value}
    found = {}
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        found |= leaves(inner, f"{place}/{key}")
    return found


@pytest.mark.parametrize(("name", "overrides"), capture.FINISHED.items())
def test_a_finished_run_is_skipped_and_left_as_it_is(name, overrides):
    folder = only_run_in(f"finished/{name}").path
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    assert typhoon.train(f"{COMMON} {overrides} output_root=finished/{name}").folder == folder
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_an_interrupted_run_resumes_from_its_store():
    with steps_taken() as steps:
        run = typhoon.train(f"{COMMON} {capture.INTERRUPTED} output_root=interrupted")
    assert steps == [("finetune", 8), ("finetune", 9), ("finetune", 10)]
    assert_same_numbers(run.record, RUNS["16dd4cf"][capture.INTERRUPTED])
    assert not list(Path("interrupted").rglob("*.ckpt"))


@pytest.mark.slow
def test_a_half_done_comparison_goes_on_under_its_declaration():
    kept = [Path("comparison/compare-custom/declaration.json"), *Path("comparison").rglob("result.json")]
    before = [file.read_bytes() for file in kept]
    assert typhoon.compare(f"{COMMON} {capture.COMPARISON}").answer
    assert [file.read_bytes() for file in kept] == before

    scores = {}
    for file in Path("comparison").glob("*/custom/*/*/result.json"):
        scores[file.parent.name] = RunFolder(file.parent).read().metrics["test"]
    expected = json.loads(Path("comparison_scores.json").read_text())
    assert flattened(scores) == pytest.approx(flattened(expected))


@pytest.mark.parametrize("release", ["740e87e"])
def test_a_run_from_before_the_results_version_is_made_again_and_kept():
    """That release trained some runs wrongly under today's ids, and its records do not tell which."""
    earlier = only_run_in("finished").record.read_bytes()
    run = typhoon.train(f"{COMMON} output_root=finished")
    assert (run.record["results_version"], job_of("output_root=finished").is_done()) == (1, True)
    assert [file.read_bytes() for file in Path("finished").glob("*/*/.replaced/*/result.json")] == [earlier]


@pytest.mark.parametrize("release", ["740e87e"])
def test_the_checkpoints_of_such_a_run_are_not_used():
    with steps_taken() as steps:
        run = typhoon.train(f"{COMMON} output_root=interrupted/between")
    assert steps[0] == ("mlm", 1)
    assert_same_numbers(run.record, RUNS["740e87e"]["masker=typhoon"])
    assert not list(Path("interrupted/between").rglob("*.ckpt"))


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        *capture.DOUBTFUL.items(),
        ("false_argument", "masker=random masker._target_=my_masker.Halved"),  # whose id that run had
    ],
)
def test_a_doubtful_run_opens_but_is_not_taken_as_done(name, overrides):
    earlier = only_run_in(f"doubtful/{name}").read()
    job = job_of(f"{overrides} output_root=doubtful/{name} export.model=false")
    assert not job.is_done()
    assert job.stages[0].key() != earlier.mlm.key


@pytest.mark.parametrize(("release", "root", "overrides"), FINISHED[:2])
def test_a_stored_config_still_names_its_run(release, root, overrides):
    folder = only_run_in(root)
    assert plan(OmegaConf.load(folder.config)).folder.path == folder.path


@pytest.mark.parametrize("package", ["runs", "execution"])
def test_a_users_file_may_name_the_wandb_logger_by_an_old_path(package):
    Path("mine/logger").mkdir(parents=True)
    logger = {"_target_": f"typhoon.{package}.wandb_logger.WandbRunLogger", "project": "mine"}
    Path("mine/logger/old.yaml").write_text(yaml.safe_dump(logger))
    spec = typhoon.compose_spec("logger=old", config_dir="mine")
    assert spec.logger.call == {"_target_": WANDB_LOGGER, "project": "mine"}


def test_a_stored_config_that_names_the_wandb_logger_finds_it():
    from hydra.utils import get_class

    job = plan(OmegaConf.load("wandb_config.yaml"))
    assert get_class(job.spec.logger.target).__name__ == "WandbRunLogger"
