"""What the write-ups say of the studies, and what is chosen by them, against their committed records."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.auto import tables as auto_tables
from benchmarks.export import tables as export_tables
from tests.outputs import records
from tests.pages import section
from typhoon.config import compose
from typhoon.report.analysis import analyse

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"
SCIERC = (RESULTS / "scierc/README.md").read_text()
FEW_LABELS = (RESULTS / "few_labels/README.md").read_text()
PAPER = (RESULTS / "paper/README.md").read_text()
SCORE = "metrics.validation.macro_f1"


def runs_of(step):
    return pd.json_normalize(records(RESULTS / step))


@pytest.mark.parametrize("masker", ["typhoon_stable", "loss"])
def test_the_default_sign_is_the_one_that_validation_preferred(masker):
    runs = runs_of("explore").query("masker == @masker and seed < 3")
    means = runs.groupby("settings.masker.signal.sign")[SCORE].mean()
    assert len(means) == 2
    assert compose([f"masker={masker}"])["masker"]["signal"]["sign"] == means.idxmax()


def test_the_challenger_is_the_best_of_the_best_three():
    rivals = runs_of("explore").query("masker not in ['none', 'random']")
    arm = ["masker", "settings.masker.signal.sign"]
    rivals = rivals.fillna({"settings.masker.signal.sign": 0})
    best_three = rivals.query("seed < 3").groupby(arm)[SCORE].mean().nlargest(3)
    extended = rivals.groupby(arm)[SCORE].agg(["size", "mean"]).query("size == 6")
    assert extended.index.sort_values().equals(best_three.index.sort_values())
    challenger, _ = extended["mean"].idxmax()
    assert list(compose(["experiment=confirm"])["experiment"]["primary"]) == [challenger, "random"]


def test_confirming_has_the_test_split_and_its_seeds_to_itself():
    earlier, confirming = pd.concat([runs_of("tune"), runs_of("explore")]), runs_of("confirm")
    assert "metrics.test.macro_f1" not in earlier
    assert confirming["metrics.test.macro_f1"].notna().all()
    assert set(earlier.seed).isdisjoint(confirming.seed)


def test_the_pages_code_gives_the_declared_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").symlink_to(RESULTS)
    (tables := Path("outputs/explore-report/tables")).mkdir(parents=True)
    analyse(RESULTS / "explore").tables["pairing"].to_csv(tables / "pairing.csv")
    exec(re.search(r"```python\n(.*?)```", SCIERC, re.DOTALL)[1], page := {})
    first, end = re.search(
        r"range\((\d+),(\d+)\)", (ROOT / "conf/experiment/confirm.yaml").read_text()
    ).groups()
    assert page["seeds"] == int(end) - int(first)
    assert f"paired differences, {page['pooled']:.3f}" in SCIERC
    assert f"would take {page['seeds_for_margin']} seeds" in SCIERC
    assert f"took {page['step_ratio']:.1f} times as long" in SCIERC


def test_the_stated_verdict_is_the_reports():
    comparisons = analyse(RESULTS / "confirm").tables["comparisons"]
    assert comparisons.n.tolist() == [15, 15, 15]
    for row in comparisons.itertuples():
        difference, interval = f"{row.mean_diff:+.3f}", f"{row.ci_low:+.3f} to {row.ci_high:+.3f}"
        (line,) = (line for line in SCIERC.splitlines() if f"| {difference} | {interval} |" in line)
        assert line.endswith(f"| {row.verdict.capitalize()} |")
        if row.primary:
            assert f"{difference} test macro F1 (95% interval {interval})" in " ".join(SCIERC.split())


def test_the_few_labels_page_states_the_records_of_three_seeds_with_their_own_phases():
    runs = runs_of("few_labels/five_sets")
    assert runs.query("masker != 'none'")["mlm.key"].nunique() == 5 * 2 * 3
    scores = (100 * runs["metrics.test.accuracy"]).groupby([runs["task"], runs["masker"]])
    for task in runs["task"].unique():
        cells = [
            f"{scores.mean()[task, arm]:.1f} ± {scores.std()[task, arm]:.1f}"
            for arm in ("none", "random", "idf")
        ]
        assert f"| `{task}` | {' | '.join(cells)} |" in FEW_LABELS


def test_the_few_labels_defaults_were_chosen_without_a_test_split():
    tuning = runs_of("few_labels/tune")
    assert "metrics.test.accuracy" not in tuning
    assert set(tuning["task"]) == {"banking77", "stackoverflow", "mag"}
    assert tuning["masker"].value_counts().to_dict() == {"idf": 36, "none": 36}


def test_the_findings_state_the_declared_verdicts_of_fresh_seeds():
    report, runs = analyse(RESULTS / "few_labels/confirm"), runs_of("few_labels/confirm")
    for pair in report.comparisons:  # by the declaration, which is unchanged and did not declare the mean
        assert bool(pair.decision) == (pair.cell.task != "mean")
    assert "Did any masker win? No evidence of it." in report.summary()  # though two beat the placebo
    assert runs.query("masker != 'none'")["mlm.key"].nunique() == 3 * 3 * 6
    exploring = runs_of("few_labels/explore")
    assert "metrics.test.accuracy" not in exploring and set(exploring.seed).isdisjoint(runs.seed)
    declared_study = section(FEW_LABELS, "The declared study")
    for row in report.tables["comparisons"].query("task != 'mean'").itertuples():
        pair = f"`{row.a}` minus `{row.b.split()[0]}` |"
        if pair != "`idf_placebo` minus `none` |":
            (line,) = (line for line in declared_study.splitlines() if pair in line)
            interval = f"{100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f}"
            cell = f"{100 * row.mean_diff:+.1f} ({interval}), {row.verdict}"
            assert (
                line.split("|")[2 + ["stackoverflow", "clinc150", "biomedical"].index(row.task)].strip()
                == cell
            )
    scores = (100 * runs["metrics.test.accuracy"]).groupby([runs["task"], runs["masker"]])
    for task in runs["task"].unique():
        arms = "none", "idf_placebo", "random", "idf"
        cells = (f"{scores.mean()[task, arm]:.1f} ± {scores.std()[task, arm]:.1f}" for arm in arms)
        assert f"| `{task}` | {' | '.join(cells)} |" in FEW_LABELS


def test_the_challenger_across_tasks_is_the_best_arm_of_a_whole_exploration():
    runs = runs_of("few_labels/across_tasks_explore")
    assert "metrics.test.accuracy" not in runs
    scores = (100 * runs["metrics.validation.accuracy"]).groupby([runs.masker, runs["settings.masker.rate"]])
    assert scores.size().tolist() == [4] * 21
    means, spreads = scores.mean(), scores.std()
    for masker in runs.masker.unique():
        cells = (f"{means[masker, rate]:.1f} ± {spreads[masker, rate]:.1f}" for rate in (0.3, 0.4, 0.5))
        assert f"| `{masker}` | {' | '.join(cells)} |" in FEW_LABELS

    declared = json.loads((RESULTS / "few_labels/across_tasks/declaration.json").read_text())
    challenger, _ = means.drop("random").idxmax()
    assert declared["primary"] == [[challenger, "random"]]
    for task in declared["tasks"].values():
        for masker in (challenger, "random"):
            assert task["arms"][masker]["settings"]["masker.rate"] == means[masker].idxmax()


def test_the_page_states_the_primary_comparison_across_tasks():
    comparisons = analyse(RESULTS / "few_labels/across_tasks").tables["comparisons"]
    (primary,) = comparisons.query("primary").itertuples()
    interval = f"{100 * primary.ci_low:+.2f} to {100 * primary.ci_high:+.2f}"
    difference = f"{100 * primary.mean_diff:+.2f} points (95% interval {interval}"
    assert f"{primary.n} seeds, `{primary.a}` minus `{primary.b}` is {difference}" in FEW_LABELS
    assert primary.verdict == "equivalent"

    declared = json.loads((RESULTS / "few_labels/across_tasks/declaration.json").read_text())["design"]
    reach = (primary.ci_high - primary.mean_diff) * declared["equivalence"][-1] / declared["difference"][-1]
    low, high = 100 * (primary.mean_diff - reach), 100 * (primary.mean_diff + reach)
    assert f"the 90% interval, {low:+.2f} to {high:+.2f}" in FEW_LABELS


def test_the_page_states_each_data_set_across_tasks():
    runs = runs_of("few_labels/across_tasks")
    assert runs.query("masker != 'none'")["mlm.key"].nunique() == 5 * 2 * 18
    scores = 100 * runs.pivot(index=["masker", "seed"], columns="task", values="metrics.test.accuracy")
    scores["mean"] = scores.mean(axis=1)
    for task in scores:
        arms = (scores[task][arm] for arm in ("none", "random", "position_loss"))
        cells = (f"{own.mean():.1f} ± {own.std():.1f}" for own in arms)
        assert f"| `{task}` | {' | '.join(cells)} |" in FEW_LABELS

    differences = {}
    for row in analyse(RESULTS / "few_labels/across_tasks").tables["comparisons"].itertuples():
        interval = f"{100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f}"
        cell = f"{100 * row.mean_diff:+.1f} ({interval}), {row.verdict}"
        differences[row.task, row.a, row.b.split()[0]] = "The primary comparison" if row.primary else cell
    pairs = ("position_loss", "random"), ("random", "none"), ("position_loss", "none")
    for task in scores:
        cells = (differences[task, a, b] for a, b in pairs)
        assert f"| `{task}` | {' | '.join(cells)} |" in FEW_LABELS


@pytest.mark.parametrize(
    ("task", "metrics"),
    [("MRPC", ["validation.f1", "test.f1"]), ("CoLA", ["validation.matthews", "validation.accuracy"])],
)
def test_the_papers_page_states_the_scores_and_losses_of_five_seeds(task, metrics):
    lines = section(PAPER, f"Scores on {task}").splitlines()
    runs = runs_of(f"paper/{task.lower()}")
    losses = analyse(RESULTS / "paper" / task.lower()).tables["mlm"].set_index("arm")
    for masker in ("typhoon", "whole_word", "random", "none"):
        own = runs[runs.masker == masker]
        assert sorted(own.seed) == [0, 1, 2, 3, 4]

        scores = [own[f"metrics.{metric}"] for metric in metrics]
        cells = [f"{score.mean():.3f} ± {score.std():.3f}" for score in scores]
        cells.append("" if masker == "none" else f"{losses.training_loss[masker]:.2f}")
        cells.append(f"{losses.fixed_mask_loss[masker]:.2f}")
        (line,) = (line for line in lines if line.startswith(f"| `{masker}` |"))
        assert [cell.strip() for cell in line.split("|")[3:-1]] == cells


@pytest.mark.parametrize(("task", "splits"), [("MRPC", ["validation", "test"]), ("CoLA", ["validation"])])
def test_the_papers_page_states_each_difference_on_each_labelled_split(task, splits):
    cells_of = {}
    for split in splits:
        comparisons = analyse(RESULTS / "paper" / task.lower(), split=split).tables["comparisons"]
        for row in comparisons.itertuples():
            interval = f"{100 * row.ci_low:+.2f} to {100 * row.ci_high:+.2f}"
            cell = f"{100 * row.mean_diff:+.2f} ({interval}), {row.verdict}"
            cells_of.setdefault(f"`{row.a}` minus `{row.b}`", []).append(cell)

    assert len(cells_of) == 6
    for pair, cells in cells_of.items():
        assert f"| {pair} | {' | '.join(cells)} |" in section(PAPER, f"Differences on {task}")


def test_the_pretraining_page_states_the_records_of_nine_phases():
    page = (RESULTS / "pretrain_once/README.md").read_text()
    runs = runs_of("pretrain_once")
    assert runs.query("masker != 'none'")["mlm.key"].nunique() == 9

    last_step = runs[runs["settings.finetune.from_step"].isna()]
    scores = 100 * last_step.pivot(index=["masker", "seed"], columns="task", values="metrics.test.accuracy")
    scores["mean"] = scores.mean(axis=1)
    for masker, own in scores.groupby("masker"):
        cells = (f"{own[task].mean():.1f} ± {own[task].std():.1f}" for task in own)
        assert f"| `{masker}` | {' | '.join(cells)} |" in page

    means = analyse(RESULTS / "pretrain_once").tables["comparisons"].query("task == 'mean'")
    means = means[~(means.a + means.b).str.contains("from_step")]
    assert len(means) == 6
    for row in means.itertuples():
        difference = f"{100 * row.mean_diff:+.1f} ({100 * row.ci_low:+.1f} to {100 * row.ci_high:+.1f})"
        pair = f"`{row.a}` minus `{row.b.split()[0]}`"
        assert f"| {pair} | {difference} | {row.p_holm:.2f} | {row.verdict.capitalize()} |" in page


def test_the_objectives_page_states_the_records_at_each_arms_best_learning_rate():
    page = (RESULTS / "objectives/README.md").read_text()
    arm = ["settings.objective", "settings.mlm.trainable"]
    rate, score = "settings.mlm.learning_rate", "metrics.validation.accuracy"
    tuning = runs_of("objectives/tune").fillna(dict.fromkeys(arm, ""))
    runs = runs_of("objectives/compare").query("masker != 'none'").fillna(dict.fromkeys(arm, ""))
    assert set(tuning.seed).isdisjoint(runs.seed)

    best_rates = tuning.sort_values(score).groupby(arm)[rate].last()
    assert len(best_rates) == 4
    for name, own in runs.groupby(arm):
        assert own[rate].tolist() == [best_rates[name]] * 3
        assert (
            f"| {best_rates[name]:g} | {100 * own[score].mean():.1f} ± {100 * own[score].std():.1f} |" in page
        )


@pytest.mark.parametrize(("study", "module"), [("auto", auto_tables), ("export", export_tables)])
def test_a_benchmark_page_has_the_tables_of_its_records(study, module):
    page = (RESULTS / study / "README.md").read_text()
    assert re.findall(r"(?m)^\|.*(?:\n\|.*)*", page) == module.tables(RESULTS / study)
