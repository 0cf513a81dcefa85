"""What can be varied in the augmentation paper. The defaults give all of its tables."""

from dataclasses import dataclass

from nidsmith.papers.choices import chosen, counted
from nidsmith.records import Record
from nidsmith.synthesis.registry import METHODS

MAX_MULTIPLE = 500


@dataclass(frozen=True)
class AugmentationSettings(Record):
    """The paper's "CTGAN" is cgan; ctgan is the model of Xu et al. that it is named after.

    The paper does not say how many `trees` its forest has.
    """

    methods: tuple[str, ...] = ("gan", "wgan", "cgan")
    multiples: tuple[int, ...] = (4, 49, 99)
    trees: int = 25
    seeds: tuple[int, ...] = (0, 1, 2)

    def __post_init__(self) -> None:
        counted("trees", [self.trees], 1, 1000)
        vars(self).update(
            methods=chosen("methods", self.methods, METHODS),
            multiples=counted("multiples", self.multiples, 1, MAX_MULTIPLE),
            seeds=counted("seeds", self.seeds, 0, 2**31 - 1),
        )
