"""The part of a run's record that a report reads. docs/run-folder.md defines the format."""

import math
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator

UNSPECIFIED_SPLIT = "unspecified"  # A file of scores does not say which split they are from.


class CurvePoint(BaseModel):
    step: int
    loss: float | None


class TokenRate(BaseModel):
    token: str
    count: float
    rate: float


class Histogram(BaseModel):
    edges: list[float]
    shares: list[float]

    @model_validator(mode="after")
    def _edges_enclose_shares(self) -> Self:
        if len(self.edges) != len(self.shares) + 1:
            raise ValueError("there must be one more edge than shares")
        return self


class Rates(BaseModel):
    weighted_types: int
    min: float
    max: float
    sd: float
    kl: float
    histogram: Histogram
    most_masked: list[TokenRate]
    least_masked: list[TokenRate]


class MlmPhase(BaseModel):
    median_step_seconds: float | None = None
    curve: list[CurvePoint] = []
    realised_rate: float | None = None
    fixed_mask_loss: float | None = None
    rates: Rates | None = None


class Run(BaseModel):
    source: str  # How notes name the run: its folder, or its row in a file of scores.
    folder: Path | None = None
    task: str
    backbone: str
    masker: str
    seed: int
    primary_metric: str | None
    metrics: dict[str, dict[str, float | None]]
    settings: dict[str, Any] = {}
    data_fingerprint: str = ""
    primary_comparison: tuple[str, str] | None = None
    classes: list[Any] = []
    examples: dict[str, int] = {}
    mlm: MlmPhase = MlmPhase()
    hardware: dict[str, Any] = {}

    def score(self, split: str, metric: str | None = None) -> float | None:
        """A split's score, by default on the primary metric. None where there is no finite one."""
        value = self.metrics.get(split, {}).get(metric or self.primary_metric or "")
        return value if value is not None and math.isfinite(value) else None
