"""What a newcomer, or a node without NVIDIA's libraries, meets."""

import re
import shutil
import subprocess

from conftest import ROOT, run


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
