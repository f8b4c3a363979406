"""A pytest plugin for CI: a test that skips for want of something that `make test` installs fails the run."""

import re

import pytest

INSTALLED = re.compile(r"openni|g\+\+|compiler|mujoco|\begl\b|osmesa|tflite.runtime|torch|onnx", re.IGNORECASE)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    for report in reporter.stats.get("skipped", []):
        reason = report.longrepr[-1]
        if INSTALLED.search(reason):
            reporter.write_line(f"\n{report.nodeid} may not skip here. {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
