"""Waiting on conditions."""

import inspect
import pprint
import time

# Only a failing test waits this long, so it can allow for a very busy machine.
TIMEOUT = 90


def describe(probe, what):
    try:
        return what or inspect.getsource(probe).strip()
    except (OSError, TypeError):
        return repr(probe)


def wait_until(probe, what=None, *, timeout=TIMEOUT, explain=None):
    """Returns the first true result of `probe`. An AssertionError from it means "not yet".

    The failure names `what` (or quotes the probe), its last result, and what `explain` returns.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            last = probe()
            if last:
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            details = f"\n{pprint.pformat(explain())}" if explain else ""
            raise AssertionError(
                f"waited {timeout} s for: {describe(probe, what)}\nlast result: {last!r}{details}"
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)


def stays(probe, what=None, *, seconds=1.5):
    """Checks that `probe` remains true, to show that something does not happen."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        result = probe()
        if not result:
            raise AssertionError(f"stopped being true: {describe(probe, what)}\ngot: {result!r}")
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)
