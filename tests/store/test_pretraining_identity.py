"""Which settings of the objective and of what is trained make another run."""

import pytest

from tests.composing import compose
from typhoon.launch.job import plan


@pytest.mark.parametrize(
    ("base", "change", "is_another_run"),
    [
        ("seed=0", "mlm.lora.rank=2 mlm.head_warmup.learning_rate=0.5 objective.terms.mlm.weight=1", False),
        ("masker=none", "objective=mlm_simcse mlm.trainable=lora", False),
        ("mlm.trainable=lora", "mlm.lora.rank=2", True),
        ("mlm.head_warmup.steps=2", "mlm.head_warmup.learning_rate=0.5", True),
        ("objective=mlm_simcse", "objective.terms.simcse.weight=0.5", True),
        ("objective=simcse", "trainer.accumulate_grad_batches=2", True),
    ],
)
def test_a_setting_makes_another_phase_only_where_it_acts(tiny, base, change, is_another_run):
    before = plan(compose([*tiny, base]))
    after = plan(compose([*tiny, base, *change.split()]))
    assert (after.run_id != before.run_id) == is_another_run
    assert (after.stages[0].key() != before.stages[0].key()) == is_another_run
