import json
import os
import signal
import subprocess
import sys

import pytest
from formats.story import otlp, spans

from support import chat, write_json
from upriver._gate.batch import map_runs

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def bucket():
    """An S3 mock on loopback, if moto is installed. Nothing is left to find a real one with."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.delenv("AWS_PROFILE", raising=False)
        try:
            from moto.server import ThreadedMotoServer
        except ImportError:
            yield None
            return
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            patch.setenv(name, endpoint)
        yield f"{endpoint}/traces"
        server.stop()


@pytest.fixture(scope="module")
def scheduler(bucket):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    quiet = {"scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, **options, **quiet) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def traces(tmp_path):
    for number in range(12):
        write_json(tmp_path / f"in/chat-{number:02}.json", chat("q", ("look", {"n": number}, "ok")))
    for number, part in enumerate(spans()):
        write_json(tmp_path / f"in/part-{number}.json", otlp([part]))
    (tmp_path / "in/broken.json").write_text("{")
    return tmp_path / "in"


def test_the_output_is_that_of_a_local_run(cli, scheduler, traces):
    local = cli("check", "in", "--format", "json")
    assert (len(local.json["runs"]), len(local.json["errors"])) == (13, 1)
    assert cli("check", "in", "--format", "json", "--scheduler", scheduler)[:2] == local[:2]


def test_a_worker_that_is_killed_midway_loses_nothing(scheduler, traces, tmp_path):
    mark, here = tmp_path / "killed", os.getpid()

    def work(run):
        if os.getpid() != here and run.file.endswith("chat-05.json") and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return run.file, run.id, len(run.steps)

    assert map_runs([str(traces)], work, scheduler=scheduler) == map_runs(
        [str(traces)], work, jobs=1
    )
    assert mark.exists()


def test_workers_read_from_s3(cli, scheduler, bucket):
    if bucket is None:
        pytest.skip("needs moto")
    import boto3

    client = boto3.client("s3", endpoint_url=bucket.removesuffix("/traces"))
    client.create_bucket(Bucket="traces")
    for number, part in enumerate(spans()):
        client.put_object(Bucket="traces", Key=f"day/{number}.json", Body=json.dumps(otlp([part])))
    paths = ("s3://traces/day", "s3://traces/gone.json")
    report = cli("check", *paths, "--format", "json", "--scheduler", scheduler).json
    assert [(run["file"], run["tool_calls"]) for run in report["runs"]] == [
        ("s3://traces/day/0.json", ["web_fetch", "send_email"])
    ]
    assert report["errors"] == [{"file": "s3://traces/gone.json", "message": "no such file"}]


def test_a_cluster_that_closes_midway_gives_one_line_and_exit_2(tmp_path):
    os.mkfifo(trace := tmp_path / "slow.json")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "upriver", "check", trace, "--scheduler", address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            with trace.open("w"):  # returns once a worker is reading it
                cluster.sync(cluster.scheduler.close)
            _, err = process.communicate(timeout=120)
    said = f"upriver: the cluster at {address} closed before the check was done; run it again\n"
    assert (process.returncode, err) == (2, said)
