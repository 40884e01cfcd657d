"""One progress bar for a whole phase."""

from typing import Any

from lightning import Callback, Trainer
from tqdm import tqdm


class PhaseProgress(Callback):
    def __init__(self) -> None:
        self._bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        steps = pl_module.optimisation.steps
        self._bar = tqdm(
            desc=pl_module.name, total=steps, initial=trainer.global_step, unit="step", mininterval=1
        )

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if curve := pl_module.history.curve:
            self._bar.set_postfix_str(f"loss {curve[-1]['loss']:.3f}", refresh=False)
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar.close()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if self._bar is not None:
            self._bar.close()
