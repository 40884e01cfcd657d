"""The manual's commands and code, run as they stand but on a tiny backbone."""

import importlib
import re
import shlex
import tomllib
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest

import typhoon
from tests import tiny
from tests.auto import sheets
from tests.outputs import records
from tests.pages import section
from typhoon.auto import search
from typhoon.config import compose
from typhoon.export import teaching
from typhoon.export.student import Recipe

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    """A page's blocks of one language. `page` may end in #HEADING, for one of its main sections."""
    name, _, heading = page.partition("#")
    text = (ROOT / "docs" / name).read_text()
    if heading:
        text = section(text, heading)
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found, page
    return found


@pytest.fixture
def follow(tmp_path, monkeypatch, backbone_folder, command):
    monkeypatch.chdir(tmp_path)
    small = [f"backbone.path={backbone_folder}", "task.max_length=32", "mlm.epochs=1", "finetune.epochs=1"]
    small += ["mlm.max_steps=5", "finetune.max_steps=5"]

    def follow(page, *more):
        for line in "".join(blocks(page, "bash")).replace("\\\n", "").splitlines():
            words = shlex.split(line.removeprefix("PYTHONPATH=. "), comments=True)
            program, *arguments = (str(*Path().glob(word)) if "*" in word else word for word in words)
            if program == "typhoon-train":
                status, _, err = command(*arguments, *small, *more)
                assert status == 0, err
            else:
                main = importlib.import_module(program.replace("-", ".cli.")).main
                only_checked = [*small, "compare.grid=[]", "dry_run=true"]
                main(arguments + {"typhoon-score": small, "typhoon-compare": only_checked}.get(program, []))

    return follow


@pytest.mark.slow
def test_train_one_model(follow, tmp_path):
    tickets = pd.DataFrame(tiny.labelled_rows(60, 0)).set_axis(["Message", "Topic"], axis=1)
    tickets.loc[24:, "Topic"] = None
    tickets.to_excel("tickets.xlsx", index=False)
    tickets[["Message"]].head(5).to_excel("new_tickets.xlsx", index=False)
    Path("more_tickets.txt").write_text("\n".join(tiny.sentences(40)))
    follow("how-to/train-a-model.md")

    (record,) = records(tmp_path / "outputs/support")
    assert record["examples"] == {"train": 24, "validation": 0, "test": 0, "unlabelled": 36}
    labelled = pd.read_excel("labelled.xlsx")
    assert labelled["Message"].tolist() == tickets["Message"].head(5).tolist()
    assert set(labelled["predicted_label"]) <= {"good", "bad"}
    assert list(tmp_path.glob("outputs/none/*/*/adapted_model/model.safetensors"))


@pytest.fixture
def knows_tickets(tmp_path):
    backbone = tiny.save_backbone(tmp_path / "knows_tickets", ["restart", "and", "are", "down"])
    return f"backbone.path={backbone}"


@pytest.mark.slow
def test_a_first_sweep_and_verdict(follow, knows_tickets, tmp_path):
    follow("start/research.md", knows_tickets, "seed=0")
    assert sorted(record["masker"] for record in records(tmp_path / "outputs/tickets")) == [
        "idf",
        "none",
        "random",
    ]
    assert len(pd.read_csv("outputs/tickets-report/comparisons.csv")) == 3


@pytest.mark.slow
def test_the_page_on_verdicts(follow, knows_tickets):
    follow("reference/verdicts.md#Learning curves", knows_tickets, "seed=0")
    assert pd.read_csv("outputs/tickets-report/tables/learning_curve.csv")["labels"].tolist() == [8, 32] * 2
    exec(*blocks("reference/verdicts.md", "python"), page := {})
    assert page["verdict"] == "better"


@pytest.fixture
def only_tfidf(monkeypatch):
    monkeypatch.setattr(search, "read_encoder_list", lambda file: [])


@pytest.mark.slow
def test_a_first_classifier(follow, only_tfidf):
    tickets = pd.DataFrame(tiny.labelled_rows(30, 0)).set_axis(["Message", "Topic"], axis=1)
    for name in ("tickets.xlsx", "new_tickets.xlsx"):
        tickets.to_excel(name, index=False)
    follow("start/classifier.md")
    assert pd.read_excel("labelled.xlsx")["predicted_label"].tolist() == tickets["Topic"].tolist()
    exec(*blocks("start/classifier.md", "python"), page := {})
    assert page["result"].accuracy > 0.8


@pytest.mark.slow
def test_deploy_a_model(follow, backbone_folder, monkeypatch, capsys):
    monkeypatch.setattr(teaching, "_recipe", lambda *_: (Recipe(str(backbone_folder), 1e-2, 1, 60), ""))
    typhoon.auto(sheets.tickets(400, 45), text="Message", label="Topic", encoder="none", out="topics")
    sheets.tickets(460, 460)[400:].to_excel("new_tickets.xlsx", index=False)
    follow("how-to/deploy.md")
    assert "no clear difference" in capsys.readouterr().out
    exec(*blocks("how-to/deploy.md", "python"), page := {})
    assert page["probabilities"].shape == (1, 3)


@pytest.mark.slow
def test_the_page_on_tagging(follow):
    tags = {"cat": "B-Disease", "dog": "B-Disease"}
    lines = (
        "".join(f"{word} {tags.get(word, 'O')}\n" for word in text.split()) for text in tiny.sentences(40)
    )
    Path("train.conll").write_text("\n".join(lines))
    Path("abstracts.txt").write_text(f"The cat sat, far.\n\n{'a dog ' * 90}")
    follow("how-to/topics-and-entities.md#Finding entities")
    found = pd.read_json("entities.jsonl", lines=True)
    assert found["text"].str.len().tolist() == [17, 540]
    assert all(
        row.text[e["start"] : e["end"]] == e["text"]
        for row in found.itertuples()
        for e in row.predicted_entities
    )


@pytest.mark.slow
def test_the_page_on_several_topics(follow, only_tfidf):
    texts = tiny.sentences(60)
    topics = [[word for word in ("cat", "dog") if word in text] for text in texts]
    for name in ("tickets.csv", "new_tickets.csv"):
        pd.DataFrame({"text": texts, "label": map("|".join, topics)}).to_csv(name, index=False)
    follow("how-to/topics-and-entities.md#Several topics in a row")
    assert pd.read_csv("labelled.csv")["predicted_labels"].str.fullmatch(r'\[("cat"|"dog"|, )*\]').all()
    assert typhoon.load("model").predict(texts) == topics


def test_the_page_on_large_pools(follow, tmp_path):
    Path("corpus").mkdir()
    Path("corpus/part.txt").write_text("\n".join(tiny.sentences(30)))
    follow("reference/data.md#Unlabelled text")
    assert records(tmp_path)[0]["examples"]["unlabelled"] == 30


@pytest.mark.slow
def test_write_a_masker_or_an_objective(follow, tmp_path, monkeypatch, backbone_folder):
    page = "how-to/write-a-masker.md"
    named_blocks = re.findall(
        r"`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL
    )
    for name, content in named_blocks:
        assert len(content.splitlines()) < 30
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    monkeypatch.syspath_prepend(tmp_path)
    follow(page)
    by_masker = {record["masker"]: record for record in records(tmp_path)}
    assert by_masker.keys() == {"late_words", "most_changed", "random"}
    point = by_masker["random"]["mlm"]["curve"][-1]
    assert point["loss"] == pytest.approx(point["mlm_loss"] + 10 * point["rtd_loss"])

    small = f"backbone.path={backbone_folder} task.max_length=32"
    checks = [code for code in blocks(page, "python") if "check_masker" in code]
    assert len(checks) == 2
    for check in checks:
        exec(check.replace('("masker=', f'("{small} masker='), {"__name__": "__main__"})

    corpus = tiny.corpus(["cat " * 20] * 1000)
    masker = importlib.import_module("late_words").LateWords().prepare(tiny.vocabulary(), corpus)
    batch = masker.mask(tiny.whole(corpus))
    assert batch.picked.sum() / batch.maskable.sum() == pytest.approx(0.3, abs=0.01)
    assert batch.picked[batch.positions == 20].sum() > 2 * batch.picked[batch.positions == 1].sum()


@pytest.mark.slow
def test_your_own_scores(follow, tmp_path):
    follow("explanation/method.md")
    assert list(tmp_path.glob("outputs/demo/*/task_guided-*/token_rates.csv"))


@pytest.mark.slow
def test_the_masking_notebook(backbone_folder, monkeypatch):
    monkeypatch.setenv("TYPHOON_BACKBONE", str(backbone_folder))
    notebook = nbclient.execute(nbformat.read(ROOT / "notebooks/masking.ipynb", as_version=4))
    rates = [cell for cell in notebook.cells if cell.cell_type == "code"][-1].outputs[-1].data["text/plain"]
    assert rates.splitlines()[-1].split()[-3:] == ["0.300000"] * 3


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("results/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings
                ]


@pytest.mark.slow
def test_the_python_page_runs_and_lists_the_whole_api(tmp_path, monkeypatch, backbone_folder):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(tiny.labelled_rows(40, 0)).set_axis(["Review", "Tone"], axis=1).to_excel("reviews.xlsx")
    small = [f"backbone.path={backbone_folder}", "task.max_length=32"]
    monkeypatch.setattr(
        "typhoon.api.compose", lambda overrides, folder: compose([*overrides, *small], folder)
    )
    code = "".join(blocks("reference/python.md", "python"))
    exec(code.replace("google/bert_uncased_L-2_H-128_A-2", str(backbone_folder)), page := {})
    assert page["written"].record["settings"]["masker.rate"] == 0.15
    assert len(page["labels"]) == 2
    assert page["probabilities"].sum(axis=1).tolist() == pytest.approx([1] * 40)
    assert len({run.record["mlm"]["key"] for run in page["runs"]}) == 1
    listed = re.findall(r"^\| `typhoon\.(\w+)", (ROOT / "docs/reference/python.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(typhoon.__all__)


@pytest.mark.slow
def test_the_settings_pages_optimiser_and_callback(follow, tmp_path):
    follow("reference/settings.md")
    Path("my_conf/callbacks").mkdir(parents=True)
    Path("my_conf/callbacks/mine.yaml").write_text(*blocks("reference/settings.md", "yaml"))
    spec = typhoon.compose_spec("callbacks=[early_stopping,mine]", "my_conf")
    assert list(spec.callbacks) == ["early_stopping", "keep_best_encoder"]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    for page in ROOT.glob("docs/**/*.md"):
        assert f"]({page.relative_to(ROOT)})" in readme


def test_the_picture_of_the_layers_is_the_contract():
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    assert [line.split("  ")[0] for line in blocks("development.md", "")[0].splitlines()] == layers["layers"]
