"""Prints the tables of results/export/README.md: python -m benchmarks.export.tables results/export"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.auto.tables import markdown, mean_with_interval

_MODELS = {
    "blend": "The blend",
    "small": "`small`",
    "tiny": "`tiny`",
    "setfit-onnx": "SetFit, ONNX",
    "fasttext": "fastText",
}
_USES = {
    "longer": "Twice the steps",
    "mlm_first": "MLM first",
    "masked_inputs": "Masked inputs",
    "relabelled": "Masked texts, labelled anew",
}
_NOT_ENGLISH = "thucnews_zh"


def tables(folder: Path) -> list[str]:
    records = {file.stem: pd.read_json(file, lines=True) for file in folder.glob("*.jsonl")}
    models = records["side_by_side"]
    return [
        accuracies(models),
        speeds_and_sizes(models),
        checks(models),
        starts(records["start"]),
        long_files(records["long_files"]),
        masks(records["masks"]),
    ]


def _by_set(models: pd.DataFrame, figure: str) -> pd.DataFrame:
    return models.pivot(index="set", columns="model", values=figure).loc[models.set.unique(), list(_MODELS)]


def accuracies(models: pd.DataFrame) -> str:
    scores = 100 * _by_set(models, "accuracy")
    rows = {f"`{name}`": row for name, row in scores.iterrows()}
    rows["Mean of the English sets"] = scores.drop(_NOT_ENGLISH).mean()
    rows["Mean"] = scores.mean()
    lines = [[name, *(f"{score:.1f}" for score in row)] for name, row in rows.items()]
    return markdown(["Set", *_MODELS.values()], lines)


def speeds_and_sizes(models: pd.DataFrame) -> str:
    speeds = _by_set(models, "rows_per_second")
    sizes = _by_set(models, "megabytes")
    lines = []
    for name, own in speeds.iterrows():
        cells = [f"{own[model]:,}, {sizes.at[name, model]:.0f} MB" for model in _MODELS]
        lines.append([f"`{name}`", *cells])
    ratios = speeds.div(speeds.blend, axis=0)
    ranges = [f"{ratios[model].min():.1f} to {ratios[model].max():.1f}" for model in list(_MODELS)[1:]]
    lines.append(["Times the blend's speed", "1", *ranges])
    return markdown(["Set", *_MODELS.values()], lines)


def checks(models: pd.DataFrame) -> str:
    """Set what each export's own check expected beside what the test file shows."""
    scores = 100 * _by_set(models, "accuracy")
    lines = []
    for run in models[models.model.isin(["small", "tiny"])].itertuples():
        check = run.check
        steps = f"{check['steps']:,} of {check['planned_steps']:,}"
        same = 100 * check["agreement"]["same_answers"]
        expected = 100 * check["agreement"]["expected_loss"]
        lost = scores.at[run.set, "blend"] - scores.at[run.set, run.model]
        figures = [f"{figure:.1f}" for figure in (same, expected, lost)]
        lines.append([f"`{run.set}`, `{run.model}`", steps, str(check["bits"]), *figures])
    return markdown(["Export", "Steps", "Bits", "Same answers", "Expected loss", "Test loss"], lines)


def starts(runs: pd.DataFrame) -> str:
    lines = [
        [f"`{run.set}`, `{run.model}`", f"{run.seconds:.2f}", f"{run.megabytes:.0f}"]
        for run in runs.itertuples()
    ]
    return markdown(["Export", "Seconds", "Peak memory, MB"], lines)


def long_files(runs: pd.DataFrame) -> str:
    lines = [[f"{run.rows:,}", f"{run.megabytes:.0f}"] for run in runs.itertuples()]
    return markdown(["Rows", "Peak memory, MB"], lines)


def masks(runs: pd.DataFrame) -> str:
    """Tabulate each arm's gain on the plain student of the same set and draw."""
    runs = runs.set_index(["use", "masker", "set", "draw"]).sort_index()
    figures = 100 * runs[["accuracy", "same_answers"]]
    plain = figures.loc["plain", "none"]
    sets = list(plain.index.unique("set"))

    means = plain.groupby("set").accuracy.mean()
    cells = [f"{figure:.1f}" for figure in (*means, *plain.mean())]
    lines = [["The plain student", *cells]]
    for use, title in _USES.items():
        for masker in figures.loc[use].index.unique("masker"):
            gains = (figures.loc[use, masker] - plain).groupby("set").mean()
            name = title if masker == "none" else f"{title}, `{masker}`"
            cells = [f"{gain:+.1f}" for gain in gains.accuracy]
            lines.append(
                [name, *cells, mean_with_interval(gains.accuracy), f"{gains.same_answers.mean():+.1f}"]
            )
    return markdown(["Student", *(f"`{name}`" for name in sets), "Mean", "Same answers"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    print(*tables(parser.parse_args().records), sep="\n\n")
