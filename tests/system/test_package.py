"""The package on a bare node: no checkout, and no network but the loopback."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, TINY, harness, need, run

BRING_UP_LOOPBACK = (
    "import fcntl, socket, struct;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    need("conda", (ROOT / "build/deps").is_dir())
    words = [ROOT / "scripts/package", ROOT / "build", tmp_path_factory.mktemp("archives")]
    return Path(run(*words, env=os.environ | {"XZ_OPT": "-0"}).splitlines()[0])


@pytest.fixture(scope="module")
def prefix(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare node")
    run("tar", "-xf", archive, "-C", folder)
    return next(folder.iterdir())


def on_bare_node(prefix, *words, loopback=True, mounts=(), env=None, **options):
    probe = subprocess.run(["unshare", "--mount", "--net", "true"], check=False)
    need("root", probe.returncode == 0)
    steps = [f'"{sys.executable}" -c "{BRING_UP_LOOPBACK}"'] if loopback else []
    steps += [*mounts, f'mount -t tmpfs none "{ROOT}"']
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OMPI_MCA")}
    env = kept | {"PATH": f"{prefix}/bin:/usr/bin:/bin"} | (env or {})
    script = " && ".join([*steps, 'exec "$@"'])
    return run(
        "unshare", "--mount", "--net", "sh", "-c", script, "sh", *words, env=env, cwd="/", **options
    )


def accept(prefix, folder, *words, **options):
    on_bare_node(
        prefix, "voxtrain-accept", folder, "--small", "--python", "false", *words, **options
    )
    with (folder / "results.tsv").open() as file:
        return {row["check"]: row["status"] for row in csv.DictReader(file, delimiter="\t")}


def with_status(results, status):
    return {check for check in results if results[check] == status}


def libraries_of(program):
    return [Path(path) for path in re.findall(r"=> (/.*) \(", run("ldd", program))]


def names_under(folder, libraries):
    return {path.name.partition(".so")[0] for path in libraries if folder in path.parents}


def test_it_is_small(archive):
    """The limit is 52 MB, and the quick packing of these tests makes it 15% larger."""
    assert archive.stat().st_size <= 1.15 * 52e6


def test_it_has_its_libraries_no_ballast_and_nothing_of_the_checkout(prefix):
    assert (
        run("grep", "--recursive", "--files-with-matches", "-F", f"{ROOT}/", prefix, status=1) == ""
    )
    private = prefix / "libexec/voxtrain"
    loaded = libraries_of(private / "bin/voxtrain")
    built_with = names_under(ROOT, libraries_of(ROOT / "build/bin/voxtrain"))
    assert {"libmpi", "libhdf5"} <= built_with <= names_under(prefix, loaded)
    assert all(str(path).startswith((str(prefix), "/lib", "/usr/lib")) for path in loaded)
    # The C library's would need the node's own character sets.
    assert "libiconv_open" in run("nm", "--dynamic", private / "bin/voxtrain")
    ballast = r"\.(a|o|h|hpp)$|^lib(cudnn|cublas|nccl|python)"
    assert not [path for path in private.rglob("*") if re.search(ballast, path.name)]
    assert ".symtab" not in run("readelf", "--sections", private / "bin/voxtrain")


def test_the_verbs_drivers_load_from_it(prefix):
    private = prefix / "libexec/voxtrain"
    drivers = re.search(r"RDMAV_DRIVERS-([\w:]+)", (prefix / "bin/voxtrain").read_text())[1]
    assert {"mlx5", "efa"} <= set(drivers.split(":"))
    for name in drivers.split(":"):
        [driver] = private.glob(f"lib/lib{name}-rdmav*.so")
        needs = on_bare_node(prefix, "ldd", driver)
        assert "not found" not in needs
        assert f"libibverbs.so.1 => {private}" in needs


def test_the_main_job_and_a_job_script_run_from_it(prefix, phantoms, tmp_path):
    for words in (
        ["pack", phantoms, tmp_path / "store"],
        ["train", tmp_path / "store", tmp_path / "run", *TINY, "--steps", 3],
        ["predict", tmp_path / "run", phantoms / "imagesTr", tmp_path / "masks"],
    ):
        on_bare_node(prefix, "mpirun", "-n", 2, "voxtrain", *words)
    assert len(list((tmp_path / "masks").glob("*.nii.gz"))) == 10
    script = [prefix / "share/voxtrain/jobs/mpirun-train", tmp_path / "store", tmp_path / "again"]
    options = [*TINY, "--steps", 3, "--device", "cpu"]
    as_a_user = {"PATH": "/usr/bin:/bin", "GPUS": "2", "UCX_MEM_EVENTS": "yes"}
    on_bare_node(prefix, *script, *options, env=as_a_user)
    assert json.loads((tmp_path / "again/summary.json").read_text())["steps"] == 3


def test_acceptance_on_the_cpu_says_what_it_did_not_run(prefix, tmp_path):
    results = accept(prefix, tmp_path / "out", "--device", "cpu")
    assert with_status(results, "not run") == {"GPU", "NCCL", "PyTorch, eager", "PyTorch, compiled"}
    assert set(results.values()) == {"passed", "not run"}
    # One from each part of the script.
    parts = {"device", "operators and whole steps", "predict", "MPI split sample", "start-up"}
    assert parts | {"large prediction"} <= with_status(results, "passed")


def test_acceptance_goes_on_after_a_failure_and_without_a_loopback(prefix, tmp_path):
    for name in ("imagesTr", "labelsTr"):
        (tmp_path / "empty" / name).mkdir(parents=True)
    words = ["--device", "cpu", "--data", tmp_path / "empty"]
    results = accept(prefix, tmp_path / "out", *words, loopback=False, status=1)
    assert with_status(results, "FAILED") == {"pack"}
    assert {"predict", "MPI sums"} <= with_status(results, "not run")
    assert results["large training"] == "passed"


@pytest.fixture(scope="module")
def harnessed(prefix, tmp_path_factory):
    """The package with the harness in place of the card, and the environment that this needs."""
    copy = tmp_path_factory.mktemp("harnessed") / "voxtrain"
    shutil.copytree(prefix, copy, symlinks=True)
    private = copy / "libexec/voxtrain"
    for name in ("voxtrain", "gpu_check"):
        program = shutil.copy(harness().with_name(f"{name}_harness"), private / "bin" / name)
        run("patchelf", "--set-rpath", "$ORIGIN/../lib", program)
    for library in libraries_of(harness()):
        if library.is_relative_to(ROOT) and not (private / "lib" / library.name).exists():
            shutil.copy(library, private / "lib")
    shutil.copytree(ROOT / "tests/device/cuda/profiles", copy / "profiles")
    return copy, {"HARNESS_PROFILES": str(copy / "profiles")}


def test_acceptance_under_the_harness_shares_one_gpu_between_two_ranks(harnessed, tmp_path):
    prefix, env = harnessed
    results = accept(prefix, tmp_path / "out", env=env | {"HARNESS_GPUS": "1"})
    assert with_status(results, "not run") == {"PyTorch, eager", "PyTorch, compiled"}
    assert results["NCCL training, uncaptured"] == "passed"
    trials = json.loads((tmp_path / "out/gpu-check.json").read_text())["trials"]
    assert all(trial["chosen"] in trial["seconds"] for trial in trials)
    assert any(
        "folded" in name and time > 0
        for one in trials
        for name, time in one["seconds"].items()
        if time
    )


def test_nvidias_libraries_are_found_in_pythons_wheels(harnessed, tmp_path):
    prefix, env = harnessed
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    folder = Path(re.search(r"CUDNN_LIBRARY:FILEPATH=(.*)", cache)[1]).resolve().parent
    wheel = tmp_path / "nvidia/cudnn/lib"
    wheel.mkdir(parents=True)
    mounts = [f'mount --bind "{folder}" "{wheel}"', f'mount -t tmpfs none "{folder}"']
    doctor = ["voxtrain", "doctor", "--device", "cuda"]
    said = on_bare_node(prefix, *doctor, mounts=mounts, env=env, status=1, with_errors=True)
    assert "cuDNN cannot be loaded" in said
    for found in ({"PYTHONPATH": str(tmp_path)}, {"VOXTRAIN_CUDA_LIBRARIES": str(wheel)}):
        assert "\ncudnn 9" in on_bare_node(
            prefix, *doctor, mounts=mounts, env=env | found, with_errors=True
        )
