"""Seeded choices for the generators."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def seed_name(seed: int) -> str:
    return f"seed-{seed}"


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def one(self, *options: T) -> T:
        return self.choice(options)

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def some(self, options: Sequence[T], fewest: int = 1, most: int = 2) -> list[T]:
        return self.sample(options, min(len(options), self.randint(fewest, most)))

    def times(self, fewest: int, most: int) -> range:
        return range(self.randint(fewest, most))

    def sometimes(self, probability: float, **fields: T) -> dict[str, T]:
        """Keeps each field with that probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}
