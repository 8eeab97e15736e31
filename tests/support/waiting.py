"""Waiting for conditions. Deadlines are generous, since they only bound a failure."""
import inspect
import time

import pytest

DEADLINE = 90


def _describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


def wait_until(condition, what=None, timeout=DEADLINE):
    """Return condition()'s first true value."""
    __tracebackhide__ = True
    deadline, nap = time.monotonic() + timeout, 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for: {what or _describe(condition)}")
        time.sleep(nap := min(nap * 1.5, 0.4))
    return value


def stays(condition, seconds, what=None):
    """Fail unless condition() is true all through the next 'seconds'."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(0.3)
    pytest.fail(f"did not stay true: {what or _describe(condition)}")
