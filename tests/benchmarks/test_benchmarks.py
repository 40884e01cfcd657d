import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from benchmarks import agreement, classifier_checks, device_checks, gpu_check, steps, workload
from tests.tiny import tokenizer
from typhoon.data.tokenise import tokenise
from typhoon.models.fast.packed import PackedForward

ROOT = Path(__file__).parents[2]


def small(task="cola", **changes):
    settings = {"data_root": None, "device": "cpu", "bf16": False, "compile_mode": None, "threads": 1}
    return workload.Workload("bert_tiny", task, **settings | {"warmup_steps": 1, "steps": 2} | changes)


def link_libraries(folder, *libraries):
    """Make a folder of packages that has only these libraries, and what they need."""
    folder.mkdir()
    seen = set()
    waiting = list(libraries)
    while waiting:
        library = metadata.distribution(waiting.pop())
        if library.name in seen:
            continue
        seen.add(library.name)
        for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(library.locate_file(name))
        for requirement in map(Requirement, library.requires or []):
            if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
                waiting.append(requirement.name)


@pytest.mark.slow
def test_the_gpu_check_passes_with_only_torch_transformers_and_lightning(tmp_path):
    link_libraries(tmp_path / "site", "torch", "transformers", "lightning", "accelerate")
    command = [sys.executable, "-S", "-m", "benchmarks.gpu_check", "--out", tmp_path / "check.md"]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(ROOT / "src")]),
        "HF_HUB_OFFLINE": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)
    assert (tmp_path / "check.md").exists(), done.stderr
    written = (tmp_path / "check.md").read_text()
    assert done.returncode == 0, written
    for title, _, _ in gpu_check.parts("cpu"):
        needs_more = title.startswith(("CUDA graphs", "Prediction", "typhoon-auto"))
        assert f"{title}: ok" in written or (needs_more and f"{title}: skipped" in written), written
    assert "typhoon-auto: skipped" in written
    assert all(contender.title in written for contender in steps.CONTENDERS.values())
    assert written.count("Typhoon's extra work") == 2


@pytest.mark.slow
@pytest.mark.parametrize("check", [classifier_checks.prediction, classifier_checks.auto])
def test_the_classifier_checks_pass_where_their_libraries_are(check):
    status, text = gpu_check.outcome_of(check, small("toy"))
    assert status == "ok", text


def test_a_missing_module_of_an_installed_library_is_a_failure():
    assert gpu_check.outcome_of(lambda _: __import__("torch.absent"), small())[0] == "FAILED"
    assert gpu_check.outcome_of(lambda _: __import__("absent_library"), small())[0] == "skipped"


def test_the_gpu_check_notices_a_wrong_fast_path(monkeypatch):
    monkeypatch.setattr(PackedForward, "_position_ids", lambda self, batch: batch.positions * 0)
    with pytest.raises(AssertionError, match="MLM"):
        device_checks.fast_path(small("toy"))


@pytest.mark.parametrize(("task", "tokens", "types"), [("mrpc", 195_291, 11_563), ("cola", 96_854, 5582)])
def test_synthetic_text_has_the_real_tasks_size(task, tokens, types):
    corpus = tokenise(small(task).texts(), small(task).tokenizer(), 128)
    assert corpus.lengths.sum() == pytest.approx(tokens, rel=0.02)
    assert np.count_nonzero(corpus.type_counts(workload.VOCABULARY_SIZE)) == types


def test_grouping_changes_the_batches_but_not_the_examples():
    lengths = np.random.default_rng(0).integers(5, 100, 4000)
    shuffled, grouped = (small(steps=10).examples(lengths.tolist(), 0, group)[16:] for group in (False, True))
    assert sorted(shuffled) == sorted(grouped)
    padded = [
        lengths[order].reshape(10, 16).max(1).mean() / lengths[order].mean() for order in (shuffled, grouped)
    ]
    assert padded[0] > 1.5
    assert padded[1] < 1.05


@pytest.mark.slow
def test_agreement_counts_a_type_once_it_was_masked_three_times(tiny, tmp_path):
    (extra := tmp_path / "extra.txt").write_text("[ [ [ ] ]")  # the task's own text has neither
    all_once = "masker.rate=0.99", "delta.spread=0", "mlm.epochs=1"
    weights = agreement.weights_of_masked_types([*tiny, *all_once, f"mlm.extra_text=[{extra}]"])
    thrice, twice = tokenizer().convert_tokens_to_ids(["[", "]"])
    assert thrice in weights.index
    assert twice not in weights.index
