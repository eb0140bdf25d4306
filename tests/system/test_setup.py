"""What a newcomer, or a node without NVIDIA's libraries, meets."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, TINY, run


def test_without_a_package_manager_one_message_says_what_to_install(tmp_path):
    for tool in ("bash", "env", "cat", "realpath", "nproc"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    make = [shutil.which("make"), "-C", ROOT, f"BUILD={tmp_path / 'build'}"]
    ended = subprocess.run(make, env={"PATH": tmp_path}, capture_output=True, check=False)
    assert ended.returncode != 0
    assert b"install micromamba" in ended.stderr
    assert b"DEPS=system" in ended.stderr


def test_the_program_starts_without_nvidias_libraries():
    needed = run("ldd", shutil.which("voxtrain"))
    assert "libmpi" in needed
    assert not re.search(r"libcuda|libcudnn|libnccl", needed)


def test_an_installation_runs_the_main_job_with_the_checkout_out_of_sight(phantoms, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("hiding the checkout needs a mount namespace")
    run(ROOT / "scripts/install", ROOT / "build", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', ROOT]
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{prefix}/bin:/usr/bin:/bin"}}
    for words in (
        ["pack", phantoms, "store"],
        ["train", "store", "run", *TINY, "--steps", 3],
        ["predict", "run", phantoms / "imagesTr", "masks"],
    ):
        run(*hidden, "mpirun", "-n", 2, "voxtrain", *words, **options)
    assert len(list((tmp_path / "masks").iterdir())) == 10
    script = [
        prefix / "share/voxtrain/jobs/mpirun-train",
        "store",
        "again",
        *TINY,
        "--steps",
        3,
        "--device",
        "cpu",
    ]
    run(*hidden, *script, cwd=tmp_path, env=os.environ | {"PATH": "/usr/bin:/bin", "GPUS": "2"})
    assert json.loads((tmp_path / "again/summary.json").read_text())["steps"] == 3
