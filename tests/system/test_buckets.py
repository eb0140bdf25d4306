"""Stores and backups in a real MinIO."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import boto3
import h5py
import minio
import pytest
from conftest import TINY, need, refused, run, wait_until, write_manifest
from proxy import Proxy

URL = "s3://scans/site=a b/é store"
SCHEDULE = [*TINY, "--device", "cpu", "--steps", 12, "--patch-size", 16, "--recipe", "nnunet"]
TWO_RANKS = ["mpirun", "-n", 2, "voxtrain"]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    need("s3", "aws_sdk" in run("voxtrain", "--version"))
    with minio.serving(tmp_path_factory.mktemp("minio"), Path(sys.prefix) / "bin/minio") as number:
        yield number


@pytest.fixture(scope="module")
def env(port):
    return minio.environment_for(f"http://127.0.0.1:{port}")


@pytest.fixture(scope="module")
def client(env):
    keys = {"aws_access_key_id": minio.KEY, "aws_secret_access_key": minio.SECRET}
    return boto3.client("s3", "us-east-1", endpoint_url=env["AWS_ENDPOINT_URL"], **keys)


@pytest.fixture(scope="module")
def local(tmp_path_factory, port):
    """Cases of several chunks: packed on disk and, through faults, into the bucket; and trained."""
    folder = tmp_path_factory.mktemp("local")
    run("voxtrain", "synth", folder / "scans", "--cases", 6, "--size", "16x50x50", "--channels", 2)
    pack = [*TWO_RANKS, "pack", "--shard-size", "500k", folder / "scans"]
    run(*pack, folder / "store")
    with Proxy(port, fault_rate=0.3) as proxy:
        run(*pack, URL, env=minio.environment_for(proxy.url))
    run(*TWO_RANKS, "train", folder / "store", folder / "run", *SCHEDULE, "--load", "resident")
    return folder


def outcome(folder):
    with h5py.File(folder / "results.h5") as results:
        return results["train/loss"][:].tobytes(), results["validation/dice"][:].tobytes()


def copy_store(client, local, prefix, change=bytes):
    for file in (local / "store").glob("*.h5"):
        content = file.read_bytes()
        body = change(content) if file.name == "shard-00001.h5" else content
        client.put_object(Bucket="scans", Key=f"{prefix}/{file.name}", Body=body)
    return f"s3://scans/{prefix}"


@pytest.mark.parametrize(
    ("store", "options"),
    [
        (None, ["--load", "streamed", "--cache-size", "100k"]),
        (URL, []),
        (URL + "/", ["--load", "resident"]),
        (URL.replace("s3:", "gs:"), ["--cache-size", "0"]),
    ],
)
def test_every_way_of_reading_gives_the_same_bits(local, env, tmp_path, store, options):
    run(*TWO_RANKS, "train", store or local / "store", tmp_path, *SCHEDULE, *options, env=env)
    assert outcome(tmp_path) == outcome(local / "run")
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        assert minio.SECRET.encode() not in file.read_bytes()


def test_faults_on_the_way_change_nothing(local, port, tmp_path):
    with Proxy(port, fault_rate=0.3) as proxy:
        env = minio.environment_for(proxy.url)
        run(*TWO_RANKS, "train", URL, tmp_path, *SCHEDULE, "--cache-size", "0", env=env)
    assert set(proxy.faults) == {"throttle", "drop", "cut", "shrink"}
    assert outcome(tmp_path) == outcome(local / "run")


def test_the_index_is_fetched_once_and_a_cache_on_disk_is_shared(local, port, tmp_path):
    with Proxy(port) as proxy:
        env = minio.environment_for(proxy.url)
        cache = ["--cache-size", "0", "--cache-dir", tmp_path / "cache"]
        run(*TWO_RANKS, "bench", "feed", URL, "--patch-size", 64, "--samples", 6, *cache, env=env)
        proxy.requests.clear()
        run(*TWO_RANKS, "train", URL, tmp_path / "run", *SCHEDULE, "--fold", "all", *cache, env=env)
    assert [path.rsplit("/")[-1] for _, path in proxy.requests] == ["index.h5"]


@pytest.mark.parametrize(("fault", "said"), [("drop", "unreachable"), ("throttle", "--cache-dir")])
def test_a_store_that_stays_away_leaves_a_checkpoint(local, port, env, tmp_path, fault, said):
    train = [*TWO_RANKS, "train", URL, tmp_path, *SCHEDULE, "--cache-size", "0"]
    with Proxy(port) as proxy:
        proxy.down_after, proxy.fault_when_down = 40, fault
        slowly = ["--deadline", "8s", "--loader-threads", 1]
        message = refused(*train, *slowly, env=minio.environment_for(proxy.url))
    assert said in message
    with h5py.File(tmp_path / "checkpoint.h5") as checkpoint:
        steps = len(checkpoint["train/loss"])
    assert f"checkpoint after step {steps};" in message
    run(*train, env=env)
    assert outcome(tmp_path) == outcome(local / "run")


def test_a_flipped_bit_names_its_shard_and_case(local, env, client, tmp_path):
    with h5py.File(local / "store/shard-00001.h5") as shard:
        offset = int(shard["cases/phantom_000003/chunks"][1]["offset"]) + 9
    url = copy_store(
        client,
        local,
        "flipped",
        lambda old: old[:offset] + bytes([old[offset] ^ 4]) + old[offset + 1 :],
    )
    assert json.loads(run("voxtrain", "inspect", URL, "--verify", "--json", env=env))["verified"]
    train = ["train", url, tmp_path, *TINY, "--fold", "all", "--steps", 20]
    for command in (["inspect", url, "--verify"], train):
        message = refused(*TWO_RANKS, *command, env=env)
        assert "flipped/shard-00001.h5" in message
        assert "phantom_000003" in message


def test_an_object_that_changes_is_noticed(local, port, client, tmp_path):
    url = copy_store(client, local, "changing")
    options = [*TINY, "--patch-size", 16, "--train-for", "2m", "--cache-size", "0"]
    with Proxy(port) as proxy:
        command = list(map(str, ["voxtrain", "train", url, tmp_path, *options]))
        env = minio.environment_for(proxy.url)
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as job:
            wait_until(lambda: sum("shard-00001" in path for _, path in proxy.requests) > 20)
            copy_store(client, local, "changing", lambda old: old + b"more")
            assert "shard-00001.h5: has changed" in job.communicate(timeout=60)[1]
    assert job.returncode == 1


@pytest.mark.parametrize(
    ("url", "variables", "cause"),
    [
        (URL, {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "access was denied"),
        (URL, {"AWS_ACCESS_KEY_ID": "hunter2"}, "check the credentials"),
        ("gs://scans/x", {"GS_ACCESS_KEY_ID": "a", "GS_SECRET_ACCESS_KEY": "hunter2"}, "GS_ACCESS"),
        ("s3://absent/store", {}, "there is no bucket absent"),
        ("s3://scans/nothing", {}, "has no index.h5"),
        ("s3://me:hunter2@scans/store", {}, "credentials in the environment"),
    ],
)
def test_a_wrong_place_or_key_is_explained(local, env, tmp_path, url, variables, cause):
    message = refused(*TWO_RANKS, "train", url, tmp_path / "run", env=env | variables)
    assert message.count(cause) == 1
    assert "hunter2" not in message
    assert not (tmp_path / "run").exists()


def test_packing_goes_on_in_a_bucket_and_overwrites_nothing(local, env, client):
    url = copy_store(client, local, "unfinished")
    pack = ["voxtrain", "pack", local / "scans", url, "--shard-size", "500k"]
    assert "already a finished store" in refused(*pack, env=env)
    for name in ("index.h5", "shard-00001.h5"):
        client.delete_object(Bucket="scans", Key=f"unfinished/{name}")
    kept = client.head_object(Bucket="scans", Key="unfinished/shard-00002.h5")["ETag"]
    run(*pack, env=env)
    assert client.head_object(Bucket="scans", Key="unfinished/shard-00002.h5")["ETag"] == kept
    run("voxtrain", "inspect", url, "--verify", env=env)


def test_of_two_jobs_that_add_to_a_bucket_none_wins_falsely(phantoms, env, tmp_path):
    def pack(name, rows, *options):
        manifest = write_manifest(tmp_path / name, phantoms, rows)
        return ["voxtrain", "pack", manifest, "s3://scans/race", "--shard-size", "1k", *options]

    def cases():
        return json.loads(
            run("voxtrain", "inspect", "s3://scans/race", "--verify", "--json", env=env)
        )["cases"]

    run(*pack("first.csv", range(4)), env=env)
    adds = [pack("a.csv", range(4, 6), "--add"), pack("b.csv", range(6, 10), "--add")]
    jobs = [subprocess.Popen(add, env=env, stdout=subprocess.DEVNULL) for add in adds]
    a_won, b_won = (job.wait() == 0 for job in jobs)
    assert cases() == 4 + 2 * a_won + 4 * b_won
    for add in adds:
        run(*add, env=env)
    run("voxtrain", "pack", "s3://scans/race", "--remove", "c0", env=env)
    assert cases() == 9


def test_a_new_machine_resumes_from_the_backup(local, env, client, tmp_path):
    def train(name, *options):
        backup = ["--backup-to", "s3://scans/runs/one"]
        return [*TWO_RANKS, "train", URL, tmp_path / name, *SCHEDULE, *backup, *options]

    assert "paused" in refused(*train("first", "--stop-after-steps", 3), env=env, status=75)
    shutil.copytree(tmp_path / "first", tmp_path / "stale")
    assert "after step 8" in refused(*train("second", "--stop-after-steps", 5), env=env, status=75)
    assert "after step 9" in refused(*train("stale", "--stop-after-steps", 1), env=env, status=75)
    run(*train("third"), env=env)
    assert "already finished" in run(*train("fourth"), env=env)
    assert outcome(tmp_path / "fourth") == outcome(local / "run")
    shutil.copytree(local / "run", tmp_path / "other")
    assert "backup of another run" in refused(*train("other"), env=env)
    assert "backup of another run" in refused(*train("fifth", "--fold", 1), env=env)
    client.put_object(Bucket="scans", Key="notes/report.html", Body=b"mine")
    assert "is no backup" in refused(*train("sixth", "--backup-to", "s3://scans/notes"), env=env)
    summary = client.get_object(Bucket="scans", Key="runs/one/summary.json")["Body"]
    assert json.load(summary)["steps"] == 12


def test_training_outlasts_its_backup_and_says_so(local, port, env, client, tmp_path):
    train = [*TWO_RANKS, "train", local / "store", tmp_path, *SCHEDULE, "--deadline", "4s"]
    train += ["--backup-to", "s3://scans/runs/two", "--checkpoint-every", 6]
    with Proxy(port) as proxy:
        proxy.down_after = 5
        assert "backup is behind" in refused(*train, env=minio.environment_for(proxy.url))
    assert outcome(tmp_path) == outcome(local / "run")
    run(*train, env=env)
    model = client.get_object(Bucket="scans", Key="runs/two/model.h5")["Body"].read()
    assert model == (tmp_path / "model.h5").read_bytes()


def test_many_shards_need_few_open_files(tmp_path):
    run("voxtrain", "synth", tmp_path / "scans", "--cases", 400, "--size", 8)
    run("voxtrain", "pack", tmp_path / "scans", tmp_path / "store", "--shard-size", 1)
    limited = ["bash", "-c", 'ulimit -n 256 && exec "$@"', "-", "voxtrain"]
    feed = ["bench", "feed", tmp_path / "store", "--load", "streamed", "--samples", 400, "--json"]
    assert json.loads(run(*limited, *feed))["requests"] >= 800
