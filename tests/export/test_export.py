"""An export answers as its source does, and needs no Typhoon."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import typhoon
from tests import tiny
from tests.auto.sheets import contents, tickets
from typhoon.cli import evaluate, export
from typhoon.export import student, teaching, writing
from typhoon.export.check import Agreement
from typhoon.export.masked_texts import masked_copies, without_spans
from typhoon.export.vocabulary import cut_to_scripts
from typhoon.tasks import kind_of_classes
from typhoon.training import model_card

RELEASED = Path(__file__).parent.parent / "released/16dd4cf"


def run_card(folder, monkeypatch):
    """Run the card's code, and return its variables."""
    code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    assert len(code.splitlines()) <= 10 and "typhoon" not in code
    monkeypatch.chdir(folder)
    exec(code, variables := {})
    return variables


@pytest.mark.slow
@pytest.mark.parametrize("name", ["classification", "mean_pooled", "multi_label", "regression", "tagging"])
def test_each_kind_equals_its_source_in_any_batch(name, tmp_path, monkeypatch):
    (model_folder,) = (RELEASED / "finished" / name).rglob("model")
    export.main([str(model_folder), f"--out={tmp_path}", "--bits=32"])
    source = typhoon.load(model_folder)
    exported = typhoon.load(tmp_path)

    sentences = [*tiny.sentences(20), "cat", " ".join(tiny.sentences(30))]
    rows = list(zip(*[sentences, sentences[::-1]][: source.texts_per_row], strict=True))
    one_by_one = [exported.outputs([row])[0] for row in rows]
    for outputs in (exported.outputs(rows), one_by_one):
        agreement = Agreement.of(source.kind, source.outputs(rows), outputs)
        assert agreement.same_answers == 1 and agreement.largest_difference < 1e-4
    assert any(exported.predict(rows))

    card = run_card(tmp_path, monkeypatch)
    example = [("The first text.", "The second.")] if source.texts_per_row == 2 else ["A text."]
    if name == "regression":
        assert card["outputs"][0][0, 0] == pytest.approx(source.predict(example)[0], rel=1e-4)
    elif name != "tagging":
        np.testing.assert_allclose(card["outputs"][0], source.predict_proba(example), atol=1e-4)
    if name == "multi_label":
        assert np.array(card["names"])[card["outputs"][1][0]].tolist() == source.predict(example)[0]


@pytest.fixture(scope="module")
def blend(tmp_path_factory, backbone_folder):
    folder = tmp_path_factory.mktemp("blend")
    return typhoon.auto(tickets(450, 45), text="Message", label="Topic", encoder="none", out=folder).folder


@pytest.fixture
def distil(blend, backbone_folder, tmp_path, monkeypatch):
    recipe = student.Recipe(
        str(backbone_folder), learning_rate=1e-2, epochs=1, least_steps=60, masks_texts=True
    )
    monkeypatch.setattr(teaching, "_recipe", lambda *_: (recipe, recipe.path))
    return lambda *flags, source=blend: export.main([str(source), f"--out={tmp_path / 'out'}", *flags])


@pytest.mark.slow
def test_a_student_answers_as_its_blend_quotes_no_row_and_needs_no_torch(distil, tmp_path, backbone_folder):
    distil()
    out = tmp_path / "out"
    record = json.loads((out / "config.json").read_text())["export"]
    assert record["bits"] == 8 and record["agreement"]["same_answers"] > 0.95
    assert record["masked_copies"] == record["texts"]
    everything = b"".join(file.read_bytes() for file in out.iterdir())
    assert not any(text.encode() in everything for text in [*tickets(450)["Message"], str(backbone_folder)])

    file = tmp_path / "test.csv"
    tickets(600, 600)[450:].to_csv(file, index=False)
    evaluate.main([str(out), str(file), f"--out={tmp_path / 'scores'}"])
    assert json.loads((tmp_path / "scores/scores.json").read_text())["accuracy"] > 0.95

    program = (
        "import sys; from typhoon.cli import evaluate, predict; predict.main(sys.argv[1:2]);"
        "evaluate.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program, out, file], input=b"cat cat\n", capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[0])["predicted_label"] == "@pets"


@pytest.mark.slow
def test_a_student_that_falls_short_is_not_written(distil, tmp_path, capsys):
    with pytest.raises(SystemExit):
        distil("--minutes=1e-6")
    assert re.search("falls short.*--minutes", capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_eight_bits_that_do_harm_are_not_taken(distil, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(writing, "_MOST_LOSS_TO_EIGHT_BITS", -1)
    distil()
    assert "32-bit weights, as eight bits would lose" in capsys.readouterr().out
    assert (tmp_path / "out/model.onnx").read_bytes().count(b"MatMulInteger") == 0


def test_a_copy_of_a_blend_needs_a_pool_and_a_users_file_stays(distil, blend, tmp_path, capsys):
    copy = shutil.copytree(blend / "model", tmp_path / "copy")
    pd.DataFrame({"Message": tiny.sentences(20)}).to_csv(tmp_path / "few.csv")
    with pytest.raises(SystemExit):
        distil(f"--pool={tmp_path / 'few.csv'}", source=copy)
    assert re.search("too small.* are 20.*--pool", capsys.readouterr().err)

    (tmp_path / "out").mkdir()
    (tmp_path / "out/README.md").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(SystemExit):
        distil()
    assert contents(tmp_path) == before


def test_a_masked_copy_lacks_three_tokens_in_ten_and_is_never_empty(backbone_folder):
    tokenizer = AutoTokenizer.from_pretrained(backbone_folder)
    rows = [("cat mat " * 500, "cat")] * 10
    copies = masked_copies(rows, tokenizer, seed=0)
    assert np.mean([len(long.split()) for long, _ in copies]) == pytest.approx(700, abs=15)
    assert {short for _, short in copies} == {"cat"}
    assert len(set(copies)) == 10 and copies == masked_copies(rows, tokenizer, seed=0)
    assert without_spans("My Card is unblocked", [(0, 2), (11, 13)]) == "Card is blocked"


@pytest.mark.slow
def test_an_export_keeps_to_the_cores_that_it_is_allowed(tmp_path, monkeypatch):
    (model_folder,) = (RELEASED / "finished/classification").rglob("model")
    export.main([str(model_folder), f"--out={tmp_path}", "--bits=32"])
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib reads it beside the affinity and the quota
    assert typhoon.load(tmp_path)._session.get_session_options().intra_op_num_threads == 1


def test_the_learning_rate_falls_by_the_clock_where_time_is_short(monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    group = {"lr": 0.9, "initial_lr": 1}

    class Trainer:
        should_stop = False
        optimizers = (type("Optimiser", (), {"param_groups": [group]}),)

    callback = student.EndInTime(deadline=10)
    callback.on_train_start()
    for now, rate in [(0.5, 0.9), (7.5, 0.25), (11, 0)]:
        callback.on_train_batch_start(Trainer)
        callback.on_train_batch_end(Trainer, None)
        assert (group["lr"], Trainer.should_stop) == (rate, now > 10)


def test_a_vocabulary_keeps_the_texts_scripts_and_every_character():
    tokens = ["<pad>", "<unk>", "hello", "мир", "你好", "м", "12", "<mask>"]
    backend = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], unk_id=1))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    names = {"pad_token": "<pad>", "unk_token": "<unk>", "mask_token": "<mask>"}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, **names)

    class Model:
        embedding = torch.nn.Embedding(len(tokens), 3)

        def get_input_embeddings(self):
            return self.embedding

        def set_input_embeddings(self, embedding):
            self.embedding = embedding

    model = Model()
    text = "你好 12 м <mask>"
    before = model.embedding(torch.tensor(tokenizer(text)["input_ids"]))
    smaller = cut_to_scripts(model, tokenizer, ["你好"])
    assert len(smaller) == len(model.embedding.weight) == 6
    assert torch.equal(model.embedding(torch.tensor(smaller(text)["input_ids"])), before)


def test_the_expected_loss_is_what_the_sources_probabilities_give_up():
    first = np.log([[0.7, 0.3], [0.6, 0.4], [0.1, 0.9]])
    agreement = Agreement.of(kind_of_classes("ab"), first, np.log([[0.2, 0.8], [0.9, 0.1], [0.1, 0.9]]))
    assert tuple(vars(agreement).values()) == pytest.approx((3, 2 / 3, 0.4 / 3, 0.5))


def test_a_card_names_a_hub_model_with_its_licence_and_never_a_folder(tmp_path, monkeypatch):
    (tmp_path / "README.md").write_text("---\nlicense: apache-2.0\n---\n")
    monkeypatch.setattr(model_card, "hf_hub_download", lambda *_, **__: tmp_path / "README.md")
    monkeypatch.setattr(model_card, "try_to_load_from_cache", lambda *_: "config.json")

    def metadata(base_model):
        return yaml.safe_load(model_card.front_matter("onnx", "text-classification", base_model).strip("-"))

    assert metadata("owner/name").items() >= {"base_model": "owner/name", "license": "apache-2.0"}.items()
    assert "base_model" not in metadata(str(tmp_path))
