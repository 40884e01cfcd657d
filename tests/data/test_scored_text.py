"""No scored text reaches the MLM phase through `mlm.extra_text`, and copies of training rows are counted."""

import gzip
import shutil

import pytest
import torch

from tests.composing import compose
from typhoon.config import spec_of
from typhoon.data import documents
from typhoon.store.hashes import digest
from typhoon.tasks.loading import load_task
from typhoon.training.extra_text import extra_documents
from typhoon.training.overlap import describe_overlap, measure_overlap

TRAIN = [f"the cat café {number}" for number in range(40)]
TEST = [f"test café {number}" for number in range(7)]
MORE = ["more text", "yet more"]


def save_table(path, texts, header="text,label", separator=","):
    rows = [f"{text}{separator}{'ab'[number % 2]}" for number, text in enumerate(texts)]
    path.write_text("\n".join([header, *rows]), encoding="utf-8")


def load(folder, *overrides):
    settings = ["task=custom", f"task.data_dir={folder}", "masker=random", f"output_root={folder}/.runs"]
    spec = spec_of(compose([*settings, *overrides]))
    task = load_task(spec.task, None, spec.seed)
    return task, extra_documents(spec, task)


@pytest.fixture
def folder(tmp_path):
    save_table(tmp_path / "train.csv", TRAIN)
    save_table(tmp_path / "test.csv", TEST)
    (tmp_path / "more.txt").write_text("\n".join(MORE))
    return tmp_path


@pytest.mark.parametrize("small_bytes", [0, 10**6], ids=["streamed", "in memory"])
@pytest.mark.parametrize("settings", [[], ["recipe=few_labels"], ["task.unlabelled=pool"]], ids=str)
def test_the_tasks_own_folder_gives_no_scored_text(folder, monkeypatch, settings, small_bytes):
    monkeypatch.setattr(documents, "SMALL_BYTES", small_bytes)
    copies = ["TEST  CAFE\u0301 3", "testcafé 4\ta"]
    (folder / "z.txt.gz").write_bytes(gzip.compress("\n".join(copies).encode()))

    task, extra = load(folder, f"mlm.extra_text=[{folder}]", *settings)

    trained = [text for (text,) in task.splits["train"].texts]
    assert list(extra) == MORE + trained
    assert extra.digest == digest(MORE + trained)
    (note,) = extra.notes
    assert f" {len(TEST) + len(copies) + len(TRAIN) - len(trained)} " in note
    assert "test.csv" in note and "z.txt.gz" in note


def test_text_without_a_scored_one_keeps_its_hash(folder):
    _, extra = load(folder, f"mlm.extra_text=[{folder}/more.txt]")
    assert (extra.digest, extra.notes) == (digest(MORE), [])


def test_a_test_split_that_is_set_aside_is_left_out(folder):
    (folder / "test.csv").unlink()
    task, extra = load(folder, f"mlm.extra_text=[{folder}/train.csv]", "task.test_share=0.25")
    assert [(text,) for text in extra] == task.splits["train"].texts
    assert len(extra) < 30


def test_every_draw_of_a_label_budget_gets_the_same_documents(folder):
    for seed in (0, 1):
        task, extra = load(folder, f"mlm.extra_text=[{folder}]", "task.labels=20", f"seed={seed}")
        assert task.splits["validation"].texts
        assert list(extra) == MORE


def test_either_text_of_a_pair_is_left_out_and_so_is_a_file_with_other_columns(folder):
    save_table(folder / "train.csv", [f"{text},answer to {text}" for text in TRAIN], "a,b,label")
    save_table(folder / "test.csv", ["More text,one", "two,Yet more"], "a,b,label")
    (folder / "other.txt").write_text("kept")
    names = f"[{folder}/test.csv,{folder}/more.txt,{folder}/other.txt]"
    _, extra = load(folder, f"mlm.extra_text={names}", "task.text=[a,b]")
    assert list(extra) == ["kept"]


def test_a_tagged_sentence_is_left_out_as_tokens_and_as_prose(tmp_path):
    sentences = [f"Anna B-PER\nsaw O\n{number} O\n. O\n" for number in range(20)]
    (tmp_path / "train.txt").write_text("\n".join(sentences))
    (tmp_path / "test.txt").write_text("Bob B-PER\nleft O\n, O\nsadly O\n. O\n")
    (tmp_path / "prose.txt").write_text("Bob left, sadly.\nBob stayed.\n")
    _, extra = load(tmp_path, f"mlm.extra_text=[{tmp_path}]", "task.kind=tagging")
    assert list(extra) == ["Bob stayed."]


def test_copies_of_training_rows_are_counted_and_the_others_scored(folder):
    save_table(folder / "test.csv", [TRAIN[0].upper(), TRAIN[1].replace(" ", "  "), *TEST[:4]])
    task, _ = load(folder, "task.validation_share=0")
    always_a = [[1.0, 0.0]] * 3
    logits = torch.tensor([[1.0, 0.0], [0.0, 1.0], *always_a, [0.0, 1.0]])

    overlap = measure_overlap(task, "test", task.kind, logits)

    assert (overlap["rows"], overlap["copies"]) == (6, 2)
    assert overlap["metrics_without_copies"]["accuracy"] == 0.75
    message = describe_overlap("test", overlap, "accuracy")
    assert "2 of 6" in message and "0.75" in message


def test_a_split_of_nothing_but_copies_has_no_score_without_them(folder):
    shutil.copy(folder / "train.csv", folder / "test.csv")
    task, _ = load(folder)
    assert task.splits["validation"].texts
    overlap = measure_overlap(task, "test", task.kind, torch.zeros(40, 2))
    assert overlap == {"rows": 40, "copies": 40, "metrics_without_copies": {}}
    assert "40 of 40" in describe_overlap("test", overlap, "accuracy")


@pytest.mark.slow
def test_a_run_records_what_it_left_out_and_its_score_without_copies(run, folder, capsys):
    save_table(folder / "test.csv", [TRAIN[0].upper(), *TEST])

    record = run(f"task.data_dir={folder}", f"mlm.extra_text=[{folder}]", "masker=random").read()

    assert any("test.csv" in warning for warning in record.warnings)
    overlap = record.overlap["test"]
    assert (overlap.rows, overlap.copies) == (8, 1)
    assert f"{overlap.metrics_without_copies['macro_f1']:.4f}" in capsys.readouterr().err


def test_a_copy_of_a_taggers_test_split_gives_no_text(tmp_path):
    def conll(words):
        return "".join(f"Ann B-PER\nsaw O\n{word} O\n\n" for word in words)

    (tmp_path / "train.conll").write_text(conll("abcdefgh"))
    (tmp_path / "test.conll").write_text(conll("xy"))
    (tmp_path / "all.txt").write_text(conll("xyz"))
    _, extra = load(tmp_path, "task.kind=tagging", f"mlm.extra_text=[{tmp_path}/all.txt]")
    assert list(extra) == ["Ann saw z"]
