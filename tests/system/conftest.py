"""What the system tests share. They find voxtrain and mpirun on PATH, after `. build/env.sh`."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
TINY = ["--channels", "4,8", "--batch-size", "2", "--precision", "fp32", "--threads", "1"]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,sm",
    VOXTRAIN_KEY_FILE=str(ROOT / "tests/fixtures/key"),
)


def run(*words, status=0, with_errors=False, **options):
    ended = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended.stdout + (ended.stderr if with_errors else "")


def refused(*words, **options):
    """All that a command which fails has said."""
    return run(*words, **{"status": 1, "with_errors": True} | options)


def harness():
    path = Path(shutil.which("voxtrain")).parents[1] / "tests/device/cuda/voxtrain_harness"
    if not path.exists():
        pytest.skip("this build has no CUDA device")
    return path


def peers_python():
    path = Path(shutil.which("voxtrain")).parents[1] / "peers/bin/python"
    if not path.exists():
        pytest.skip("MONAI and nnU-Net need `make build/peers/.installed`")
    return path


def save_scan(path, values, spacing=(1, 1, 1)):
    """Both are z, y, x, in the orientation that voxtrain holds scans in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values.T, np.diag([*spacing[::-1], 1])), path)
    return path


def wait_until(condition, describe=str):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


@pytest.fixture(scope="session")
def real_scans():
    if not os.environ.get("VOXTRAIN_TEST_DATA"):
        pytest.skip("VOXTRAIN_TEST_DATA does not name a folder of real scans")
    return Path(os.environ["VOXTRAIN_TEST_DATA"])


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms") / "my scans"
    run("voxtrain", "synth", folder, "--cases", 10, "--size", 16)
    return folder


@pytest.fixture(scope="session")
def store(phantoms):
    run("voxtrain", "pack", phantoms, phantoms.parent / "my store")
    return phantoms.parent / "my store"
