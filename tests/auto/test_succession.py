"""A second search never leaves a worse model than it found."""

import errno
import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import typhoon
from tests.auto.sheets import CLASSES, accuracy_of, contents, read, synonyms
from typhoon.auto import encoder_tuning, handover
from typhoon.auto.default_candidates import FIRST_CANDIDATES
from typhoon.auto.earlier_model import EarlierModel
from typhoon.auto.estimate import Estimate
from typhoon.auto.state import SearchState
from typhoon.auto.succession import Succession
from typhoon.cli import auto as cli
from typhoon.inference.manifest import Manifest, Member, Origin

UNSEEN = synonyms(90, 90, seed=1)
RELEASED = Path(__file__).parent.parent / "inference/released"


@pytest.fixture
def good(auto, out):
    """A first search. Returns its model's manifest."""
    auto(synonyms())
    assert accuracy_of(typhoon.load(out), UNSEEN) == 1
    return manifest(out)


def manifest(out, place="model"):
    return (out / place / "blend.json").read_text()


def test_tfidf_alone_would_be_much_worse(auto):
    assert accuracy_of(typhoon.load(auto(synonyms(), encoder="none")), UNSEEN) < 0.7


def test_more_labels_give_a_new_model_and_the_one_before_can_be_had_back(auto, out, good, monkeypatch):
    said = []
    monkeypatch.setattr(handover.log, "info", said.append)
    result = auto(synonyms(labelled=46))
    assert result.is_new and str(out / "previous") in result.outcome
    newer = manifest(out)
    assert manifest(out, "previous") == good != newer

    auto(synonyms(labelled=46))  # with nothing to add, it keeps the previous model
    assert (manifest(out), manifest(out, "previous")) == (newer, good)
    assert said == [handover.TAKEOVER]

    cli.main(["--restore", f"--out={out}"])
    assert (manifest(out), manifest(out, "previous")) == (good, newer)
    assert accuracy_of(typhoon.load(out), UNSEEN) == 1
    assert not (out / "results.html").exists()  # it told of the other model


def wrong_labels(table):
    table.loc[:11, "label"] = np.roll(table.loc[:11, "label"], 1)
    return table


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (synonyms(labelled=46), {"minutes": 1e-6}),
        (synonyms(labelled=46), {"encoder": "none"}),
        (synonyms(labelled=9), {}),
        (synonyms().query("label != 'login'"), {}),
        (wrong_labels(synonyms()), {}),
    ],
    ids=["no time", "a weaker method", "labels lost", "a class lost", "labels spoilt"],
)
def test_the_earlier_model_stays_and_is_the_one_described(auto, out, good, table, options):
    page = (out / "results.html").read_text()
    result = auto(table, **options)
    assert (manifest(out), (out / "results.html").read_text()) == (good, page)
    assert (result.is_new, result.accuracy) == (False, 1)
    assert "earlier model" in repr(result)


def test_a_hurried_search_goes_on_later_and_then_takes_over(only, auto, out, good):
    only("tfidf")
    assert not auto(synonyms(labelled=46)).is_new
    only("tfidf", "probe")
    assert auto(synonyms(labelled=46)).is_new
    assert manifest(out, "previous") == good


@pytest.mark.parametrize(("labelled", "takes_over"), [(50, False), (90, True)])
def test_many_more_labels_need_not_wait_for_the_slow_members(labelled, takes_over):
    data = read(synonyms(labelled=labelled))
    members = [Member(name=name, weight=1) for name in ("probe", "contrastive")]
    origin = Origin(labelled_rows=45, pool_rows=75, encoders={})
    earlier = EarlierModel(Path(), Manifest(classes=CLASSES, members=members), origin, {})
    answers = {place: frozenset([CLASSES[label]]) for place, label in enumerate(data.labels)}
    answers[0] = frozenset(["login"])  # so that the new model is ahead, and not clearly

    state = SearchState(data, Path(), 0, {}, None, fits=dict.fromkeys(FIRST_CANDIDATES))
    estimate = Estimate(data, None, data.labels, None)
    succession = Succession(earlier, answers, kept_share=1, lost_share=0)
    assert (succession.reason_to_stay(state, estimate) is None) == takes_over
    del state.fits["both_pool"]
    assert "contrastive" in succession.reason_to_stay(state, estimate)


def test_another_method_takes_over_if_it_is_clearly_better(only, auto, backbone_folder):
    auto(synonyms(), encoder=backbone_folder)
    only("probe")
    assert auto(synonyms()).is_new


def test_renamed_and_new_classes_are_the_same_task(auto, out, good):
    table = synonyms(classes=("Rechnung", "Lieferung", "login"))
    table.loc[120] = "something else", "other"
    assert auto(table).is_new
    assert typhoon.load(out).classes == ["Lieferung", "Rechnung", "login", "other"]


def test_a_larger_sheet_of_other_rows_is_the_same_task(auto, good):
    assert auto(synonyms(200, 90, seed=2)).candidates[1]["accuracy"] == 1


def shuffled_labels(table):
    return table.assign(label=table["label"].dropna().sample(frac=1, random_state=0).reset_index(drop=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (synonyms(seed=2, classes=("red", "green", "blue")), {}),
        (shuffled_labels(synonyms(seed=2)), {}),
        (shuffled_labels(synonyms()), {}),
        (shuffled_labels(synonyms(classes=("happy", "sad", "calm"))), {}),
        (synonyms(), {"kind": "multi_label"}),
        (synonyms().assign(reply="thanks"), {"text": ["text", "reply"]}),
        (synonyms(labelled=46), {"encoder": "./no/such/encoder"}),
        (synonyms(labelled=46), {"minutes": 0}),
        (synonyms(labelled=46), {"device": "cuda:99"}),
        (synonyms(labelled=46), {"device": "tpu"}),
        (synonyms(labelled=46), {"seed": -1}),
        (synonyms(labelled=46), {"label": "topic"}),
    ],
    ids=[
        *("other classes", "another task with these names", "one column sorted", "another label column"),
        *("topics", "pairs", "encoder", "minutes", "absent device", "unknown device", "seed", "column"),
    ],
)
def test_an_unrelated_sheet_or_a_bad_argument_touches_nothing(auto, out, good, table, options):
    before = contents(out)
    with pytest.raises(typhoon.InputError):
        auto(table, **options)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["README.md", "notes.txt"])
def test_what_a_user_wrote_in_the_models_folder_is_not_lost(auto, out, good, name):
    (out / "model" / name).write_text("mine")
    assert typhoon.load(out).classes == list(CLASSES)
    with pytest.raises(typhoon.InputError, match=name):
        auto(synonyms(labelled=46))


def test_without_the_work_folder_a_weak_model_still_does_not_take_over(auto, out, good):
    shutil.rmtree(out / ".typhoon-work")
    assert not auto(synonyms(labelled=46), encoder="none").is_new
    assert auto(synonyms(labelled=46)).is_new


def test_a_damaged_model_is_made_again(auto, out, good):
    next(out.glob("model/members/*/*")).write_text("")
    assert auto(synonyms()).is_new
    assert manifest(out) == good


@pytest.mark.slow
def test_a_folder_of_version_1_serves_until_it_is_replaced_and_is_then_the_previous(
    only, auto, out, monkeypatch
):
    shutil.copytree(RELEASED / "classes", out)
    monkeypatch.chdir(RELEASED)  # the card names its encoder by a relative path
    sheet = RELEASED / "classes.csv"
    texts = ["cat", "far", "mat"]
    answers = typhoon.load(out).predict_proba(texts)

    hurried = auto(sheet, minutes=1e-6, encoder="none")
    assert (hurried.is_new, hurried.accuracy) == (False, None)
    np.testing.assert_array_equal(typhoon.load(out).predict_proba(texts), answers)

    only("tfidf", "probe", "tuned")
    monkeypatch.setattr(encoder_tuning, "supervised_steps", lambda rows: 1)
    assert auto(sheet, encoder="encoder").is_new
    np.testing.assert_array_equal(typhoon.load(out / "previous").predict_proba(texts), answers)
    visible = {path.name for path in out.glob("[!.]*")}
    assert visible == {"model", "previous", "results.html", "label_next.csv", "check_labels.csv"}


@pytest.fixture
def at_each_step(monkeypatch):
    """Calls a function before every change that the search makes to the disk's names."""

    def at_each_step(call, steps):
        def preceded(function):
            def wrapper(*arguments, **options):
                call()
                return function(*arguments, **options)

            return wrapper

        for name in steps:
            monkeypatch.setattr(os, name, preceded(getattr(os, name)))

    return at_each_step


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_as_good_a_model_and_the_next_search_tidies_up(
    auto, out, good, at_each_step
):
    copies = []
    is_copying = False

    def copy_folder():
        nonlocal is_copying
        if not is_copying:
            is_copying = True
            copies.append(shutil.copytree(out, out.with_name(f"killed-{len(copies)}")))
            is_copying = False

    at_each_step(copy_folder, ["rename", "replace", "link", "unlink", "rmdir", "fsync"])
    assert auto(synonyms(labelled=46)).is_new
    is_copying = True

    assert len(copies) > 30
    for copy in copies:
        assert accuracy_of(typhoon.load(copy), UNSEEN) == 1, copy

    in_mid_swap = [copy for copy in copies if (copy / ".model-outgoing").exists()]
    with_partials = [copy for copy in copies if list(copy.rglob("*.partial*"))]
    for copy in [in_mid_swap[0], in_mid_swap[-1], with_partials[0], with_partials[-1]]:
        auto(synonyms(labelled=46), out=copy)
        assert (manifest(copy), manifest(copy, "previous")) == (manifest(out), good)
        assert not [*copy.rglob("*.partial*"), *copy.glob(".model-*"), *copy.glob("*/drafts")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr
)
def test_ctrl_c_or_a_full_disk_at_any_step_leaves_as_good_a_model(auto, out, good, at_each_step, error):
    steps_left = -1

    def fail_in_turn():
        nonlocal steps_left
        steps_left -= 1
        if steps_left == 0:
            raise error

    at_each_step(fail_in_turn, ["rename", "replace"])
    for step in itertools.count(1):
        copy = shutil.copytree(out, out.with_name(f"stopped-{step}"))
        steps_left = step
        with suppress(type(error)):
            auto(synonyms(labelled=46), out=copy)
        assert accuracy_of(typhoon.load(copy / "model"), UNSEEN) == 1
        if steps_left > 0:
            break
    assert step > 8
