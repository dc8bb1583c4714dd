"""Fixed points on the lattice at six to eight inputs. It takes about five minutes."""

from collections.abc import Iterator

from fixed_points import Model, fixed_point
from harness import Target, peak_gibibytes, report

MODELS = [
    Model(6, 0.42, 7, 1, 1e-6, 1),
    Model(6, -0.15, 30, 0.7, 1e-6, 1),
    Model(7, 0.3, 4, 0.5, 1e-6, 1 / 10),
    Model(8, 0.42, 7, 1, 1e-6, 1 / 10),
]


def targets() -> Iterator[Target]:
    yield from (fixed_point(model, 1) for model in MODELS)
    yield Target("peak memory of those", "4 GiB", peak_gibibytes(), 4, "GiB")


if __name__ == "__main__":
    report(targets())
