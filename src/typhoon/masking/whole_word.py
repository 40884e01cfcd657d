from torch import Tensor

from typhoon.batch import Batch
from typhoon.masking.strategy import MaskingStrategy


class WholeWordMasking(MaskingStrategy):
    """Each word on its own, with all of its pieces."""

    def pick(self, batch: Batch) -> Tensor:
        return self.draw(batch, batch.words) < self.rate
