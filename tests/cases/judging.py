"""A question, what its answer must be, and the judgement on the answer that chanalg gives."""

import math
import shlex
import signal
import traceback
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from oracles.estimates import Estimate

import chanalg

PATIENCE = 120  # seconds of CPU, after which a case counts as a crash
LAST_DIGIT = 4e-16  # a truth is itself rounded to a float
WRONG_LIMIT = 1e-3, 100  # a miss above this size, and this many errors, is another fixed point or transition

# The widest acceptable errors, as shares of max(1, truth). Each is 10 to 100 times the default aim.
WIDEST_BY_Q = {2: 1e-6, 3: 1e-6, 4: 1e-3}
WIDEST_AT_LARGE_Q = 1e-2
WIDEST_PE = 1e-3
WIDEST_SAMPLED = 3e-2


class Status(StrEnum):
    RIGHT = "right"
    DECLINED = "declined"  # a refusal or a wide error, beyond a stated limit
    REFUSED = "refused"  # a refusal or an undecided verdict, on ordinary input
    WIDE = "wide"
    OUTSIDE = "outside"
    WRONG = "wrong"  # a verdict, a fixed point or a transition
    CRASH = "crash"


class Finding(NamedTuple):
    """`miss` is the distance from the truth, less the truth's own error, in units of the reported error."""

    status: Status
    detail: str = ""
    miss: float = 0.0

    @property
    def passed(self):
        return self.status in (Status.RIGHT, Status.DECLINED)


def worst(findings):
    return max(findings, key=lambda finding: (list(Status).index(finding.status), finding.miss))


@dataclass(frozen=True)
class Question:
    """A text, with the keywords of `chanalg.evaluate`."""

    text: str
    q: int
    options: dict = field(default_factory=dict)

    def __str__(self):
        flags = [
            f"--{name}" if value is True else f"--{name} {value}" for name, value in self.options.items()
        ]
        return " ".join(["chanalg eval -q", str(self.q), *flags, shlex.quote(self.text)])

    def about(self, text):
        return replace(self, text=text)

    def ask(self):
        try:
            return chanalg.evaluate(self.text, q=self.q, **self.options)
        except Exception as error:
            error.question = self
            raise

    @property
    def widest(self):
        """The widest acceptable error of a measure whose value is at most 1."""
        if self.options.get("engine") == "population":
            return WIDEST_SAMPLED
        widest = max(WIDEST_BY_Q.get(self.q, WIDEST_AT_LARGE_Q), self.options.get("tol", 0))
        return max(widest, WIDEST_PE) if "Pe(" in self.text else widest


def compare(number, truth, widest=math.inf):
    """The finding on a number, and on its bounds if it has any."""
    detail = f"gave {number.value!r} ± {number.error:.1e} ({number.method})"
    detail += f" for {truth.value!r} ± {truth.error:.1e}"
    if math.isnan(number.value) or not number.error >= 0:
        return Finding(Status.CRASH, detail)
    slack = truth.error + LAST_DIGIT * abs(truth.value) if math.isfinite(truth.value) else 0
    if number.lower is not None and not number.lower - slack <= truth.value <= number.upper + slack:
        return Finding(Status.WRONG, f"{detail}, between {number.lower!r} and {number.upper!r}")
    beyond = 0 if number.value == truth.value else max(abs(number.value - truth.value) - slack, 0)
    miss = beyond and (beyond / number.error if 0 < number.error < math.inf else math.inf)
    if beyond > number.error:
        size, errors = WRONG_LIMIT
        return Finding(Status.WRONG if beyond > size and miss > errors else Status.OUTSIDE, detail, miss)
    if number.error > widest:
        return Finding(Status.WIDE, f"{detail}, where {widest:.1e} is the widest", min(miss, 1))
    return Finding(Status.RIGHT, detail, miss)


def against(number, other, widest=math.inf):
    """The finding on a number, where another result stands for the truth."""
    finding = compare(number, Estimate(other.value, other.error), widest)
    return finding._replace(detail=f"{finding.detail} ({other.method})")


def near(truth, widest=None):
    """Expect a number whose error reaches the truth, and is no wider than `widest` or the usual width."""

    def expect(question, number):
        return compare(number, truth, widest or question.widest * max(1, abs(truth.value)))

    return expect


def same_as(text, widest=None):
    """Expect the number that another text gives, within the two errors."""

    def expect(question, number):
        twin = question.about(text).ask()
        allowed = widest or question.widest * max(1, abs(twin.value))
        finding = compare(number, Estimate(twin.value, twin.error), allowed)
        if finding.status == Status.RIGHT and twin.error > allowed:
            finding = finding._replace(status=Status.WIDE)
        return finding._replace(detail=f"{finding.detail}, which is {text}")

    return expect


def verdict(truth):
    def expect(question, found):
        if found.value is None:
            return Finding(Status.REFUSED, f"undecided for {truth}: {found.reason}")
        status = Status.RIGHT if found.value == truth else Status.WRONG
        return Finding(status, f"gave {found.value} for {truth}: {found.reason}")

    return expect


def no_answer(question, found):
    """Expect an error, since what is asked for does not exist."""
    return Finding(Status.WRONG, f"gave {found!r} where there is no answer")


class Case(NamedTuple):
    """`expect(question, result)` gives the finding. `beyond` names a limit that excuses a refusal."""

    question: Question
    expect: Callable
    beyond: str | None = None


class OutOfTime(BaseException):
    """Not an Exception, so that nothing on the way out handles it."""


@contextmanager
def _time_limit(seconds):
    def stop(*_):
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def judge(case, patience=PATIENCE):
    try:
        with _time_limit(patience):
            finding = case.expect(case.question, case.question.ask())
    except OutOfTime:
        return Finding(Status.CRASH, f"no answer in {patience} s")
    except chanalg.ChanalgError as error:
        if case.expect is no_answer and isinstance(error, chanalg.ComputeError):
            return Finding(Status.RIGHT, error.message)
        follow_up = "" if error.question is case.question else f", in {error.question.text}"
        finding = Finding(Status.REFUSED, error.message + follow_up)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Finding(Status.CRASH, f"{error!r} at {place.filename}:{place.lineno}")
    if case.beyond and finding.status in (Status.REFUSED, Status.WIDE):
        return finding._replace(status=Status.DECLINED)
    return finding
