"""The page of results. Its figures count the same rows as the expected accuracy, and need enough."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from typhoon.auto import charts
from typhoon.auto.charts import LineChart, Point, line_chart
from typhoon.auto.estimate import LEAST_TEXTS, Estimate, Score
from typhoon.auto.results import AutoResult, Records
from typhoon.auto.suggestions import Suggestions
from typhoon.inference.manifest import Round
from typhoon.tasks.class_scores import per_class_scores

_THRESHOLDS = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_CONFUSIONS_SHOWN = 15
_CLASSES_DRAWN = 8
_GROUPS_SHOWN = 25
LEAST_TEXTS_OF_A_CLASS = 5


def render_page(result: AutoResult, estimate: Estimate, suggestions: Suggestions) -> str:
    environment = Environment(
        loader=PackageLoader("typhoon.report"), autoescape=True, undefined=StrictUndefined
    )
    data = estimate.data
    has_answer_tables = result.accuracy is not None and data.adapter.has_one_class
    classes = class_table(estimate)

    weakest_by = "f1"
    weakest = [(row["class"], row["f1"]) for row in classes if row["f1"] is not None]
    if len(weakest) < len(classes) / 2 and data.adapter.has_one_class and len(data.pool):
        weakest_by = "probability"
        weakest = _probability_by_class(estimate, suggestions)

    return environment.get_template("auto.html").render(
        result=result,
        data=data,
        frame=charts,
        by_round=_round_chart(result.rounds),
        by_share=_threshold_chart(estimate) if has_answer_tables else None,
        weakest=sorted(weakest, key=lambda pair: pair[1])[:_CLASSES_DRAWN],
        weakest_by=weakest_by,
        groups=suggestions.groups[:_GROUPS_SHOWN],
        rounds=_round_table(result),
        thresholds=threshold_table(estimate) if has_answer_tables else None,
        confusions=confusion_table(estimate) if has_answer_tables else None,
        classes=classes,
        least_texts=LEAST_TEXTS,
        least_texts_of_a_class=LEAST_TEXTS_OF_A_CLASS,
    )


def _round_table(result: AutoResult) -> Records:
    table = []
    for number, each in enumerate(result.rounds, 1):
        interval = each.interval and "{:.3f} to {:.3f}".format(*each.interval)
        table.append(
            {
                "round": number,
                "labels": each.labelled_rows,
                result.metric: each.expected,
                "95% interval": interval,
            }
        )
    return table


def _round_chart(rounds: list[Round]) -> LineChart | None:
    points = []
    for place, each in enumerate(rounds):
        if each.expected is not None and each.interval is not None:
            points.append(Point(place, each.expected, each.interval, f"{each.expected:.0%}"))
    ticks = {float(place): f"{each.labelled_rows:,}" for place, each in enumerate(rounds)}
    some_ticks = dict(list(ticks.items())[:: -(len(rounds) // 8 + 1)])
    return line_chart(points, some_ticks, (-0.5, len(rounds) - 0.5)) if points else None


def _answers_by_threshold(estimate: Estimate) -> Iterator[tuple[float, float, Score]]:
    """Yield each threshold, the share of the rows that pass it, and their score."""
    rows = estimate.data.random_rows
    confidence = estimate.probabilities[rows].max(1)
    for threshold in _THRESHOLDS:
        answered = rows[confidence >= threshold]
        yield float(threshold), len(answered) / len(rows), estimate.of_rows(answered)


def _threshold_chart(estimate: Estimate) -> LineChart:
    points = []
    for threshold, share, score in _answers_by_threshold(estimate):
        if score.has_figure:
            points.append(Point(share, score.value, score.interval, f"{threshold:g}"))
    least = min(np.floor(10 * points[-1].x) / 10, 0.8)
    ticks = {share: f"{share:.0%}" for share in np.arange(1, least - 0.01, -0.1 if least > 0.45 else -0.2)}
    return line_chart(points, ticks, (least - 0.03, 1))


def _probability_by_class(estimate: Estimate, suggestions: Suggestions) -> list[tuple[str, float]]:
    """Give each class the mean probability of the pool's rows that get it, or 0 if none does."""
    classes = estimate.data.classes
    answers = suggestions.pool_probabilities.argmax(1)
    sums = np.bincount(answers, suggestions.pool_probabilities.max(1), len(classes))
    means = sums / np.bincount(answers, minlength=len(classes)).clip(1)
    return list(zip(classes, means.tolist(), strict=True))


def threshold_table(estimate: Estimate) -> Records:
    """Show how the accuracy rises as the rows below a threshold are left open."""
    table = []
    for threshold, share, score in _answers_by_threshold(estimate):
        table.append(
            {
                "threshold": threshold,
                "share answered": share,
                "accuracy": score.value if score.has_figure else None,
                "95% interval": "{:.3f} to {:.3f}".format(*score.interval) if score.has_figure else None,
            }
        )
    return table


def class_table(estimate: Estimate) -> Records:
    """Score each class. The only example of another class, taken for this one, lowers its precision."""
    data = estimate.data
    labels = data.adapter.multi_hot(data.labels[data.random_rows])
    predictions = data.adapter.multi_hot(estimate.predictions[data.random_rows])
    scores = per_class_scores(data.classes, (labels & predictions).sum(0), labels.sum(0), predictions.sum(0))

    table = []
    for name, is_example in zip(data.classes, labels.T, strict=True):
        row = {"class": name, **scores[name]}
        if len(set(data.groups[data.random_rows][is_example])) < LEAST_TEXTS_OF_A_CLASS:
            row |= dict.fromkeys(["precision", "recall", "f1"])
        table.append(row)
    return table


def confusion_table(estimate: Estimate) -> Records:
    """List the commonest mistakes. A class's only example is always one, and so is left out."""
    data = estimate.data
    is_mistake = (data.labels != estimate.predictions) & ~data.is_only_example
    counts = Counter(zip(data.labels[is_mistake], estimate.predictions[is_mistake], strict=True))

    table = []
    for (label, prediction), rows in counts.most_common(_CONFUSIONS_SHOWN):
        table.append({"label": data.classes[label], "taken for": data.classes[prediction], "rows": rows})
    return table
