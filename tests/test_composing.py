from omegaconf import OmegaConf

from tests import composing
from typhoon.config import compose, resolved


def test_the_fixtures_shortcut_gives_hydras_own_config(tiny):
    composing.compose([*tiny, "masker=span", "mlm.dropout=0.5"])  # which must leave nothing behind
    overrides = [*tiny, "masker=span", "masker.rate=0.2", "seed=3", "mlm.snapshots=[1,2]", "mlm.epochs=1"]
    assert resolved(composing.compose(overrides)) == resolved(compose(overrides))


def test_files_parsed_once_give_hydras_own_config(monkeypatch):
    compose(["task=demo", "masker=span", "masker.rate=0.2"])  # which must leave nothing behind
    from_memory = resolved(compose(["task=demo", "masker=span"]))
    monkeypatch.setattr(OmegaConf, "load", staticmethod(composing.load))
    assert from_memory == resolved(compose(["task=demo", "masker=span"]))
