"""Checks of auto and prediction on a device. Each raises an `AssertionError`, or says what it found."""

import csv
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BertForPreTraining, BertForSequenceClassification

import typhoon
from benchmarks.device_checks import NotHere, small_config, within
from benchmarks.workload import Workload

_CLASSES = ("billing", "delivery", "login")
_TOLERANCE = 2e-3
_LEAST_ACCURACY = 0.9


def _texts(rows: int, seed: int) -> list[str]:
    """Make texts of many lengths. Row r has class r % 3, which four of its words tell."""
    generator = np.random.default_rng(seed)
    texts = []
    for row in range(rows):
        telling = 3 * generator.integers(5, size=4) + row % 3
        filler = generator.integers(15, 100, size=generator.integers(1, 12))
        words = generator.permutation([*telling, *filler])
        texts.append(" ".join(f"w{word}" for word in words))
    return texts


def _save_with_tokenizer(model: Any, workload: Workload, folder: Path) -> Any:
    tokenizer = workload.tokenizer(model.config.vocab_size)
    tokenizer.model_max_length = 64
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return tokenizer


def _check_device_was_used(workload: Workload) -> None:
    if workload.device == "cuda":
        assert torch.cuda.max_memory_allocated() > 0, "Nothing was put on the GPU."


def prediction(workload: Workload) -> str:
    """Hold a saved classifier's probabilities on the device to those of plain transformers on the CPU."""
    torch.manual_seed(0)
    config = small_config(id2label=dict(enumerate(_CLASSES)))
    network = BertForSequenceClassification(config).eval()
    texts = _texts(100, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = _save_with_tokenizer(network, workload, Path(folder))
        found = typhoon.load(folder, device=workload.device).predict_proba(texts)
    _check_device_was_used(workload)

    with torch.no_grad():
        logits = network(**tokenizer(texts, padding=True, return_tensors="pt")).logits
    return within(_TOLERANCE, torch.as_tensor(found), logits.softmax(1), "The probabilities")


def auto(workload: Workload) -> str:
    """Search with a small encoder on the device, and hold the model's answers there to those on the CPU."""
    if not find_spec("typhoon.conf"):  # only an install maps conf/ into the package
        raise NotHere("It needs Typhoon to be installed, as by pip install --no-deps --editable .")
    new_texts = _texts(90, seed=1)
    with tempfile.TemporaryDirectory() as scratch:
        encoder = Path(scratch, "encoder")
        torch.manual_seed(0)
        _save_with_tokenizer(BertForPreTraining(small_config()), workload, encoder)

        sheet = Path(scratch, "sheet.csv")
        with sheet.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["text", "label"])
            for row, text in enumerate(_texts(240, seed=0)):
                writer.writerow([text, _CLASSES[row % 3] if row < 60 else ""])

        out = Path(scratch, "search")
        minutes = 2 if workload.device == "cuda" else 0.2
        result = typhoon.auto(sheet, out=out, encoder=encoder, minutes=minutes, device=workload.device)
        _check_device_was_used(workload)
        model = typhoon.load(out, device=workload.device)
        answers = model.predict(new_texts)
        on_device = torch.as_tensor(model.predict_proba(new_texts))
        on_cpu = torch.as_tensor(typhoon.load(out, device="cpu").predict_proba(new_texts))

    candidates = "\n".join(str(candidate) for candidate in result.candidates)
    assert not any("failed" in warning for warning in result.warnings), candidates

    accuracy = np.mean([answer == _CLASSES[row % 3] for row, answer in enumerate(answers)])
    score = f"The accuracy on new rows is {accuracy:.2f}, where {_LEAST_ACCURACY} is needed."
    assert accuracy >= _LEAST_ACCURACY, score
    agreement = within(_TOLERANCE, on_device, on_cpu, "The probabilities")
    return "\n".join([candidates, score, agreement])
