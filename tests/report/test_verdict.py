import re

import numpy as np
import pytest

from tests.report.synthetic import SPREAD, arm

BASE = np.array([0.80, 0.75, 0.85, 0.78, 0.82])
NOISE = np.array([0.002, -0.001, 0.0, 0.001, -0.002])


def answer_on(topic, report):
    (answer,) = [answer for answer in report.answers() if topic in answer.question]
    return answer


@pytest.mark.parametrize(
    ("typhoon", "random", "helped", "won"),
    [
        (0.05, 0.05, r"Yes\.", r"No\."),
        (0.05, 0, "Yes.*some", "Yes.*typhoon"),
        (-0.05, 0.05, ".*helped.*hurt", "Yes.*random"),
        (-0.05, -0.05, "No.*hurt", r"No\."),
        (0, 0, r"No\.", r"No\."),
        (20 * NOISE, 0, "No evidence", "No evidence"),
    ],
)
def test_the_answers_follow_the_gains_over_none(report_on, typhoon, random, helped, won):
    arms = arm("typhoon", BASE + typhoon + NOISE), arm("random", BASE + random - NOISE), arm("none", BASE)
    report = report_on(*arms)
    assert re.match(helped, answer_on("MLM", report).short)
    assert re.match(won, answer_on("masker", report).short)


def test_a_baseline_that_wins_is_stated_from_its_side(report_on):
    report = report_on(arm("typhoon", BASE - 0.05 + NOISE), arm("random", BASE))
    finding = answer_on("masker", report).details[-1]
    assert re.match(r"random.*typhoon.*\+0.0500 validation f1.*5 seeds.*95%.*\+0.0480.*\+0.0520", finding)
    assert "masker=none" in answer_on("MLM", report).details[0]


def test_a_better_setting_is_not_a_winning_masker(report_on):
    wide = arm("typhoon", BASE + 0.05 + NOISE, changes={SPREAD: 0.8})
    report = report_on(wide, arm("typhoon", BASE))
    assert not answer_on("masker", report).short.startswith("Yes")
    assert answer_on("setting", report).short.startswith("Yes")


def test_an_inconclusive_answer_has_a_size_and_an_interval_and_asks_for_no_more_seeds(report_on):
    report = report_on(arm("typhoon", BASE - 0.01 + 20 * NOISE), arm("random", BASE))
    assert report.comparisons[0].seeds_needed == 81
    finding = answer_on("masker", report).details[-1]
    assert re.match(r"random.*typhoon.*\+0.0100.*-0.0293.*\+0.0493.*inconclusive", finding)
    assert "more seeds" not in report.summary()


@pytest.mark.parametrize("gain", [0.002, -0.002])
@pytest.mark.parametrize(("spread", "passes_the_margin"), [(3, False), (4.5, True)])
def test_an_equivalence_whose_interval_passes_the_margin_says_why(report_on, gain, spread, passes_the_margin):
    report = report_on(arm("typhoon", BASE + gain + spread * NOISE), arm("random", BASE))
    (pair,) = report.comparisons
    assert pair.verdict == "equivalent"
    assert (max(-pair.test.ci_low, pair.test.ci_high) > pair.margin) == passes_the_margin
    assert ("narrower interval" in answer_on("masker", report).details[-1]) == passes_the_margin


@pytest.mark.parametrize("gain_on_cola", [0, 0.05])
def test_the_primary_question_comes_first_and_once(report_on, gain_on_cola):
    arms = []
    for task, gain in (("mrpc", 0), ("cola", gain_on_cola)):
        fields = {"primary_comparison": ["typhoon", "random"], "task": task}
        arms += [arm("typhoon", BASE + gain + NOISE, **fields), arm("random", BASE, **fields)]
    report = report_on(*arms)
    answer = answer_on("primary", report)
    assert answer == report.answers()[0]
    assert "equivalent" in answer.short
    assert ("better" in answer.short) == bool(gain_on_cola)
    assert [detail.split()[0] for detail in answer.details] == ["cola", "mrpc"]
