import contextlib
import io
import json
import os
import shutil
import sys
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


@pytest.fixture(scope="session")
def spark():
    """A real cluster of two executors. Tests that use it share a worker through `xdist_group("spark")`."""
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Spark needs Java")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.driver.host", "127.0.0.1")
    session = builder.config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", "2").getOrCreate()
    yield session
    session.stop()
