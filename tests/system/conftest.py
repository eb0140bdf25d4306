"""What the system tests share. They find voxtrain and mpirun on PATH, after `. build/env.sh`."""

import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TINY = ["--channels", "4,8", "--batch-size", "2", "--precision", "fp32", "--threads", "1"]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,sm",
)


def run(*words, **options):
    ended = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def wait_until(condition, describe=str):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms") / "my scans"
    run("voxtrain", "synth", folder, "--cases", 10, "--size", 16)
    return folder


@pytest.fixture(scope="session")
def store(phantoms):
    run("voxtrain", "pack", phantoms, phantoms.parent / "my store")
    return phantoms.parent / "my store"
