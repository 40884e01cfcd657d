"""Class names count as labels where they mean something."""

import numpy as np
import pandas as pd
import pytest

import typhoon
from tests.auto.sheets import CLASSES, WORDS, accuracy_of, synonyms
from typhoon.auto.class_list import class_text, read_class_list
from typhoon.auto.default_candidates import FIRST_CANDIDATES
from typhoon.auto.estimate import Estimate
from typhoon.auto.labelled_pool import LabelledPool
from typhoon.auto.user_sheet import UserSheet
from typhoon.cli import auto as cli

MEANINGFUL = tuple(WORDS[:3])  # the encoder knows each as a word of its class
DESCRIBED = dict(zip(CLASSES, WORDS[:3], strict=True))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("card_arrival", "card arrival"),
        ("Anti-Assignment", "Anti Assignment"),
        ("cardLost", "card Lost"),
        ("HR", "HR"),
        ("体育", "体育"),
        *((code, None) for code in ("7", "C12", "LABEL_3", "AB-12", "class 4", "x")),
    ],
)
def test_a_name_is_spelt_as_words_unless_it_is_a_code(name, text):
    assert class_text(name, None) == text
    assert class_text(name, "about this").endswith("about this")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufefffees, charges\tWhat it costs us\r\n\r\nlogin\tGetting in again\r\n"),
        ("a.csv", 'name,description\n"fees, charges",What it costs us\nlogin ,Getting in again\n'),
        ("a.csv", "fees, charges;What it costs us\nlogin;Getting in again\n"),
        ("a.csv", "Klasse;Beschreibung\nfees, charges;What it costs us\nlogin;Getting in again\n"),
        ("a.csv", "sep=;\nfees, charges;What it costs us\nlogin;Getting in again\n"),
        ("a.csv", "Our topics;\n;\nname;meaning\nfees, charges;What it costs us\nlogin;Getting in again\n"),
        ("a.tsv", "id\tDescription\tTopic\n1\tWhat it costs us\tfees, charges\n2\tGetting in again\tlogin\n"),
        (
            "a.jsonl",
            '{"name": "fees, charges", "description": "What it costs us"}\n'
            '{"name": "login", "description": "Getting in again"}',
        ),
    ],
)
def test_a_list_of_classes_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    descriptions = {"fees, charges": "What it costs us", "login": "Getting in again"}
    assert read_class_list(tmp_path / name, ["label"]) == (list(descriptions), descriptions)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a"])
@pytest.mark.parametrize("header", ["", "Intent\n"])
def test_a_name_on_each_line(tmp_path, name, header):
    quote = '"' * name.endswith(".csv")
    (tmp_path / name).write_text(f"{header}{quote}fees, charges{quote}\nlogin\nlost card\n")
    assert read_class_list(tmp_path / name, ["intent"]) == (["fees, charges", "login", "lost card"], {})


def test_a_listed_class_with_no_label_is_predicted(auto):
    table = synonyms().replace({"label": {"login": None}})
    unseen = synonyms(60, 60, seed=1)
    assert accuracy_of(typhoon.load(auto(table, classes=DESCRIBED)), unseen) > 0.95


@pytest.mark.slow
def test_names_alone_give_a_model_a_sheet_and_no_figure_and_then_the_loop_starts(
    only, out, tmp_path, synonym_encoder, capsys
):
    only(*FIRST_CANDIDATES, "contrastive", "tuned", "mlm")
    sheet = tmp_path / "texts.csv"
    truth = synonyms(200, 200, classes=MEANINGFUL)
    truth[["text"]].to_csv(sheet, index=False)
    (tmp_path / "classes.txt").write_text("\n".join(MEANINGFUL))
    command = [
        str(sheet),
        f"--classes={tmp_path / 'classes.txt'}",
        f"--encoder={synonym_encoder}",
        f"--out={out}",
    ]
    cli.main(command)
    assert "no expected accuracy" in capsys.readouterr().out
    assert accuracy_of(typhoon.load(out), truth) > 0.95

    only(*FIRST_CANDIDATES)
    to_label = pd.read_csv(out / "label_next.csv")
    to_label.assign(your_label=truth["label"][to_label["row"] - 2].to_numpy()).to_csv(out / "label_next.csv")
    cli.main(command)
    said = capsys.readouterr().out
    assert "The new model serves" in said and "Expected accuracy: 1.000" in said


@pytest.mark.parametrize(
    ("table", "classes", "cause"),
    [
        (synonyms(labelled=0), ["C1", "C2"], "codes"),
        (synonyms(labelled=0), ["a", "a"], "twice"),
        (synonyms().rename(columns={"label": "Topic"}), CLASSES, "label=Topic"),
        (synonyms(), ["billing", "login"], "delivery"),
    ],
)
def test_what_a_list_of_classes_cannot_mend(auto, out, table, classes, cause):
    with pytest.raises(typhoon.InputError, match=cause):
        auto(table, classes=classes)
    assert not out.exists()


@pytest.mark.parametrize(
    ("classes", "named"),
    [
        (["billing", "login", "delivery", "w2"], [0, 1, 2, 3]),
        (["billing", "login", "delivery", "w2", "w3"], [0, 1, 2]),
    ],
)
def test_a_code_among_words_counts_as_a_word_if_its_class_has_no_label(classes, named):
    settings = {"kind": "classification", "classes": classes}
    table = pd.DataFrame({"text": ["pay a bill", "sign in", "tax form"], "label": ["billing", "login", None]})
    assert LabelledPool.of(UserSheet.read(table, settings), 0).named_classes.tolist() == named
    labelled = UserSheet.read(table.fillna("w2"), settings)
    assert LabelledPool.of(labelled, 0).named_classes.tolist() == [0, 1, 2]


def test_names_that_mislead_change_nothing(only, auto, out):
    only("tfidf", "probe", "names")
    texts = synonyms(30, seed=1)["text"]
    probabilities = []
    for names in (MEANINGFUL[1:] + MEANINGFUL[:1], ("1", "2", "3")):
        result = auto(synonyms(classes=names), classes=names, out=out / names[0])
        probabilities.append(typhoon.load(result).predict_proba(texts))
        assert result.candidates[2]["note"].startswith("Left out")
    np.testing.assert_allclose(*probabilities, atol=0.005)


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_held_out_rows_own_label_does_not_make_its_class_name_known(is_listed):
    table = synonyms(60, 60)
    table.loc[0, "label"] = "refund"
    data = LabelledPool.read(table, {"classes": [*CLASSES, "refund"]} if is_listed else {}, 0)
    scores = 9 * np.eye(4)[data.labels]
    estimate = Estimate.cross_validate(data, scores[None], np.ones(1))
    assert (estimate.predictions[0] == data.labels[0]) == is_listed
