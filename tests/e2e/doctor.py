"""Reads what `ferry doctor` finds. `runner` is a manager, or the `ferry` fixture."""

import json

from harness import wait_until


def troubles(runner, *flags):
    """What is not ok, each as "LEVEL: MESSAGE => FIX"."""
    run = getattr(runner, "ferry", None) or runner.run
    result = run("doctor", "-o", "json", *flags, check=False)
    found = [f for f in json.loads(result.stdout)["findings"] if f["level"] != "ok"]
    assert result.returncode == any(f["level"] == "fault" for f in found)
    return [f"{f['level']}: {f['message']} => {f['fix']}" for f in found]


def wait_for_trouble(runner, text):
    wait_until(lambda: text in "\n".join(troubles(runner)), explain=lambda: troubles(runner))
