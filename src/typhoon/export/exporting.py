"""A whole export: of a run's network as it is, or of a blend by way of a student."""

import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from typhoon.errors import InputError
from typhoon.export.teaching import student_of
from typhoon.export.texts import different_rows, made_up_rows, pool_rows, rows_of_run
from typhoon.export.writing import FILES, Network, Report, write_export
from typhoon.extras import require_extra
from typhoon.inference.blended_model import BlendedModel
from typhoon.inference.loading import load
from typhoon.inference.saved_model import Model
from typhoon.outputs import OutputFolder
from typhoon.store.folder import RunFolder
from typhoon.tables.rows import Row
from typhoon.tasks.kind import Outputs

_MOST_CHECKED_ROWS = 500


@dataclass(frozen=True)
class ExportSettings:
    """How to export.

    Attributes:
        out: The export's folder.
        size: Of a blend's student: `small` or `tiny`. None is small.
        pool: Files of more texts, for a student to learn from and for the check.
        minutes: The time limit for making a student.
        bits: 8 takes eight-bit weights if the check allows, and 32 never does.
        most_loss: The points that a student may be expected to lose.
    """

    out: Path
    size: str | None = None
    pool: Sequence[str] = ()
    minutes: float = 10
    bits: int = 8
    most_loss: float = 10
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.minutes < math.inf or not self.most_loss >= 0 or self.seed < 0:
            raise InputError("The minutes must be above 0, and the most loss and the seed 0 or more.")


def export(folder: Path, settings: ExportSettings) -> Report:
    """Export a saved model. Nothing is written unless the files pass their check."""
    deadline = time.monotonic() + 60 * settings.minutes
    require_extra("export", "Exporting")
    if settings.out.exists() and not settings.out.is_dir():
        raise InputError(f"{settings.out} is a file. Give a folder as --out.")

    source = load(folder, settings.device)
    if settings.out.resolve().is_relative_to(source.folder.resolve()):
        raise InputError(f"{settings.out} lies in the model's own folder. Choose another --out.")
    outputs = OutputFolder(settings.out)
    for name in FILES:
        outputs.check(name)

    more_rows = pool_rows(settings.pool, source)
    if isinstance(source, BlendedModel):
        size = settings.size or "small"
        network, texts, answers = student_of(
            source, more_rows, size, deadline, settings.device, settings.seed
        )
    elif isinstance(source, Model):
        if settings.size:
            raise InputError("--size is for a blend of typhoon-auto. A run's network is exported as it is.")
        network, texts, answers = _network_of_run(source, more_rows)
    else:
        raise InputError(f"{folder} is an export already.")

    with TemporaryDirectory() as draft:
        report = write_export(network, source, texts, answers, Path(draft), settings.bits == 8)
        _check_is_good_enough(report, network, settings)
        outputs.write({name: partial(shutil.copyfile, Path(draft, name)) for name in FILES})
    return report


def _network_of_run(model: Model, more_rows: list[Row]) -> tuple[Network, list[Row], Outputs]:
    """Return a run's network, the texts to check it on, and its answers to them."""
    texts = different_rows(more_rows + rows_of_run(model))[:_MOST_CHECKED_ROWS]
    facts = {"checked_on": "real texts" if texts else "made-up texts"}
    texts = texts or made_up_rows(model)

    run = RunFolder.around(model.folder.resolve())
    backbone = run.read().config["backbone"]["path"] if run.is_finished() else None
    network = Network(model.network, model.tokenizer, model.tokenizer.model_max_length, backbone, facts)
    return network, texts, model.outputs(texts)


def _check_is_good_enough(report: Report, network: Network, settings: ExportSettings) -> None:
    agreement = report.agreement
    facts = network.facts
    if "student" not in facts or 100 * agreement.expected_loss <= settings.most_loss:
        return

    remedies = ["more texts as --pool"]
    if facts["steps"] < facts["planned_steps"]:
        remedies.insert(0, "more --minutes")
    if facts["student"] == "tiny":
        remedies.append("--size small")
    raise InputError(
        f"The student falls short, and nothing was written. It gives the blend's answer to "
        f"{agreement.same_answers:.0%} of {agreement.texts:,} held-out texts, and is expected to lose "
        f"{100 * agreement.expected_loss:.1f} points. It learnt from a pool of {facts['texts']:,} texts, for "
        f"{facts['steps']:,} of {facts['planned_steps']:,} steps. Give {', or '.join(remedies)}. "
        "To take it as it is, raise --most-loss."
    )
