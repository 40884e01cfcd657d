"""The settings that say what a run keeps on disk."""

from typing import Annotated, Literal, get_args

from typhoon.spec.fields import Name, NotNegative, Section, Switch, one_of

StageName = Literal["adapt", "finetune", "evaluate"]


class ExportSpec(Section):
    model: Switch = True
    adapted_model: Switch = False
    token_rates: Switch = True


class StoreSpec(Section):
    dir: Name | None = None
    keep: Switch = True
    rerun: Annotated[StageName, one_of(*get_args(StageName))] | None = None


class CheckpointSpec(Section):
    every_seconds: NotNegative = 300.0
