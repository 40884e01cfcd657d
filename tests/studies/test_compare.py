"""typhoon-compare. One real comparison serves most tests; the others make up the runs' scores."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import typhoon
from tests import tiny as small
from tests.outputs import records
from typhoon.cli import compare as cli
from typhoon.launch.worker import record_of
from typhoon.report.analysis import analyse
from typhoon.stats.sequential import boundaries, decide
from typhoon.store.record import Record


@pytest.fixture
def made_up(monkeypatch, tiny):
    """Compares arms without training. `score` makes up each run's score from its job."""
    monkeypatch.setattr("gc.collect", lambda *generation: 0)
    monkeypatch.setattr("typhoon.report.page._as_png_and_pdf", lambda figure: (b"png", b"pdf"))  # it is slow

    def made_up(score, *overrides, arms=("none", "random")):
        def execute(job, isolated):
            splits = ["test"] if job.spec.evaluate.test else ["validation"]
            metrics = {split: {"macro_f1": score(job)} for split in splits}
            step_seconds = 5.0 if job.names["masker"] == "position_loss" else 0.1
            phase = {"steps": 10, "median_step_seconds": step_seconds}
            baseline = {split: {"macro_f1": 0.3} for split in splits}
            results = {
                "baseline": baseline,
                "primary_metric": "macro_f1",
                "metrics": metrics,
                "finetune": phase,
            }
            job.folder.finish(record_of(job, {}, results | ({"mlm": phase} if job.spec.has_mlm else {})))

        monkeypatch.setattr("typhoon.studies.compare.running.execute", execute)
        return typhoon.compare([*tiny, *overrides], arms=arms)

    return made_up


def scoring(gains, sd=0.002):
    def score(job):
        gain = gains.get(job.names["masker"], 0) if job.names["task"] != "noisy" else 0
        noise = (-1) ** job.spec.seed * (0.1 if job.names["task"] == "noisy" else sd)
        return 0.5 + gain + noise * len(job.names["masker"]) / 4

    return score


QUICK = "compare.grid=[]", "compare.looks=[4,6]"


def test_the_forecast_counts_each_arms_own_steps(made_up, caplog):
    with caplog.at_level("INFO", logger="typhoon"):
        made_up(scoring({}), *QUICK, "compare.confirm=false", arms=["random", "position_loss"])
    # A seed has 20 made-up steps at 0.1 s and 20 at 5 s, and loads twice for 3 s: 108 s.
    assert "about 7 min to the look at 4 seeds, and 11 min if it needs every seed" in caplog.text


@pytest.mark.parametrize(
    ("seeds_done", "expected"),
    [(4, "about 4 min to the look at 6 seeds, and 9 min if it needs every seed."), (7, "about 4 min. If")],
)
def test_a_resumed_comparison_forecasts_its_next_look(made_up, caplog, seeds_done, expected):
    overrides = "compare.grid=[]", "compare.looks=[3,6,9]"
    arms = ["random", "position_loss"]
    noisy_score = scoring({}, sd=0.1)
    seeds = set()

    def interrupted(job):
        seeds.add(job.spec.seed)
        if len(seeds) > seeds_done:
            raise KeyboardInterrupt
        return noisy_score(job)

    made_up(noisy_score, *overrides, "compare.confirm=false", arms=arms)
    with pytest.raises(KeyboardInterrupt):
        made_up(interrupted, *overrides, arms=arms)
    caplog.clear()
    with caplog.at_level("INFO", logger="typhoon"):
        made_up(noisy_score, *overrides, "compare.confirm=false", arms=arms)
    assert expected in caplog.text


def test_a_comparison_that_stopped_early_forecasts_no_more_seeds(made_up, caplog):
    clear_score = scoring({"random": 0.2})
    made_up(clear_score, *QUICK)
    caplog.clear()
    with caplog.at_level("INFO", logger="typhoon"):
        made_up(clear_score, *QUICK)
    assert "at 4 seeds: better." in caplog.text
    assert "What is left" not in caplog.text


def test_the_forecast_leaves_out_a_task_that_has_stopped(made_up, caplog):
    overrides = *QUICK, "compare.tasks=['task.name=clear','task.name=noisy']"
    arms = ["random", "position_loss"]
    score = scoring({"position_loss": 0.2})

    def interrupted_at_the_second_look(job):
        if job.spec.seed == 1004:
            raise KeyboardInterrupt
        return score(job)

    with pytest.raises(KeyboardInterrupt):
        made_up(interrupted_at_the_second_look, *overrides, arms=arms)
    caplog.clear()
    with caplog.at_level("INFO", logger="typhoon"):
        made_up(score, *overrides, "compare.confirm=false", arms=arms)
    assert "about 4 min. If" in caplog.text  # two seeds of one task, at 108 s each


@pytest.mark.slow
def test_every_arm_is_tuned_alike_on_validation_and_an_edge_is_named(made_up, tmp_path):
    def score(job):
        return (
            0.5
            - abs(np.log10(job.spec.finetune.learning_rate) + 2) / 10
            + (job.spec.masker.call["rate"] or 0) / 10
        )

    assert made_up(score, "compare.tuning_seeds=1", "compare.confirm=false") is None
    folder = tmp_path / "runs/compare-custom"
    tuned = pd.json_normalize(records(folder / "tuning"))
    assert tuned["masker"].value_counts().to_dict() == {"none": 9, "random": 9}
    assert not any("test" in record["metrics"] for record in records(folder))
    (task,) = json.loads((folder / "declaration.json").read_text())["tasks"].values()
    assert task["arms"]["random"]["chosen"] == ["finetune.learning_rate=0.01", "masker.rate=0.45"]
    assert task["arms"]["none"]["chosen"] == ["finetune.learning_rate=0.01", "finetune.epochs=2"]
    assert [warning.split(",")[0] for warning in task["warnings"]] == ["The best masker.rate of random"]
    assert task["tuning_labels"] == 35 + 11


@pytest.mark.slow
def test_only_primary_comparisons_stop_a_task_and_they_split_alpha(made_up):
    tasks = "compare.tasks=['task.name=clear','task.name=noisy']"
    result = made_up(scoring({"idf": 0.1}), *QUICK, tasks, arms=["none", "random", "idf"])
    assert result.verdicts == {
        ("clear", "idf", "random"): "better",
        ("noisy", "idf", "random"): "inconclusive",
    }
    seeds = (
        pd.json_normalize(records(result.folder))
        .dropna(subset="metrics.test.macro_f1")
        .groupby("task")["seed"]
    )
    assert seeds.nunique().to_dict() == {"clear": 4, "noisy": 6}
    assert "97.5% interval" in result.answer
    assert "98.75% interval" in result.answer
    assert result.answer.count("(secondary)") == 4
    assert result.answer.count("primary comparison") == 1
    assert "majority class" not in result.answer
    assert "masker=idf" in result.winners["task.name=clear"]
    on_mean = [pair for pair in result.report.comparisons if pair.cell.task == "mean"]
    assert [(pair.test.n, pair.decision) for pair in on_mean] == [(4, None)] * 3


@pytest.mark.slow
def test_a_primary_mean_has_all_of_alpha_and_stops_all_tasks_together(made_up):
    def score(job):
        """idf is ahead on one task at once, but the mean takes the second look."""
        noise = 0.03 if job.names["task"] == "noisy" else 0.001
        gain = 0.03 + noise * (-1) ** job.spec.seed
        return 0.5 + gain * (job.names["masker"] == "idf")

    tasks = "compare.tasks=['task.name=clear','task.name=noisy']"
    settings = (tasks, "compare.grid=[]", "compare.looks=[3,8,10]")
    result = made_up(score, *settings, "compare.mean=true", arms=["random", "idf"])
    assert result.verdicts == {("mean", "idf", "random"): "better"}
    assert len(list(result.folder.glob("[cn]*/*/*/result.json"))) == 2 * 2 * 8

    differences = [0.03 + 0.0155 * (-1) ** seed for seed in range(8)]
    assert [decide(differences[:seeds], [3, 8, 10]) for seeds in (3, 8)] == ["continue", "better"]
    half_width = boundaries((3, 8, 10), 0.05)[1] * np.std(differences, ddof=1) / np.sqrt(8)
    primary, *secondary = result.report.comparisons
    assert (primary.test.ci_low, primary.test.ci_high) == pytest.approx(
        (0.03 - half_width, 0.03 + half_width)
    )
    assert [(pair.primary, pair.test.n, pair.level) for pair in secondary] == [(False, 8, 0.975)] * 2

    with pytest.raises(typhoon.InputError, match=r"compare\.mean"):
        made_up(score, *settings, arms=["random", "idf"])
    for folder in result.folder.glob("noisy/*/idf-seed1005-*"):
        shutil.rmtree(folder)
    primary = analyse(result.folder).comparisons[0]
    assert (primary.test.n, primary.decision) == (3, "continue")


@pytest.mark.slow
def test_the_function_writes_the_report_and_says_first_that_the_models_are_weak(made_up, tmp_path):
    result = made_up(scoring({"none": -0.2, "random": -0.2}), "compare.grid=[]", "compare.looks=[4]")
    assert result.verdicts == {("custom", "random", "none"): "equivalent"}
    assert "majority class" in result.answer.splitlines()[0]
    assert "majority class" in result.answer.splitlines()[-2]
    assert "majority class" in (result.folder / "report/report.html").read_text()
    assert (result.folder / "report/comparisons.csv").exists()


@pytest.mark.slow
def test_a_declaration_with_test_scores_cannot_change(made_up, tmp_path):
    made_up(scoring({}), *QUICK, "compare.margin=0.5", "compare.confirm=false")
    first = made_up(scoring({"random": 0.1}), *QUICK)  # no test score yet, so the margin may change
    assert made_up(lambda job: pytest.fail("It trained again."), *QUICK).answer == first.answer
    for change, named in [
        ("compare.margin=0.02", "compare.margin"),
        ("mlm.epochs=1", "random"),
    ]:
        with pytest.raises(typhoon.InputError, match=named):
            made_up(scoring({}), *QUICK, change)

    path = first.folder / "declaration.json"
    path.write_text(path.read_text().replace('"margin": 0.01', '"margin": 0.3', 1))
    assert "declaration.json" in " ".join(analyse(first.folder).notes)
    for _ in ("edited", "missing"):
        with pytest.raises(typhoon.InputError, match=r"declaration\.json"):
            made_up(scoring({}), *QUICK)
        path.unlink(missing_ok=True)


@pytest.mark.slow
def test_the_report_goes_by_the_boundaries_and_waits_between_looks(made_up):
    # t is 3.9 at four seeds, which an ordinary test would call significant.
    result = made_up(scoring({"random": 0.0225}, sd=0.02), "compare.grid=[]", "compare.looks=[4,12]")
    assert result.report.comparisons[0].test.n == 12
    for seed in range(1005, 1012):
        shutil.rmtree(*result.folder.glob(f"*/*/random-seed{seed}-*"))
    report = analyse(result.folder)
    (pair,) = report.comparisons
    assert (pair.test.n, pair.verdict, pair.test.p_value < 0.05) == (4, "inconclusive", True)
    assert pair.test.ci_low < 0
    assert pair.decision == "continue"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("compare.look=[2]", "compare.looks"),
        ("compare.looks=[4,3]", "rising"),
        ("compare.primary=[idf,none]", "compare.primary"),
        ("compare.mean=true", "compare.tasks"),
        ("compare.mean=true compare.tasks=['task.max_length=9','task.max_length=12']", "task.name"),
        ("seed=3", "seed"),
        ("compare.grid=[finetune.learning_rate]", "finetune.learning_rate"),
        ("compare.grid=['evaluate.batch_size=2,4']", "evaluate.batch_size"),
        ("compare.grid=['masker.rate=0.5,2']", "masker.rate"),
    ],
)
def test_mistakes_are_refused_before_any_training(made_up, override, message):
    with pytest.raises(typhoon.InputError, match=message):
        made_up(lambda job: pytest.fail("It trained."), *override.split())


def test_a_sheet_alone_gets_a_test_split_that_neither_tuning_nor_the_pool_sees(tiny, tmp_path):
    rows = [{"text": f"{'a ' * number}cat", "label": "xy"[number % 2]} for number in range(20)]
    settings = (
        *tiny,
        "task.data_dir=null",
        "recipe=few_labels",
        "task.test_share=0.3",
        "task.validation_share=0.25",
    )
    data = typhoon.launch.job.plan(typhoon.compose_spec(settings), {"train": pd.DataFrame(rows)}).data
    assert {name: len(split.texts) for name, split in data.splits.items()} == {
        "train": 10,
        "validation": 4,
        "test": 6,
    }
    assert set(data.pool.texts) == {*data.splits["train"].texts, *data.splits["validation"].texts}


@pytest.mark.slow
def test_the_command_under_a_launcher_ends_with_one_that_trains_the_winner(tiny, tmp_path, capsys, command):
    sheet = small.save_rows(tmp_path / "sheet.jsonl", small.labelled_rows(40, 0))
    own = (
        "compare.arms=[none,idf]",
        "compare.looks=[2]",
        "compare.tuning_seeds=1",
        "compare.grid=['masker.rate=0.2,0.4']",
    )
    data = "task.data_dir=null", f"task.train={sheet}", "mlm.epochs=1", "finetune.epochs=1"
    cli.main([*tiny, *data, *own, "launcher=local", "launcher.cpu_jobs=1"])
    out = capsys.readouterr().out
    assert (
        out.index("takes about")
        < out.index("Tuning: 4 of 4")
        < out.index("Declared")
        < out.index("Look at 2")
    )
    folder = tmp_path / "runs/compare-custom"
    assert analyse(folder).summary() in out
    confirming = [Record.read(path) for path in folder.glob("custom/*/*/result.json")]
    assert sorted((run.masker, run.seed) for run in confirming) == [
        (m, s) for m in ("idf", "none") for s in (1000, 1001)
    ]
    assert len({run.mlm.key for run in confirming if run.mlm.steps}) == 2
    assert (folder / "report/report.html").exists()

    program, *arguments = shlex.split(out.splitlines()[-1])
    assert (program, command(*arguments)[0]) == ("typhoon-train", 0)
    assert list(tmp_path.glob("runs/custom/*/*/model/config.json"))
