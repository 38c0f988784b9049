"""The environment of a throwaway installation: on SQLite, or on the PostgreSQL and Redis that CI names."""

import itertools
import os
import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

import psycopg

_redis_databases = itertools.count(64 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))


def isolated_environment(home: object, services: Mapping[str, str] = os.environ) -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("SETPOINT_TEST_")
        or not name.startswith(("SETPOINT_", "DATABASE_URL", "CELERY_", "DJANGO_ALLOW_", "PYTHONDONTWRITE"))
    }
    environment |= {"SETPOINT_HOME": str(home), "SETPOINT_ALLOWED_NETWORKS": "127.0.0.1/32"}
    if server := services.get("SETPOINT_TEST_POSTGRES"):
        name = f"setpoint_test_{secrets.token_hex(6)}"
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        environment["DATABASE_URL"] = urlsplit(server)._replace(path=f"/{name}").geturl()
    if redis := services.get("SETPOINT_TEST_REDIS"):
        environment["CELERY_BROKER_URL"] = f"{redis}/{next(_redis_databases)}"
    return environment
