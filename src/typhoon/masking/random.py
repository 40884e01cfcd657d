from torch import Tensor

from typhoon.batch import Batch
from typhoon.masking.strategy import MaskingStrategy


class RandomMasking(MaskingStrategy):
    """Each position on its own."""

    def pick(self, batch: Batch) -> Tensor:
        return self.draw(batch, batch.positions) < self.rate
