"""The pytest plugin: the tests that are marked with one evaluation's name are the cases of one run.

Two halves do the work. The `Answering` half is where tests run, and puts each case's outcome on its test report. The
`Reporting` half is where pytest prints, and stores the runs. With xdist they are in different processes.
Neither is imported until a marked test is found.
"""

from setpoint_sdk.pytest_plugin.case import Case
from setpoint_sdk.pytest_plugin.comments import pytest_load_initial_conftests
from setpoint_sdk.pytest_plugin.hooks import pytest_addoption, pytest_configure, setpoint

__all__ = ["Case", "pytest_addoption", "pytest_configure", "pytest_load_initial_conftests", "setpoint"]
