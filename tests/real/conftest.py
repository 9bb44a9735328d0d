"""A test here that did not run has proved nothing, so a skip is a failure."""

import pytest


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"Nothing in tests/real may be skipped: {report.longrepr}"
        vars(report).pop("wasxfail", None)  # or pytest would not count the failure
    return report
