import pytest
import torch
from torch.nn import functional

from typhoon.models.fast import cpu_kernels
from typhoon.models.fast.vocabulary_loss import vocabulary_loss


@pytest.fixture(params=["onednn", "default"])
def any_processor(request, monkeypatch):
    if request.param == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    monkeypatch.setattr(cpu_kernels, "_PREFERS_ONEDNN", request.param == "onednn")
    monkeypatch.setattr(cpu_kernels, "_LEAST_ONEDNN_WIDTH", 1)


def test_only_wide_layers_go_through_onednn(monkeypatch):
    monkeypatch.setattr(cpu_kernels, "_PREFERS_ONEDNN", True)
    model = torch.nn.Sequential(torch.nn.Linear(128, 512), torch.nn.Linear(512, 384))
    assert [module for module, _, _ in cpu_kernels.replaceable_modules(model)] == [model[1]]


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(7, 5), (1, 33, 5), (4, 1, 5)])
def test_linear_equals_pytorchs(shape, bias, any_processor):
    torch.manual_seed(0)
    layer, inputs = cpu_kernels.Linear(5, 3, bias), torch.randn(shape, requires_grad=True)
    leaves, upstream = [inputs, *layer.parameters()], torch.randn(*shape[:-1], 3)
    ours, stock = layer(inputs), functional.linear(inputs, layer.weight, layer.bias)
    torch.testing.assert_close(ours, stock)
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves, upstream) for each in (ours, stock)))


@pytest.mark.parametrize("probability", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    output = cpu_kernels.dropout(torch.ones(400_001), probability)
    dropped = output == 0
    assert dropped.float().mean() == pytest.approx(probability, abs=0.003)
    assert (dropped[1:] & dropped[:-1]).float().mean() == pytest.approx(probability**2, abs=0.003)
    assert output.max() == pytest.approx(1 / (1 - probability), rel=1e-4)


def test_dropout_follows_torchs_seed():
    def draw(seed):
        torch.manual_seed(seed)
        return cpu_kernels.dropout(torch.ones(100), 0.5)

    assert torch.equal(draw(0), draw(0))
    assert not torch.equal(draw(0), draw(1))


@pytest.mark.parametrize(("scale", "dtype"), [(1, torch.float64), (30, torch.float64), (1, torch.float32)])
def test_vocabulary_loss_equals_cross_entropy_under_any_upstream_gradient(scale, dtype, any_processor):
    torch.manual_seed(0)
    leaves = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((6, 4), (9, 4), (9,))]
    features, weight, bias = leaves
    targets, upstream = torch.randint(9, (6,)), torch.randn(6, dtype=dtype)
    ours = vocabulary_loss(features * scale, weight, bias, targets)
    stock = functional.cross_entropy(
        functional.linear(features * scale, weight, bias), targets, reduction="none"
    )
    torch.testing.assert_close(ours, stock)
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves, upstream) for each in (ours, stock)))
