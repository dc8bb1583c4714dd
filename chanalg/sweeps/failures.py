"""What a row says of a failure, and which failures a later run tries again."""

import re

from chanalg.common.errors import ChanalgError

LOST = "lost: the worker died on this point"
_MAX_REASON = 500  # a budget, in characters

# The question itself is to blame only for chanalg's own errors, and not for those that name the memory cap.
# Any other failure is written with its exception's name.
_TRANSIENT = re.compile(r"(^|; )(lost: |error: ([A-Z_]\w*:|.*(memory|GiB)))")


def failed(error: Exception) -> str:
    """The status of a point that raised this error, on one line."""
    if not isinstance(error, ChanalgError):
        text = f"{type(error).__name__}: {error}"
    elif isinstance(error.__context__, OSError):  # such as a file that this worker could not read
        text = f"{type(error.__context__).__name__}: {error.message}"
    else:
        text = error.message
    return f"error: {' '.join(text.split())[:_MAX_REASON]}"


def is_transient(status: str) -> bool:
    """Whether the machine, its settings or a plugin's bug may be the cause, so that another try may pass."""
    return bool(_TRANSIENT.search(status))
