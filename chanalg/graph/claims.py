"""What an operator really does, at the alphabet and the arguments where it is used.

Its symmetry is found, not assumed, and each trait that an engine would rely on is tried on sample posteriors.
A trait that fails is dropped, which costs speed or a bound but never the right value.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from chanalg.common.errors import PluginError
from chanalg.extension.definitions import Operator
from chanalg.graph.groups import Group
from chanalg.graph.probes import ENTRIES, Trial, noise, normalised
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.permutations import permutations, shuffles

_ROUNDING = 1e-12  # a budget: what sums of a few thousand floats may differ by
_DEFECT = 1e-6  # a budget: the probability that an operator with a quadrature inside may misplace
_TEST_FUNCTIONS = 4  # two different laws of posteriors agree on a generic function with probability 0
_ORBIT_ENTRIES = 2**21  # a budget, for all the permutations of one sample
_TELLING_LEVELS = 4  # fewer distinct entries can hide asymmetry: sums of Potts channels are Potts channels
_MOST_WRITTEN_OUT = 5  # a budget: the largest q whose q! permutations an operator is made to give


class Checked(NamedTuple):
    """The operator with only its true traits, and the symmetries that it keeps."""

    operator: Operator
    group: Group
    keeps_identity: bool


def checked(operator: Operator, arguments: Sequence[Any], arity: int, q: int, result_q: int) -> Checked:
    trial = Trial(operator, arguments, arity, q, result_q)
    with np.errstate(all="ignore"):
        group, changes = _symmetry(trial)
        symmetric_only = changes.get("symmetric_only", operator.symmetric_only)
        if operator.monotone and not _is_monotone(trial, symmetric_only):
            changes["monotone"] = False
        if operator.commutes_with_star and not _commutes_with_star(trial):
            changes["commutes_with_star"] = False
        if operator.blocks and not _ignores_order_within(trial, operator.blocks(q, *arguments)):
            changes["blocks"] = None
        # An argument may round to 0 in the trial, and so hide a little noise.
        keeps_identity = not arguments and _keeps_identity(trial)
    return Checked(operator.variant(**changes) if changes else operator, group, keeps_identity)


def _keeps_identity(trial: Trial) -> bool:
    """Whether its result is Id when every operand is. False too if they have too many outputs to try."""
    if trial.q**trial.arity * trial.entries_per_row > ENTRIES:
        return False
    images = _of_channels(trial, [np.eye(trial.q)[None]] * trial.arity)
    return _is_channel(images) and bool((np.count_nonzero(images, axis=2) <= 1).all())


def _symmetry(trial: Trial) -> tuple[Group, dict[str, Any]]:
    """The group that the operator keeps, and the traits that must change for it."""
    swap_fails, shift_fails = (_not_equivariant(trial, *pair) for pair in zip(*_liftings(trial), strict=True))
    doubtful = swap_fails | shift_fails
    group = Group.SHIFTS if trial.q == trial.result_q and not shift_fails.any() else Group.TRIVIAL
    takes_any_channel = _is_channel(_of_asymmetric_channels(trial))
    changes: dict[str, Any] = {} if takes_any_channel else {"symmetric_only": True}
    if takes_any_channel and not doubtful.any():
        return group | Group.PERMUTATIONS, changes

    samples = [operand[doubtful] if doubtful.any() else operand for operand in trial.operands()]
    images, levels = _of_symmetric_channels(trial, samples)
    if not _is_channel(images):
        return Group.PERMUTATIONS, _up_to_relabelling(trial, images)
    if not doubtful.any() or (levels >= min(trial.q, _TELLING_LEVELS) and _are_symmetric(images)):
        group |= Group.PERMUTATIONS
    return group, changes


def _are_symmetric(images: Array) -> bool:
    return not any(_differ(images, images[..., order]).any() for order in _generators(images.shape[-1]))


def _up_to_relabelling(trial: Trial, images: Array) -> dict[str, Any]:
    """The traits of an operator whose images are no channel, but would be as symmetric atoms: sorted, say."""
    if (abs(images.sum(axis=1).mean(axis=1) - 1) > _DEFECT).any():
        raise _no_channel(trial, "its weights do not sum to 1")
    if not all(_only_relabels(trial, order, range(trial.arity)) for order in _generators(trial.q)):
        raise _no_channel(trial, "its posteriors do not average to the uniform prior")
    if trial.result_q > _MOST_WRITTEN_OUT:
        return {"symmetric_only": True}
    return {"symmetric_only": True, "function": _with_permutations(trial.operator.function, trial.result_q)}


def _no_channel(trial: Trial, reason: str) -> PluginError:
    hint = "each posterior must be taken under a uniform input, and each factor must scale its probability"
    return PluginError(f"{trial.operator} does not give a channel at q = {trial.q}: {reason}", hint=hint)


def _generators(q: int) -> list[Array]:
    """A swap and a shift, which together generate every permutation."""
    return [np.r_[1, 0, 2:q], np.roll(np.arange(q), 1)]


def _liftings(trial: Trial) -> tuple[list[Array], list[Array]]:
    """The generators on the result's inputs, and the same on as many of the operands' inputs as there are."""
    shared = min(trial.q, trial.result_q)
    return _generators(trial.result_q), [np.r_[order, shared : trial.q] for order in _generators(shared)]


def _relabelled(operands: Sequence[Array], order: Array, chosen: Sequence[int]) -> list[Array]:
    return [operand[:, order] if index in chosen else operand for index, operand in enumerate(operands)]


def _not_equivariant(trial: Trial, of_result: Array, of_operands: Array) -> Array:
    """The samples at which no relabelling of all the operands, or of one, relabels the result alike.

    If there are none, symmetric operands give a result with this symmetry, since they ignore relabelling.
    """
    operands = trial.operands()
    wanted = trial(*operands)[..., of_result]
    choices = [range(trial.arity), *([index] for index in range(trial.arity) if trial.arity > 1)]
    failures = [_differ(wanted, trial(*_relabelled(operands, of_operands, chosen))) for chosen in choices]
    return min(failures, key=np.sum)


def _only_relabels(trial: Trial, order: Array, chosen: Sequence[int]) -> bool:
    """Whether relabelling the chosen operands leaves each resulting posterior the same, but for its order."""
    operands = trial.operands()
    before, after = trial(*operands), trial(*_relabelled(operands, order, chosen))
    return not _differ(np.sort(before), np.sort(after)).any()


def _differ(first: Array, second: Array) -> Array:
    """For each sample, whether two lists of outputs have different laws of posteriors."""
    slopes = 8 * noise(1, first.shape[-1], _TEST_FUNCTIONS)

    def averages(likelihoods: Array) -> Array:
        masses = likelihoods.mean(axis=2, keepdims=True)
        return np.where(masses == 0, 0, masses * np.cos(normalised(likelihoods) @ slopes)).sum(axis=1)

    return np.abs(averages(first) - averages(second)).max(axis=1) > _ROUNDING


def _is_channel(images: Array) -> bool:
    """Whether, in each sample, the outputs have a total probability of 1 from every input."""
    return not (abs(images.sum(axis=1) - 1) > _DEFECT).any()


def _of_channels(trial: Trial, channels: Sequence[Array]) -> Array:
    """The outputs of the operator on whole channels, each of shape (samples, outputs, q)."""
    samples, outputs, q = channels[0].shape
    picks = np.indices([outputs] * trial.arity).reshape(trial.arity, -1)
    rows = (channel[:, pick].reshape(-1, q) for channel, pick in zip(channels, picks, strict=True))
    return trial(*rows).reshape(samples, -1, trial.result_q)


def _of_asymmetric_channels(trial: Trial) -> Array:
    outputs = 3
    samples = max(trial.count // outputs**trial.arity, 1)
    matrices = noise(2, trial.arity, samples, outputs, trial.q) ** np.linspace(1, 8, samples)[:, None, None]
    return _of_channels(trial, list(matrices / matrices.sum(axis=2, keepdims=True)))


def _of_symmetric_channels(trial: Trial, samples: Sequence[Array]) -> tuple[Array, int]:
    """The outputs on channels that hold all permutations of a sample, and its number of distinct entries.

    Where those are too many, a sample's smallest entries are levelled.
    """
    q = trial.q

    def entries(levels: int) -> int:
        return math.perm(q, levels - 1) ** trial.arity * trial.entries_per_row

    levels = 1
    while levels < q and entries(levels + 1) <= _ORBIT_ENTRIES:
        levels += 1
    positions = shuffles((1,) * (levels - 1) + (q - levels + 1,))
    channels = []
    for rows in samples:
        ordered = -np.sort(-rows[: max(ENTRIES // entries(levels), _TEST_FUNCTIONS)])
        ordered[:, levels - 1] = ordered[:, levels - 1 :].mean(axis=1)
        channels.append(ordered[:, positions] / len(positions))
    return _of_channels(trial, channels), levels


def _with_permutations(function: Callable[..., Any], q: int) -> Callable[..., tuple[Array, Array]]:
    def symmetrised(*arguments: Any) -> tuple[Array, Array]:
        factors, rows = function(*arguments)
        copies = math.factorial(q)
        shares = np.repeat(factors + 0 * rows[..., 0], copies, axis=1) / copies
        return shares, rows[..., permutations(q)].reshape(len(rows), -1, q)

    return symmetrised


def _is_monotone(trial: Trial, symmetric_only: bool) -> bool:
    """Merging two outputs of an operand must raise no convex function of the result (Blackwell)."""
    payoffs = 2 * noise(3, trial.result_q, 8 * _TEST_FUNCTIONS) - 1

    def gains(likelihoods: Array) -> Array:
        # The best relabelling of a payoff orders it as the likelihoods are.
        linear = np.sort(likelihoods) @ np.sort(payoffs, axis=0) if symmetric_only else likelihoods @ payoffs
        totals = likelihoods.sum(axis=2, keepdims=True)
        chi_squared = np.where(totals == 0, 0, (likelihoods**2).sum(axis=2, keepdims=True) / totals)
        return np.concatenate([np.maximum(linear, 0), chi_squared], axis=2).sum(axis=1) / trial.result_q

    operands, others = trial.operands(), trial.operands(seed=1)
    apart = gains(trial(*operands))
    for index, other in enumerate(others):
        second, merged = (
            [*operands[:index], rows, *operands[index + 1 :]] for rows in (other, operands[index] + other)
        )
        if (gains(trial(*merged)) > apart + gains(trial(*second)) + _ROUNDING).any():
            return False
    return True


def _commutes_with_star(trial: Trial) -> bool:
    """Likelihoods multiply under ★, and so does Σ_y Π_x L(y|x)^s_x for any exponents s that sum to 1."""
    if trial.arity > 1:
        return False
    exponents = normalised(noise(4, _TEST_FUNCTIONS, trial.result_q))

    def transform(rows: Array) -> Array:
        return np.exp(np.log(trial(rows)) @ exponents.T).sum(axis=1)

    (first,), (second,) = trial.operands(), trial.operands(seed=1)
    together, apart = transform(first * second), transform(first) * transform(second)
    return not (abs(together - apart) > _ROUNDING * (1 + apart)).any()


def _ignores_order_within(trial: Trial, blocks: Sequence[int]) -> bool:
    def relabellings() -> Iterator[Array]:
        for start, end in itertools.pairwise(itertools.accumulate(blocks, initial=0)):
            for order in _generators(end - start) if end - start > 1 else ():
                yield np.r_[:start, start + order, end : trial.q]

    return sum(blocks) == trial.q and all(
        _only_relabels(trial, order, [index]) for order in relabellings() for index in range(trial.arity)
    )
