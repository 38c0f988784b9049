import pytest

from setpoint_sdk.connection import Connection


@pytest.fixture
def connection(api):
    return Connection(api.url, api.token)
