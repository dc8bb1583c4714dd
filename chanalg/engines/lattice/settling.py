"""The error of the last of several runs, from their differences."""

import math
from collections.abc import Sequence

# Fitted: the margins on the one difference of two runs, on the expected fall, and on the rest of a slower
# series; and the slowest fall that is believed.
_OF_TWO_RUNS, _OF_EXPECTED, _OF_OBSERVED, _SLOWEST = 25, 12, 2.5, 0.7


def settled(answers: Sequence[float], accuracies: Sequence[float]) -> float:
    """The error of the last of several answers whose errors should fall, unevenly, as their accuracies do.

    The last difference can be small by chance, so the one before it counts too, scaled by the expected fall.
    Where the answers settle more slowly than expected, the rest of that slower series is added up.
    """
    later = abs(answers[-1] - answers[-2])
    if len(answers) == 2:
        return _OF_TWO_RUNS * accuracies[-1] / accuracies[-2] * later
    earlier = abs(answers[-2] - answers[-3])
    fall, earlier_fall = accuracies[-1] / accuracies[-2], accuracies[-2] / accuracies[-3]
    observed = min(later / earlier, _SLOWEST) ** (math.log(fall) / math.log(earlier_fall)) if earlier else 0
    safety = max(_OF_EXPECTED * fall, _OF_OBSERVED * observed / (1 - observed))
    return safety * max(later, earlier * earlier_fall)
