"""One MLM phase on a corpus, for many tasks."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from tests.composing import compose
from tests.interruptions import steps_taken
from tests.outputs import rows
from tests.tiny import save_rows, sentences
from typhoon.data.documents import Documents
from typhoon.errors import InputError
from typhoon.launch.job import plan
from typhoon.tables.options import ReadOptions

LONG = "the good dog ran far , far on the mat and the cat sat"
TEST_TEXTS = ["good cat", "bad dog", LONG, "bad mat", "good mat", "dog"]
IN_CORPUS = ["GOOD  cat", f"un . {LONG} . un", "a bad mat"]  # a copy, a quotation, and a chance likeness
BRIEF = ["masker=random", "mlm.max_steps=2", "finetune.max_steps=1"]


def labelled(texts):
    return [{"text": text, "label": "good" if "good" in text else "bad"} for text in texts]


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("\n".join([*IN_CORPUS, *sentences(40, seed=9)]))
    return path


@pytest.fixture
def on_corpus(corpus, tmp_path):
    test = save_rows(tmp_path / "test.jsonl", labelled(TEST_TEXTS))
    return [*BRIEF, "mlm.text=extra", f"mlm.extra_text=[{corpus}]", f"task.test={test}"]


@pytest.fixture
def job(tiny, on_corpus):
    return lambda *overrides: plan(compose([*tiny, *on_corpus, *overrides]))


@pytest.mark.parametrize("masker", ["masker=random", "masker=none"])
def test_nothing_of_the_task_is_in_the_phases_key(job, masker):
    first, finetune, _ = job(masker).stages
    other_task = ["task=demo", "task.data_dir=null", "task.test=null", "task.never_mask=[cat]"]
    assert job(masker, *other_task, "task.labels=20", "task.max_length=9").stages[0].key() == first.key()
    assert job(masker, "task.max_length=9").stages[1].key() != finetune.key()
    assert job(masker, "mlm.max_length=9").stages[0].key() != first.key()


@pytest.mark.slow
def test_a_task_gets_the_phase_that_it_would_have_trained_itself(run, on_corpus, backbone_folder, tmp_path):
    settings = [*on_corpus, "mlm.vocabulary=corpus", "export.adapted_model=true"]
    other = ["task.max_length=6", "task.never_mask=[cat]"]
    alone = run(*settings, *other, f"output_root={tmp_path / 'alone'}")
    run(*settings, "task=none")
    with steps_taken() as steps:
        shared = run(*settings, *other)
    assert steps == [("finetune", 1)]

    record = shared.read()
    assert (record.mlm.validation, record.metrics) == (alone.read().mlm.validation, alone.read().metrics)
    weights, expected = (load_file(folder.adapted_model / "model.safetensors") for folder in (shared, alone))
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)
    assert (record.left_out["test"], record.examples["test"]) == (2, 4)
    assert [row["file_row"] for row in rows(shared.predictions / "test.csv")] == ["2", "4", "5", "6"]


@pytest.mark.parametrize("budget", ["seed=0", "task.labels_per_class=3"])
def test_the_control_is_scored_on_the_same_rows(job, budget):
    adapted, control = job(budget), job(budget, "masker=none")
    assert [text for (text,) in control.data.splits["test"].texts] == [
        "bad dog",
        "bad mat",
        "good mat",
        "dog",
    ]
    assert (
        adapted.data_fingerprint == control.data_fingerprint != job(budget, "mlm.text=task").data_fingerprint
    )


def test_rows_set_aside_from_a_training_file_in_the_corpus_are_trained_on(job, data_folder):
    train = data_folder / "train.jsonl"
    planned = job("task.data_dir=null", f"task.train={train}", f"mlm.extra_text=[{train}]")
    assert "validation" not in planned.data.splits
    assert len(planned.data.splits["train"].texts) == 35
    assert planned.left_out["validation"] == 3


def test_a_split_that_is_all_in_the_corpus_is_refused_however_it_is_read(job, tmp_path):
    with pytest.raises(InputError, match="All 6 test rows"):
        job(f"mlm.extra_text=[{tmp_path / 'test.jsonl'}]", "mlm.extra_text_column=label")


@pytest.mark.parametrize("settings", [["mlm.extra_text=[]"], ["mlm.text=task", "mlm.max_length=9"]])
def test_a_corpus_setting_that_cannot_act_is_refused(job, settings):
    with pytest.raises(InputError, match=r"mlm\.text=extra"):
        job(*settings)


def test_a_large_corpus_is_searched_once_for_the_same_texts(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("typhoon.data.documents.SMALL_BYTES", 0)
    documents = Documents.of([corpus], None, ReadOptions(), memo_folder=tmp_path / "memo")
    assert documents.texts_among(TEST_TEXTS) == {"good cat", LONG}
    assert documents.texts_among(["dog"]) == set()
    monkeypatch.delattr(Documents, "_read")
    assert replace(documents).texts_among(TEST_TEXTS) == {"good cat", LONG}
    assert replace(documents).texts_among(["dog"]) == set()


@pytest.mark.slow
def test_an_adapted_model_tells_a_later_run_its_masker_its_seed_and_its_corpus(run, job, corpus, on_corpus):
    first = run(*BRIEF, "task=none", f"mlm.extra_text=[{corpus}]", "masker=idf", "seed=3")
    later = ["mlm.text=task", "mlm.extra_text=[]", f"backbone.path={first.adapted_model}"]
    second = run(*on_corpus, *later, "export.adapted_model=true")
    (origin,) = second.read().adapted_from
    assert (origin.backbone, origin.masker, origin.seed, origin.steps) == ("tiny", "idf", 3, 2)
    assert origin.settings["masker.rate"] == first.read().settings["masker.rate"]
    assert second.read().left_out["test"] == 2

    third = job(*later, f"backbone.path={second.adapted_model}")
    assert [(each.masker, each.seed) for each in third.lineage] == [("idf", 3), ("random", 0)]
    assert not job(*later, "backbone.pretrained=false").lineage

    corpus.write_text("another text")
    (warning,) = job(*later).warnings
    assert str(corpus) in warning
