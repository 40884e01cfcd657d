import numpy as np
import pytest
import torch

from tests import tiny
from typhoon.masking import MinMax, Rank, calibrate, kl_from_uniform


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.mark.parametrize("case", tiny.vectors("calibrate.jsonl"), ids=lambda case: case["name"])
def test_matches_the_vectors(case):
    frequencies = doubles(case["frequencies"])
    rates = calibrate(doubles(case["weights"]), frequencies, case["rate"], case["spread"])
    assert rates.tolist() == pytest.approx(case["rates"], abs=1e-12)
    assert kl_from_uniform(rates, frequencies, case["rate"]) == pytest.approx(case["kl"], abs=1e-12)


def literal(calibration, weights, frequencies, rate):
    known = weights != 0
    w, f = weights[known], frequencies[known]
    if isinstance(calibration, Rank):
        standing = np.array([(f[w < each].sum() + f[w == each].sum() / 2) / f.sum() for each in w])
    else:
        standing = (w - w.min()) / (w.max() - w.min())
    band, low, high = 1 - calibration.spread + calibration.spread * standing, 0, 1e4
    for _ in range(200):
        scale = (low + high) / 2
        low, high = (scale, high) if f @ np.minimum(1, scale * band) < rate * f.sum() else (low, scale)
    rates = np.full_like(weights, rate)
    rates[known] = np.minimum(1, scale * band)
    return rates


@pytest.mark.parametrize("kind", [MinMax, Rank])
@pytest.mark.parametrize("seed", range(30))
def test_equals_a_bisection_and_meets_the_budget(kind, seed):
    generator = np.random.default_rng(seed)
    weights = generator.standard_cauchy(40).round(1) * (generator.random(40) < 0.8)
    frequencies = generator.dirichlet(np.full(40, 0.5))
    rate, calibration = generator.choice([0.05, 0.3, 0.7, 0.95]), kind(generator.choice([0, 0.4, 0.8, 0.99]))
    rates = calibration(doubles(weights), torch.tensor(weights != 0), doubles(frequencies), rate).numpy()
    assert rates == pytest.approx(literal(calibration, weights, frequencies, rate), abs=1e-9)
    assert frequencies @ rates == pytest.approx(rate, abs=1e-12)


def test_rate_1_masks_everything():
    rates = calibrate(doubles([1, 2, 3, 0]), doubles([0.2, 0.3, 0.4, 0.1]), 1.0, 0.9)
    assert rates.tolist() == pytest.approx([1, 1, 1, 1])
    assert kl_from_uniform(rates, doubles([0.2, 0.3, 0.4, 0.1]), 1.0) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("spread", [0.4, 0.99])
def test_weights_of_types_that_never_occur_change_nothing(spread):
    assert calibrate(doubles([1, 2, 0]), doubles([0, 0, 1]), 0.3, spread).tolist() == [0.3] * 3


def test_arguments_are_left_as_they_were_and_keep_their_type():
    weights, frequencies = torch.tensor([1.0, 2.0]), torch.tensor([0.5, 0.5])
    assert calibrate(weights, frequencies, 0.3, 0.4).dtype == torch.float32
    assert (weights.tolist(), frequencies.tolist()) == ([1, 2], [0.5, 0.5])


def test_an_outlier_flattens_min_max_but_not_rank():
    weights, known = doubles([*range(1, 100), 1e6]), torch.ones(100, dtype=torch.bool)
    min_max, rank = (kind(0.8)(weights, known, torch.ones_like(weights), 0.3)[:-1] for kind in (MinMax, Rank))
    assert min_max.std() < 0.001
    assert rank.std() > 0.1


@pytest.mark.parametrize(("rate", "spread"), [(0.3, 1.0), (0.3, -0.1), (0, 0.4), (1.5, 0.4)])
def test_refuses_settings_out_of_range(rate, spread):
    with pytest.raises(ValueError, match="must lie in"):
        calibrate(doubles([1, 2]), doubles([0.5, 0.5]), rate, spread)
