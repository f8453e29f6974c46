"""The one search by which every method of the image experiment is tuned."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Point = dict[str, Any]


@dataclass(frozen=True)
class Space:
    """The ordered values of each hyperparameter, and the points from which a search starts."""

    axes: dict[str, tuple]
    starts: list[Point]

    def neighbors(self, point: Point) -> Iterator[Point]:
        """The points that are one step away along one axis."""
        for name, values in self.axes.items():
            position = values.index(point[name])
            for other in (position - 1, position + 1):
                if 0 <= other < len(values):
                    yield point | {name: values[other]}

    def is_inside(self, point: Point) -> bool:
        """Whether no value is at an end of its range. Zero is a natural end, and does not count."""
        return all(
            point[name] == 0 or point[name] not in (values[0], values[-1])
            for name, values in self.axes.items()
        )


def climb(space: Space, merit: Callable[[Point], float], budget: int) -> list[tuple[Point, float]]:
    """Try the starts, and then always a neighbor of the best point that has an untried one.

    Returns the points with their merits, the best first. Of equal points the earlier one wins.
    """
    tried = [(point, merit(point)) for point in space.starts[:budget]]
    while True:
        tried.sort(key=lambda pair: -pair[1])
        points = [point for point, _ in tried]
        neighbors = (other for point in points for other in space.neighbors(point))
        untried = next((other for other in neighbors if other not in points), None)
        if untried is None or len(tried) == budget:
            return tried
        tried.append((untried, merit(untried)))
