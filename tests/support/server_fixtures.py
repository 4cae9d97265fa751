"""Fixtures for real sites and their servers.

If `DATABASE_URL` and `REDIS_URL` are set, each site gets its own database and Redis server.
"""

import os
import shutil

import pytest

from tests.support.servers import RedisServer, create_temporary_database
from tests.support.site import Site


@pytest.fixture
def redis_server():
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    with RedisServer() as server:
        yield server


@pytest.fixture
def site(request, tmp_path):
    """An unstarted site, which requeues a job after 6 seconds without a heartbeat."""
    variables = {"PRETEST_JOB_STALE_SECONDS": "6"}
    if os.environ.get("REDIS_URL"):
        variables["REDIS_URL"] = request.getfixturevalue("redis_server").url
    if os.environ.get("DATABASE_URL"):
        variables["DATABASE_URL"] = request.getfixturevalue("database_url")
    with Site(tmp_path / "home", **variables) as site:
        yield site


@pytest.fixture
def database_url():
    """An empty PostgreSQL database, on the server that `PRETEST_TEST_POSTGRES` names."""
    if not (server := os.environ.get("PRETEST_TEST_POSTGRES") or os.environ.get("DATABASE_URL")):
        pytest.skip("PRETEST_TEST_POSTGRES is not set")
    with create_temporary_database(server) as url:
        yield url


@pytest.fixture
def s3_bucket(monkeypatch):
    """The environment variables of an empty loopback bucket, and a function to count its keys."""
    import boto3
    from moto.backends import get_backend
    from moto.server import ThreadedMotoServer  # slow to import, and few tests need it

    get_backend("s3").reset()  # moto keeps its buckets for the life of the process
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket="files")
    yield (
        variables | {"PRETEST_S3_BUCKET": "files"},
        lambda: client.list_objects_v2(Bucket="files")["KeyCount"],
    )
    client.close()
    server.stop()
