"""What the system tests share. They find voxtrain and mpirun on PATH, after `. build/env.sh`.

A test may be skipped only for one of NEEDS, through `need` here or NEEDS() in C++. If
VOXTRAIN_TEST_NEEDS, a list with commas, says that the need is met, the test fails instead.
"""

import csv
import gzip
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest

pytest.register_assert_rewrite("contour_files", "dicom_files", "picture_files")

NEEDS = {
    "chromium": "Chromium",
    "conda": "a build with DEPS=conda, which carries its libraries",
    "cores": "two cores, among the machine's first 32",
    "cuda": "a build with the CUDA device and its harness; no GPU",
    "data": "real scans, in the folder that VOXTRAIN_TEST_DATA names",
    "dicom-tools": "dicom3tools and plastimatch",
    "peers": "MONAI and nnU-Net, from `make build/peers/.installed`",
    "root": "the right to make mount and network namespaces",
    "s3": "a build with the AWS SDK",
    "slurm": "root, and the packages that tests/system/local-slurm lists",
}
PROMISED = set(os.environ.get("VOXTRAIN_TEST_NEEDS", "").split(",")) - {""}

ROOT = Path(__file__).resolve().parents[2]
TINY = ["--channels", "4,8", "--batch-size", "2", "--precision", "fp32", "--threads", "1"]
FP32 = ["--precision", "fp32"]
SHORT = ["--steps", 40, *TINY]
GROUPS = ["p0", "p1", "p2", "p3", "p4", "p5", "P 3", "p7", "p7", "p9"]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,sm",
    # Open MPI loads UCX, whose hooks into libc spin for 0.4 s at each start. No test uses UCX.
    UCX_MEM_EVENTS="no",
    VOXTRAIN_KEY_FILE=str(ROOT / "tests/fixtures/key"),
)


def need(name, is_met, detail=""):
    if not is_met:
        pytest.skip(f"needs {name}: {NEEDS[name]}. {detail}".strip())


def pytest_configure():
    if unknown := PROMISED - set(NEEDS):
        raise pytest.UsageError(f"VOXTRAIN_TEST_NEEDS has {unknown}; the needs are {list(NEEDS)}")


def failed_if_wrongly_skipped(report):
    if report.skipped:
        excuses = tuple(f"Skipped: needs {name}:" for name in set(NEEDS) - PROMISED)
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
        if not reason.startswith(excuses):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nEither VOXTRAIN_TEST_NEEDS has that, or it is no need."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failed_if_wrongly_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_wrongly_skipped((yield))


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
    need("cuda", path.exists())
    return path


def peers_python():
    path = Path(shutil.which("voxtrain")).parents[1] / "peers/bin/python"
    need("peers", path.exists())
    return path


def save_scan(path, values, spacing=(1, 1, 1)):
    """Both are z, y, x, in the orientation that voxtrain holds scans in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values.T, np.diag([*spacing[::-1], 1])), path)
    return path


def ranks(count):
    return ["mpirun", "-n", count, "--oversubscribe", "voxtrain"]


def read_json(*words):
    return json.loads(run("voxtrain", *words, "--json"))


def losses_of(folder):
    with h5py.File(folder / "results.h5") as results:
        return results["train/loss"][:]


def write_manifest(path, phantoms, rows, **columns):
    images, masks = (sorted((phantoms / part).iterdir()) for part in ("imagesTr", "labelsTr"))
    table = {"case": [f"c{i}" for i in range(len(images))], "image": images, "mask": masks}
    table = {name: cells for name, cells in (table | columns).items() if cells}
    with path.open("w") as file:
        csv.writer(file).writerows([table, *([cells[i] for cells in table.values()] for i in rows)])
    return path


def fold_by_case(store):
    return {
        case: i
        for i, fold in enumerate(read_json("inspect", store)["folds"])
        for case in fold["val"]
    }


def legible(file):
    """All that a reader could get out of a file, even where that is compressed."""
    content = file.read_bytes()
    if file.suffix == ".gz":
        return gzip.decompress(content)
    if file.suffix == ".h5":
        with h5py.File(file) as opened:
            names = []
            opened.visit(names.append)
            packed = (opened[name] for name in names if getattr(opened[name], "compression", None))
            return content + b"".join(dataset[...].tobytes() for dataset in packed)
    return content


def wait_until(condition, describe=str):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


@pytest.fixture(scope="session")
def real_scans():
    need("data", os.environ.get("VOXTRAIN_TEST_DATA"))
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
