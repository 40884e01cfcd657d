import logging
from contextlib import nullcontext

import pytest
import torch
from lightning import Callback
from torch.nn.utils import parameters_to_vector
from transformers import AutoModelForSequenceClassification

from tests import tiny
from typhoon.data.collator import Shapes
from typhoon.data.corpus import LabelledCorpus
from typhoon.data.sampler import Shard
from typhoon.launch.process_state import left_as_found
from typhoon.masking import AttentionMasking, Typhoon
from typhoon.models.fast.packed import FAMILIES
from typhoon.models.fine_tuning import FineTuning
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.models.trainable import training_only
from typhoon.objectives import SimCse
from typhoon.training.trainer import PhaseTrainer

CORPUS = tiny.corpus(tiny.sentences(45, longest=20))
EXAMPLES = LabelledCorpus(CORPUS, [row % 2 for row in range(45)])
PLAN = Optimisation(14, 1e-2)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def recordings(monkeypatch):
    """Lists the graphs that are made. Without a GPU, the function itself stands in for its graph."""
    made = []
    make = torch.cuda.make_graphed_callables
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
        monkeypatch.setattr(torch.random, "fork_rng", lambda *_, **__: nullcontext())

    def record(function, samples, **options):
        made.append(samples)
        return make(function, samples, **options) if torch.cuda.is_available() else function

    monkeypatch.setattr(torch.cuda, "make_graphed_callables", record)
    return made


def trained(graphs, name, family="bert", part="all", masker=Typhoon, precision="32-true", **options):
    """The weights after a phase with dropout, on a GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    arguments = {"accelerator": device, "devices": 1, "precision": precision, "deterministic": True}
    trainer = PhaseTrainer(arguments, Shard(), fixed_shapes=True, cuda_graphs=graphs)
    if name == "mlm":
        model = tiny.model(family, dropout=True, dtype=torch.float32)
    else:
        model = tiny.model(family, AutoModelForSequenceClassification, dropout=True, dtype=torch.float32)

    with left_as_found(), training_only(model, part):
        if name == "mlm":
            phase = MaskedLanguageModelling(model, PLAN, **options)
            callbacks = [masker().prepare(tiny.vocabulary(), CORPUS)]
        else:
            tokens = torch.tensor(CORPUS.token_ids)
            phase = FineTuning(
                model, tiny.TWO_CLASSES, PLAN, "accuracy", training_tokens=tokens, keep_last=True
            )
            callbacks = []
        with phase.forward_pass.graphed() if graphs and device == "cpu" else nullcontext():
            trainer.fit(phase, EXAMPLES, EXAMPLES, 8, callbacks)
    return parameters_to_vector(model.parameters()).detach().cpu()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["mlm", "finetune"])
def test_graphs_train_as_the_ordinary_pass_and_are_recorded_once_for_each_shape(name, family, recordings):
    torch.testing.assert_close(trained(True, name, family), trained(False, name, family), rtol=0, atol=0)
    lengths = [inputs["inputs_embeds"].shape[1] for inputs, _ in recordings]
    assert 1 < len(lengths) == len(set(lengths))


@pytest.mark.parametrize(
    "options",
    [
        {"part": "embeddings"},
        {"part": "head"},
        {"part": "lora"},
        {"masker": AttentionMasking},
        {"token_ids": torch.arange(len(tiny.tokenizer()))},
        pytest.param({"precision": "bf16-mixed"}, marks=needs_gpu),
        pytest.param({"precision": "16-mixed"}, marks=needs_gpu),
    ],
    ids=lambda options: "-".join(options),
)
def test_graphs_change_no_other_way_to_adapt(options, recordings):
    torch.testing.assert_close(
        trained(True, "mlm", **options), trained(False, "mlm", **options), rtol=0, atol=0
    )
    assert recordings


class Stranger(Callback):
    pass


@pytest.mark.parametrize(
    ("changes", "obstacle"),
    [
        ({}, None),
        ({"phase": {"fast_path": False}}, "padded path"),
        ({"phase": {"objectives": {"simcse": (SimCse(), 1.0)}}}, "several times"),
        ({"shard": Shard(accumulation=2)}, "split"),
        ({"shard": Shard(ranks=2)}, "split"),
        ({"callbacks": [Stranger()]}, "outside Typhoon"),
        ({"width": 528}, "8,192 tokens"),
    ],
)
def test_a_phase_goes_without_graphs_where_they_could_be_wrong_and_says_why(changes, obstacle, caplog):
    phase = MaskedLanguageModelling(tiny.model(), PLAN, **changes.get("phase", {}))
    trainer = PhaseTrainer({"accelerator": "cuda"}, changes.get("shard", Shard()), cuda_graphs=True)
    shapes = Shapes(rows=16, width=changes.get("width", 512))
    with caplog.at_level(logging.INFO, "typhoon"):
        found = trainer._graphed_pass(phase, changes.get("callbacks", [Typhoon()]), shapes)
    if obstacle:
        assert found is None
        assert obstacle in caplog.text
    else:
        assert found is phase.forward_pass
