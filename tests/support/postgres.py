"""PostgreSQL for tests: the one that is named, else a container, else a throwaway cluster."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support.ports import reserve_port
from tests.support.processes import Process
from tests.support.waiting import eventually

NO_POSTGRES = "NO POSTGRESQL: set TASKYARD_TEST_DATABASE_URL, start Docker, or install PostgreSQL's server."


@contextmanager
def scratch_database(server_url):
    """The URL of a new database on that server, which is dropped afterwards."""
    name = f"taskyard_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def find_initdb():
    on_path = shutil.which("initdb")
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return Path(on_path).resolve() if on_path else next(iter(debians), None)


class LocalPostgres:
    """A server of our own, which can be stopped and started again. Use it in a `with`."""

    def __init__(self, *, durable=True, parent=None, env=None, standby_of=None):
        self._primary = standby_of
        self._initdb = find_initdb()
        self._folder = Path(tempfile.mkdtemp(prefix="taskyard-postgres-", dir=parent))
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        port = reserve_port()
        self.address = f"127.0.0.1:{port}"
        self.url = f"postgresql://taskyard@{self.address}/postgres"
        settings = {
            "port": port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "wal_keep_size": "64MB",  # This lets a new standby catch up.
            "fsync": "on" if durable else "off",
        }
        argv = [
            self._initdb.with_name("postgres"),
            "-D",
            "data",
            *(f"--{k}={v}" for k, v in settings.items()),
        ]
        self.process = Process(
            "postgres", argv, env={"LC_ALL": "C"} | (env or {}), folder=self._folder, **self._account
        )

    def __enter__(self):
        options = ["--username=taskyard", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        argv = [self._initdb, *options, "data"]
        if self._primary:
            options = [
                "--write-recovery-conf",
                "--checkpoint=fast",
                "--no-sync",
                "--no-manifest",
                "--pgdata=data",
            ]
            argv = [self._initdb.with_name("pg_basebackup"), f"--dbname={self._primary.url}", *options]
        subprocess.run(
            argv,
            cwd=self._folder,
            env={"PATH": os.defpath},
            stdout=subprocess.DEVNULL,
            check=True,
            **self._account,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def start(self):
        self.process.start()
        eventually(self._answers)

    def stop(self, *, crash=False):
        """After a crash, the next start has to recover from the write-ahead log."""
        self.process.signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait()

    def _answers(self):
        if not self.process.running:
            raise RuntimeError(f"PostgreSQL did not start:\n{self.process.log}")
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


def _docker_answers():
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker  # slow to import, like testcontainers below

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


@contextmanager
def any_postgres():
    """The URL of a server on which tests may create databases, or None if there is none to be had."""
    if url := os.environ.get("TASKYARD_TEST_DATABASE_URL"):
        yield url
    elif _docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("postgres:17-alpine", driver=None) as container:
            yield container.get_connection_url()
    elif find_initdb():
        with LocalPostgres(durable=False) as server:
            yield server.url
    else:
        yield None
