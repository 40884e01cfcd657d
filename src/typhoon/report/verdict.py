"""Says in plain words what a report's comparisons show, and no more."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from typhoon.report.baselines import baseline_name
from typhoon.report.cells import Arm
from typhoon.report.comparisons import Comparison
from typhoon.report.runs import NO_MLM, UNSPECIFIED_SPLIT

_MOST_LISTED = 10


@dataclass(frozen=True)
class Answer:
    question: str
    short: str
    details: list[str]


def answers(comparisons: list[Comparison]) -> list[Answer]:
    """Answer each question that the comparisons bear on, in the order in which a reader should meet them."""
    if not comparisons:
        why = "No two arms have a score on the same task, backbone, data and seed."
        return [Answer("Did any masker win?", "Nothing to compare.", [why])]

    on_tasks = [pair for pair in comparisons if not pair.cell.tasks]
    on_means = [pair for pair in comparisons if pair.cell.tasks]
    against_none, of_maskers, against_placebo, of_settings = _by_question(on_tasks)

    found = []
    if any(pair.is_between_weak_arms for pair in on_tasks):
        found.append(_weak_models(on_tasks))
    primary = [pair for pair in comparisons if pair.primary]
    if primary:
        found.append(_primary(primary))
    found.append(_mlm_phase(against_none))
    found.append(_maskers(of_maskers))
    found += _side_questions(against_placebo, of_settings)
    found += _means(on_means)
    ordinary = [pair for pair in comparisons if not pair.decision and not _is_afterthought(pair)]
    if any(pair.verdict == "inconclusive" for pair in ordinary):
        advice = (
            "typhoon-compare declares its looks beforehand, and then runs fresh seeds. Topping this sweep up "
            "until a verdict appears would name a false winner far more often than 5% of the time."
        )
        found.append(Answer("What would settle the rest?", "A declared comparison.", [advice]))
    return found


def basis(comparisons: list[Comparison]) -> str:
    """Say which scores the verdicts rest on, and what they leave out."""
    on_tasks = [pair for pair in comparisons if not pair.cell.tasks]
    sentences = []
    for split in sorted({pair.split for pair in on_tasks}):
        on_split = [pair for pair in on_tasks if pair.split == split]
        sentences.append(_scores_used(split, on_split))
    of_means = [_tasks_averaged(pair) for pair in comparisons if pair.cell.tasks]
    sentences += dict.fromkeys(of_means)

    unchecked = [pair for pair in on_tasks if pair.baseline is None]
    if unchecked:
        sentences.append(
            f"There is no baseline for {_task_list(unchecked)}, so it is not checked that those models are "
            "better than the majority class. If they are not, their verdicts say nothing."
        )
    if any(pair.decision for pair in comparisons):
        sentences.append(
            "Declared comparisons go by their boundaries, and their intervals allow for the looks."
        )

    is_synthetic = False
    sharing = set()
    for pair in on_tasks:
        is_synthetic |= any(run.config.get("task", {}).get("synthetic") for run in pair.cell.runs)
        sharing |= {arm.name for arm in (pair.a, pair.b) if arm.shares_mlm_phases}
    if is_synthetic:
        sentences.append("Some or all of the data is synthetic.")
    if sharing:
        sentences.append(
            f"The seeds of {', '.join(sorted(sharing))} share an MLM phase. They are not independent MLM "
            "runs, so the intervals leave out how much that phase varies, and the verdicts hold for it alone."
        )
    return " ".join(sentences)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _by_question(pairs: list[Comparison]) -> tuple[list[Comparison], ...]:
    """Sort pairs into those against no MLM phase, of two maskers, against a placebo, and of two settings."""
    against_none = []
    of_maskers = []
    against_placebo = []  # to beat a placebo, which is built to know nothing, is no win
    of_settings = []
    for pair in pairs:
        maskers = (pair.a.masker, pair.b.masker)
        if pair.a.masker == pair.b.masker or pair.a.budget != pair.b.budget:
            of_settings.append(pair)
        elif NO_MLM in maskers:
            against_none.append(pair)
        elif any(masker.endswith("_placebo") for masker in maskers):
            against_placebo.append(pair)
        else:
            of_maskers.append(pair)
    return against_none, of_maskers, against_placebo, of_settings


def _task_list(pairs: list[Comparison]) -> str:
    return ", ".join(sorted({pair.cell.task for pair in pairs}))


def _scores_used(split: str, pairs: list[Comparison]) -> str:
    if split == UNSPECIFIED_SPLIT:
        return "Verdicts rest on the file's scores, where higher counts as better."
    chose_epochs = False
    for pair in pairs:
        chose_epochs |= not all(run.settings.get("finetune.keep_last") for run in pair.cell.runs)
    caveat = ", which also chose each run's best epoch" if split == "validation" and chose_epochs else ""
    return f"Verdicts on {_task_list(pairs)} rest on {split} scores{caveat}."


def _tasks_averaged(pair: Comparison) -> str:
    tasks = ", ".join(task.task for task in pair.cell.tasks)
    split = "" if pair.split == UNSPECIFIED_SPLIT else f"{pair.split} "
    sentence = (
        f"The mean is of the {split}scores on {tasks}, and its interval is over seeds, not other tasks."
    )
    if _is_afterthought(pair):
        sentence += " It was not declared, so its verdicts are leads and confirm nothing."
    return sentence


def _is_afterthought(pair: Comparison) -> bool:
    """Whether it compares the means of a declared comparison that did not declare them."""
    return bool(pair.cell.tasks and pair.cell.runs[0].experiment and not pair.decision)


def _weak_models(comparisons: list[Comparison]) -> Answer:
    """Say that some verdicts are between models that have learnt next to nothing."""
    weak = [pair for pair in comparisons if pair.is_between_weak_arms]
    baselines = " or ".join(sorted({baseline_name(pair.cell) for pair in weak}))
    if len(weak) == len(comparisons):
        short = (
            f"No. On the primary metric they are no better than {baselines}, so the verdicts below say "
            "nothing about masking."
        )
    else:
        short = (
            f"Not all. In {len(weak)} of {len(comparisons)} comparisons both arms are no better than "
            f"{baselines}, so those verdicts say nothing about masking."
        )

    lines: dict[tuple[Arm, str], str] = {}
    for pair in weak:
        for arm in (pair.a, pair.b):
            mean = fmean(pair.scores(arm))
            lines[arm, pair.split] = (
                f"{pair.cell}: {arm.name} has a mean {pair.split} {pair.cell.metric} of {mean:.4f}, and "
                f"{baseline_name(pair.cell)} has {pair.baseline:.4f}."
            )
    details = list(lines.values())[:_MOST_LISTED]
    if len(lines) > _MOST_LISTED:
        details.append(f"The table of baselines has {len(lines) - _MOST_LISTED} more.")
    return Answer("Did the models clearly beat the baseline?", short, details)


def _primary(pairs: list[Comparison]) -> Answer:
    outcomes = [_outcome(pair) for pair in pairs]
    all_agree = len(set(outcomes)) == 1
    details = []
    for pair, outcome in zip(pairs, outcomes, strict=True):
        evidence = f"{_evidence(pair, 1)}{_weakness(pair)}."
        details.append(f"{pair.cell}: {evidence}" if all_agree else f"{pair.cell}: {outcome} {evidence}")

    if len(pairs) == 1:
        return Answer("What did the primary comparison show?", outcomes[0], details)
    question = "What did the primary comparisons show?"
    if all_agree:
        return Answer(question, f"In all {len(pairs)}, {outcomes[0]}", details)
    verdicts = Counter(pair.verdict for pair in pairs)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    return Answer(question, f"Of {len(pairs)}: {tally}.", details)


def _outcome(pair: Comparison) -> str:
    a = pair.a.name
    b = pair.b.name
    sentences = {
        "better": f"{a} is better than {b}.",
        "worse": f"{a} is worse than {b}.",
        "equivalent": f"{a} and {b} are equivalent, within {pair.margin:g}.",
        "inconclusive": f"{a} against {b} is inconclusive.",
        "continue": f"{a} against {b} has not reached a verdict yet.",
    }
    return sentences[pair.decision or pair.verdict]


def _mlm_phase(pairs: list[Comparison]) -> Answer:
    question = "Did the MLM phase help?"
    if not pairs:
        return Answer(question, "Not tested.", ["That takes an arm with masker=none beside one that masks."])
    decided = _decided(pairs)
    losses = sum(_winner(pair).masker == NO_MLM for pair in decided)
    scope = "" if len(decided) == len(pairs) else " in some comparisons"
    if losses == 0:
        short = f"Yes{scope}."
    elif losses == len(decided):
        short = f"No, it hurt{scope}."
    else:
        short = "It helped in some comparisons and hurt in others."
    return _answer(question, pairs, short)


def _maskers(pairs: list[Comparison]) -> Answer:
    question = "Did any masker win?"
    if not pairs:
        why = "That takes two maskers, other than none or a placebo, on the same seeds."
        return Answer(question, "Not tested.", [why])
    winners = Counter(_winner(pair).name for pair in _decided(pairs))
    wins = ", ".join(f"{name} won {count}" for name, count in winners.most_common(_MOST_LISTED))
    return _answer(question, pairs, f"Yes: {wins} of {counted(len(pairs), 'comparison')}.")


def _means(pairs: list[Comparison]) -> list[Answer]:
    """Ask the same questions of the mean over the tasks, where it bears on them."""
    against_none, of_maskers, against_placebo, of_settings = _by_question(pairs)
    found = []
    if against_none:
        found.append(_mlm_phase(against_none))
    if of_maskers:
        found.append(_maskers(of_maskers))
    found += _side_questions(against_placebo, of_settings)

    caveat = (
        " The mean was not declared, so this is only a lead." if all(map(_is_afterthought, pairs)) else ""
    )
    reworded = []
    for answer in found:
        question = f"{answer.question.removesuffix('?')} on the mean over the tasks?"
        reworded.append(Answer(question, answer.short + caveat, answer.details))
    return reworded


def _side_questions(against_placebo: list[Comparison], of_settings: list[Comparison]) -> list[Answer]:
    found = []
    if against_placebo:
        found.append(_answer("Did any masker differ from a placebo?", against_placebo, "Yes."))
    if of_settings:
        found.append(_answer("Did a setting matter?", of_settings, "Yes."))
    return found


def _answer(question: str, pairs: list[Comparison], if_decided: str) -> Answer:
    """Tally and list the pairs. The short answer is `if_decided` where any of them shows a difference."""
    decided = sorted(_decided(pairs), key=lambda pair: pair.test.p_value)
    undecided = [pair for pair in pairs if pair not in decided]
    verdicts = Counter(pair.verdict for pair in pairs)
    counts = {
        "with a difference": len(decided),
        f"equivalent within {pairs[0].margin:g}": verdicts["equivalent"],
        "inconclusive": verdicts["inconclusive"],
    }
    tally = ", ".join(f"{count} {label}" for label, count in counts.items() if count)

    details = [f"{counted(len(pairs), 'comparison')}: {tally}."]
    for pair in (decided + undecided)[:_MOST_LISTED]:
        details.append(_finding(pair))
    if len(pairs) > _MOST_LISTED:
        details.append(f"The table of comparisons has {len(pairs) - _MOST_LISTED} more.")

    if decided:
        return Answer(question, if_decided, details)
    return Answer(question, "No evidence of it." if verdicts["inconclusive"] else "No.", details)


def _decided(pairs: list[Comparison]) -> list[Comparison]:
    return [pair for pair in pairs if pair.verdict in ("better", "worse")]


def _winner(pair: Comparison) -> Arm:
    return pair.a if pair.verdict == "better" else pair.b


def _finding(pair: Comparison) -> str:
    """State a comparison's direction, size and interval, from the side of the arm that leads."""
    sign = -1 if pair.test.mean_diff < 0 else 1
    ahead = pair.a if sign == 1 else pair.b
    behind = pair.b if sign == 1 else pair.a
    evidence = f"on {pair.cell}: {_evidence(pair, sign)}"
    if pair.verdict in ("better", "worse"):
        return f"{ahead.name} beats {behind.name} {evidence}{_weakness(pair)}."
    relation = "is ahead of" if pair.test.mean_diff else "ties with"
    return f"{ahead.name} {relation} {behind.name} {evidence}; {pair.verdict}{_weakness(pair)}."


def _weakness(pair: Comparison) -> str:
    """The end of a finding's sentence, where one or both of its arms do not beat the baseline."""
    if pair.is_between_weak_arms:
        return f"; both are no better than {baseline_name(pair.cell)}"
    if pair.weak_arms:
        return f"; {pair.weak_arms[0].name} is no better than {baseline_name(pair.cell)}"
    return ""


def _evidence(pair: Comparison, sign: int) -> str:
    test = pair.test
    split = "" if pair.split == UNSPECIFIED_SPLIT else f"{pair.split} "
    text = f"{sign * test.mean_diff:+.4f} {split}{pair.cell.metric} over {counted(test.n, 'seed')}"
    if math.isnan(test.ci_low):
        return f"{text}, with no interval"
    low, high = sorted([sign * test.ci_low, sign * test.ci_high])
    text += f", {100 * pair.level:.4g}% interval {low:+.4f} to {high:+.4f}"
    if pair.verdict == "equivalent" and max(-low, high) >= pair.margin:
        text += " (equivalence is judged by a narrower interval, which lies within the margin)"
    if pair.decision:
        return text if pair.primary else f"{text} (secondary)"
    p_name = "p" if pair.p_holm == test.p_value else "Holm p"
    return f"{text}, {p_name} = {pair.p_holm:.2g}"
