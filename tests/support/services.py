"""A throwaway PostgreSQL and Redis on loopback. Run as a program, it starts them around a command."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import redis

from tests.support.waiting import until

PG_CTL = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
ARE_INSTALLED = bool(PG_CTL and shutil.which("redis-server"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"postgresql://setpoint@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self._control("initdb", "-o", "--auth trust --username setpoint --encoding UTF8 --locale C.UTF-8 --no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c max_connections=300"
        self._control("start", "--wait", "--log", f"{self.folder}/log", "-o", options)

    def crash(self):
        self._control("stop", "-m", "immediate")

    def _control(self, *arguments):
        command = [PG_CTL, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--databases", "256"]
        self.process = subprocess.Popen(["redis-server", *options], cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._answers)

    def wipe(self):
        redis.Redis.from_url(self.url).flushall()

    def crash(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError):
            return redis.Redis.from_url(self.url).ping()


class Services:
    def __init__(self, folder):
        self.postgres, self.redis = Postgres(folder), Redis(folder)
        self.variables = {"SETPOINT_TEST_POSTGRES": self.postgres.url, "SETPOINT_TEST_REDIS": self.redis.url}


@contextmanager
def throwaway_services(parent=None):
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        services = Services(folder)
        try:
            yield services
        finally:
            services.redis.crash()
            with suppress(subprocess.CalledProcessError):
                services.postgres.crash()


if __name__ == "__main__":
    with throwaway_services() as started:
        status = subprocess.call(sys.argv[1:], env=os.environ | started.variables)
    sys.exit(status)
