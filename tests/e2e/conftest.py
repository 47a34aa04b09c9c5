"""Fixtures and run-wide rules. harness/__init__.py shows how a test is written."""

import os
import signal
from pathlib import Path

import pytest

from harness import SHARED, Ferry, real_operators, releases
from harness.control_plane import Pool

STRICT = os.environ.get("CI") == "true"
LIVE: list[Ferry] = []
LEFT_OUT = {}  # by marker, the reason
if not SHARED.is_dir():
    LEFT_OUT["shared"] = f"{SHARED} is absent"
if os.geteuid() != 0:
    LEFT_OUT["root"] = "this is not root"
if absent := releases.out_of_reach():
    LEFT_OUT["history"] = f"git history here lacks release {', '.join(absent)}"


def pytest_addoption(parser):
    parser.addoption(
        "--keep-clusters",
        type=Path,
        metavar="DIR",
        help="keep the control planes in DIR running for the next run (not with -n); "
        "stop them with: kill $(cat DIR/*/*.pid)",
    )


def pytest_configure():
    real_operators.available()  # A wrong folder ends the run at once.
    # So that a terminated run still stops what it started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def control_planes(request, tmp_path_factory):
    kept = request.config.getoption("--keep-clusters", None)
    pool = Pool(kept.resolve() if kept else tmp_path_factory.mktemp("planes"), keep=bool(kept))
    yield pool
    pool.close()


def provide_ferry(directory, control_planes):
    instance = Ferry(directory, control_planes)
    LIVE.append(instance)
    yield instance
    LIVE.remove(instance)
    instance.close()


@pytest.fixture
def ferry(tmp_path_factory, control_planes):
    """Starts things for one test, and stops them after it."""
    yield from provide_ferry(tmp_path_factory.mktemp("ferry"), control_planes)


@pytest.fixture(scope="module")
def module_ferry(tmp_path_factory, control_planes):
    """The same, for what the tests of one file share."""
    yield from provide_ferry(tmp_path_factory.mktemp("ferry"), control_planes)


def pytest_collection_modifyitems(config, items):
    for marker in LEFT_OUT:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(marker)])
        items[:] = [item for item in items if not item.get_closest_marker(marker)]


def fail_if_skipped(report):
    if STRICT and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"With CI=true a skip is a failure. {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    fail_if_skipped(report)
    if report.failed:
        for instance in LIVE:
            for daemon in instance.sandbox.daemons:
                report.sections.append((f"end of {daemon.log_path}", daemon.log_tail()))


def pytest_terminal_summary(terminalreporter):
    folder, kinds = real_operators.available()
    if kinds:
        terminalreporter.line(f"NOTICE: the real operators in {folder} served {', '.join(kinds)}.")
    for marker, reason in LEFT_OUT.items():
        terminalreporter.line(f"NOTICE: {reason}; tests marked '{marker}' were left out.")
    skipped = terminalreporter.stats.get("skipped", [])
    if skipped:
        terminalreporter.section(f"{len(skipped)} TESTS DID NOT RUN", "!", yellow=True, bold=True)
        for reason in sorted({report.longrepr[2] for report in skipped}):
            terminalreporter.line(reason)
