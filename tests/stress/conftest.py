import os
import resource
import subprocess
import sys

import pytest

MEMORY = 8 << 30


@pytest.fixture
def command(tmp_path, tmp_path_factory):
    """Run `chanalg` in a process of its own, under caps on time, memory and the size of any file."""

    # The cap would leave shared caches and bytecode cut short.
    caches = tmp_path_factory.getbasetemp() / "caches"
    private = dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR"), str(caches))
    private["PYTHONDONTWRITEBYTECODE"] = "1"

    def run(*args, room=resource.RLIM_INFINITY, env=(), **options):
        def cap():
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            if sys.platform == "linux":
                resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))

        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path, "timeout": 120}
        line = [sys.executable, "-m", "chanalg", *args]
        done = subprocess.run(
            line, env=os.environ | private | dict(env), preexec_fn=cap, encoding="utf-8", **defaults | options
        )
        assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
        return done

    return run
