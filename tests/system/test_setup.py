"""What a newcomer, or a node without NVIDIA's libraries, meets."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from conftest import ROOT, TINY, refused, run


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
    assert not re.search(r"libcuda|libcudnn|libcublas|libnccl", needed)


def test_without_cuda_and_the_aws_sdk_it_trains_and_says_what_it_lacks(store, tmp_path):
    bare = Path(shutil.which("voxtrain")).parents[1] / "tests/voxtrain_bare"
    assert "mean Dice" in run(bare, "train", store, tmp_path / "run", *TINY, "--steps", 2)
    assert "without CUDA" in refused(bare, "doctor", "--device", "cuda")
    loopback = os.environ | {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
    assert "AWS SDK" in refused(bare, "inspect", "s3://scans/store", env=loopback)


def test_the_reference_of_commands_is_current():
    page = run(ROOT / "scripts/commands-page")
    assert page.count("\n## ") >= 15
    assert (ROOT / "docs/commands.md").read_text() == page, "run `make commands`"
