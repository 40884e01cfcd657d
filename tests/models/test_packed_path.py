import copy

import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification

from tests import tiny
from typhoon.data.collator import Shapes
from typhoon.masking import RandomMasking
from typhoon.models.fast import attention
from typhoon.models.fast.packed import FAMILIES, PackedForward
from typhoon.models.fast.unpadded import without_padding
from typhoon.models.masked_lm import MaskedLanguageModelling
from typhoon.models.optimisation import Optimisation
from typhoon.models.padded import PaddedForward

PAIRS = list(zip(tiny.sentences(5), tiny.sentences(5, seed=1), strict=True))
LABELS = [0, 2, 1, 1, 0]
TOLERANCES = {torch.float64: {"rtol": 1e-10, "atol": 1e-12}, torch.float32: {"rtol": 1e-3, "atol": 1e-4}}
SHAPES = {"ordinary": Shapes(), "fixed": Shapes.fixed(tiny.corpus(PAIRS), rows=8)}


def masked(shapes=None):
    corpus = tiny.corpus(PAIRS)
    return RandomMasking().prepare(tiny.vocabulary(), corpus).mask(tiny.whole(corpus, LABELS, shapes=shapes))


def stock_inputs(model):
    """Straight from the tokenizer, with none of our batching."""
    inputs = dict(tiny.tokenizer()(*map(list, zip(*PAIRS, strict=True)), padding=True, return_tensors="pt"))
    inputs["input_ids"].masked_fill_(inputs["attention_mask"] == 0, model.config.pad_token_id)
    if model.config.model_type in ("distilbert", "modernbert"):
        del inputs["token_type_ids"]
    return inputs


def stock_mlm_loss(model, batch):
    inputs = stock_inputs(model)
    places = batch.rows[batch.picked], batch.positions[batch.picked]
    labels = torch.full_like(inputs["input_ids"], -100)
    labels[places] = inputs["input_ids"][places]
    inputs["input_ids"][places] = tiny.vocabulary().mask_id
    logits = model(**inputs).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def assert_same(loss, model, stock_loss, stock):
    loss.backward()
    stock_loss.backward()
    tolerance = TOLERANCES[model.dtype]
    torch.testing.assert_close(loss, stock_loss, **tolerance)
    gradients, expected = ({name: p.grad for name, p in each.named_parameters()} for each in (model, stock))
    torch.testing.assert_close(gradients, expected, **tolerance)


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("path", [PackedForward, PaddedForward])
@pytest.mark.parametrize("family", FAMILIES)
class TestEqualsStock:
    def test_mlm(self, family, path, dtype, shapes):
        stock, batch = tiny.model(family, dtype=dtype), masked(SHAPES[shapes])
        model = copy.deepcopy(stock)
        loss = path(model).token_losses(batch, batch.picked.nonzero()[:, 0]).mean()
        assert_same(loss, model, stock_mlm_loss(stock, batch), stock)

    def test_classification(self, family, path, dtype, shapes):
        stock = tiny.model(family, AutoModelForSequenceClassification, dtype=dtype, num_labels=3)
        model, batch = copy.deepcopy(stock), tiny.whole(tiny.corpus(PAIRS), LABELS, shapes=SHAPES[shapes])
        logits = path(model).logits(batch)[batch.counted]
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS))
        assert_same(loss, model, stock(**stock_inputs(stock), labels=torch.tensor(LABELS)).loss, stock)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_attention_that_has_dropout_equals_stock_when_nothing_drops(family):
    key = "attention_dropout" if family in ("distilbert", "modernbert") else "attention_probs_dropout_prob"
    stock, model, batch = tiny.model(family), tiny.model(family, **{key: 1e-300}), masked()
    loss = PackedForward(model.train()).token_losses(batch, batch.picked.nonzero()[:, 0]).mean()
    assert_same(loss, model, stock_mlm_loss(stock, batch), stock)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_attention_for_long_texts_equals_stock(family, monkeypatch):
    monkeypatch.setattr(attention, "_SHORT_TEXT", 0)
    stock, model, batch = tiny.model(family), tiny.model(family), masked()
    loss = PackedForward(model).token_losses(batch, batch.picked.nonzero()[:, 0]).mean()
    assert_same(loss, model, stock_mlm_loss(stock, batch), stock)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_caller_that_pads_gets_the_stock_states_and_gradients(family):
    stock, model = tiny.model(family, AutoModel), tiny.model(family, AutoModel)
    inputs, rows = stock_inputs(stock), []
    is_real = inputs["attention_mask"].bool()

    def loss_of(output):
        pooled = output.get("pooler_output", torch.zeros(()))
        return output.last_hidden_state[is_real].sin().sum() + pooled.sum()

    model.get_input_embeddings().register_forward_pre_hook(lambda _, fed: rows.append(len(fed[0])))
    with without_padding(model):
        loss = loss_of(model(**inputs))
    assert rows == [1]
    assert_same(loss, model, loss_of(stock(**inputs)), stock)
    assert "forward" not in vars(model)


def test_padding_at_the_start_of_a_row_takes_the_stock_path():
    model = tiny.model("bert", AutoModel)
    inputs = {name: values.flip(1) for name, values in stock_inputs(model).items()}
    with without_padding(model):
        states = model(**inputs).last_hidden_state
    assert torch.equal(states, model(**inputs).last_hidden_state)


def test_attention_dropout_is_active_in_training_only():
    model, batch = tiny.model(attention_probs_dropout_prob=0.5), masked()
    path = PackedForward(model)

    def repeats():
        return torch.equal(*(path.token_losses(batch, batch.picked.nonzero()[:, 0]) for _ in range(2)))

    model.train()
    assert not repeats()
    model.eval()
    assert repeats()


def test_the_dense_layers_see_no_padding_and_the_head_only_picked_positions():
    model, batch, rows = tiny.model(), masked(), {}
    layers = {"dense": model.bert.encoder.layer[0].intermediate, "head": model.cls.predictions.transform}
    for name, layer in layers.items():
        layer.register_forward_pre_hook(lambda _, inputs, name=name: rows.update({name: inputs[0].shape[:2]}))
    PackedForward(model).token_losses(batch, batch.picked.nonzero()[:, 0])
    assert 0 <= rows["dense"].numel() - batch.lengths.sum() < 16
    assert 0 <= rows["head"].numel() - batch.picked.sum() < 16


def test_an_untested_architecture_takes_the_stock_path():
    def path(family, **options):
        return type(MaskedLanguageModelling(tiny.model(family), Optimisation(1, 0.1), **options).forward_pass)

    assert path("bert") is PackedForward
    assert path("bert", fast_path=False) is PaddedForward
    assert path("electra") is PaddedForward


def test_bfloat16_stays_near_float32():
    model, batch = tiny.model(dtype=torch.float32, initializer_range=0.05), masked()
    path, picked = PackedForward(model), batch.picked.nonzero()[:, 0]

    def loss_and_gradient(low):
        with torch.autocast("cpu", torch.bfloat16, enabled=low):
            loss = path.token_losses(batch, picked).mean()
        return loss, torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(model.parameters()))])

    (loss, gradient), (low_loss, low_gradient) = loss_and_gradient(False), loss_and_gradient(True)
    assert low_loss.item() == pytest.approx(loss.item(), rel=0.01)
    assert 0 < (low_gradient - gradient).norm() < 0.03 * gradient.norm()
