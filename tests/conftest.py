import contextlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from evenhand.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that may not be copied into the project."""
    if not os.environ.get("EVENHAND_DATA"):
        pytest.skip("set EVENHAND_DATA to the folder of real data sets")
    return Path(os.environ["EVENHAND_DATA"])


@pytest.fixture
def cli():
    """Run the command line in this process. The result has status, out, err and json()."""

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return SimpleNamespace(
            status=end.value.code or 0, out=out.getvalue(), err=err.getvalue(), json=lambda: json.loads(out.getvalue())
        )

    return run


def lacking(reason):
    """Skip a test that needs a program which is not installed. CI has to install it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def spark():
    """A real cluster of two executors. Tests that use it share a worker through `xdist_group("spark")`."""
    if not shutil.which("java"):
        lacking("Spark needs Java")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(free_port()),
    }
    session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def spark_connect(spark):
    """A Spark Connect client of the same cluster."""
    from pyspark.sql.connect.session import SparkSession

    port = spark.sparkContext.getConf().get("spark.connect.grpc.binding.port")
    session = SparkSession(f"sc://127.0.0.1:{port}")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def postgres_server():
    """A new PostgreSQL server. It trusts "tester" on the socket in its `folder`, and wants passwords on its `port`."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        lacking("PostgreSQL is not installed")
    programs = Path(initdb).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        logins = ["--username=tester", "--auth-local=trust", "--auth-host=scram-sha-256"]
        run("initdb", *logins, "--encoding=UTF8", "--no-locale", "--no-sync")
        port = free_port()  # At the last moment, as other tests take ports too.
        options = f"-c listen_addresses=127.0.0.1 -p {port} -c fsync=off -k {folder}"
        run("pg_ctl", "start", "--log=server.log", "-o", options)
        try:
            yield SimpleNamespace(folder=folder, port=port)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="session")
def postgres(postgres_server):
    """An Ibis connection to that server, as its superuser."""
    import ibis

    server = postgres_server
    connection = ibis.postgres.connect(host=server.folder, port=server.port, user="tester", database="postgres")
    yield connection
    connection.disconnect()


@pytest.fixture
def postgres_address(postgres_server):
    """The loopback address of an empty database, with the password of its owner, who is no superuser."""
    import psycopg

    server = postgres_server
    name = f"team_{os.urandom(4).hex()}"
    with psycopg.connect(
        host=server.folder, port=server.port, user="tester", dbname="postgres", autocommit=True
    ) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2@xyzzy'")
        admin.execute(f"CREATE DATABASE {name} OWNER {name}")
    return f"postgresql://{name}:hunter2%40xyzzy@127.0.0.1:{server.port}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def any_store(request, tmp_path):
    """The place for a monitor's store, of each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres_address")
