"""The committed job scripts, on a real two-node Slurm and under mpirun."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import ROOT, TINY, harness, losses_of, need, run, wait_until

LOCAL_SLURM = Path(__file__).with_name("local-slurm")
STEPS = ["--steps", "600", "--checkpoint-every", "20"]
PAUSE = ["--stop-after-steps", "30"]
TWO_NODES = "(--nodes=2 --ntasks-per-node=1 --cpus-per-task=2)"


class Slurm:
    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = {**environment, "VOXTRAIN_SITE": str(folder / "site.sh")}
        self.use(shutil.which("voxtrain"))

    def use(self, *program):
        sizes = "".join(f"{kind}_JOB={TWO_NODES}\n" for kind in ("CPU", "GPU", "PACK"))
        command = shlex.join(map(str, program))
        (self.folder / "site.sh").write_text(f"{sizes}VOXTRAIN=({command})\n")

    def __call__(self, *words):
        return run(*words, env=self.environment, cwd=self.folder).strip()

    def submit(self, *words):
        return self(ROOT / "jobs/submit", "--parsable", *words)

    def log(self):
        return "".join(file.read_text() for file in sorted(self.folder.glob("*.out")))

    def states(self, job):
        return self("squeue", "-h", "--states=all", "--array", "-j", job, "-o", "%T").split()

    def finish(self, job):
        """Waits for the job's end, sparing it the two minutes that Slurm holds a requeued job."""

        def has_ended():
            if "BeginTime" in self("squeue", "-h", "--states=all", "-j", job, "-o", "%r"):
                # Not at once: nodes refuse to start a job that they have only just killed.
                time.sleep(4)
                update = ["scontrol", "update", f"JobId={job}", "StartTime=now"]
                subprocess.run(update, env=self.environment, capture_output=True, check=False)
            return set(self.states(job)) <= {"COMPLETED", "FAILED", "CANCELLED"}

        wait_until(has_ended, self.log)
        return set(self.states(job))


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    started = subprocess.run([LOCAL_SLURM, "start", folder], capture_output=True, check=False)
    need("slurm", started.returncode == 0, started.stderr.decode())
    variables = run("bash", "-c", '. "$0/env" && env -0', folder)
    environment = dict(entry.split("=", 1) for entry in variables.split("\0") if entry)
    try:
        need("slurm", "pmix" in run("srun", "--mpi=list", env=environment), "It cannot load PMIx.")
        yield environment
    finally:
        run(LOCAL_SLURM, "stop", folder)


@pytest.fixture
def slurm(daemons, tmp_path):
    cluster = Slurm(tmp_path, daemons)
    yield cluster
    cluster("scancel", f"--user={os.getuid()}")


@pytest.fixture(scope="module")
def calm(store, tmp_path_factory):
    """An undisturbed run on two ranks."""
    folder = tmp_path_factory.mktemp("calm")
    launcher = ["mpirun", "-n", 2, "--oversubscribe"]
    run(*launcher, "voxtrain", "train", store, folder, "--device", "cpu", *TINY, *STEPS)
    return folder


def start_training(slurm, store):
    job = slurm.submit("train-cpu", store, "my run", *TINY, *STEPS)
    wait_until((slurm.folder / "my run/checkpoint.h5").exists, slurm.log)
    return job


def test_a_signalled_job_requeues_itself_and_finishes(slurm, store, calm):
    job = start_training(slurm, store)
    slurm("scancel", "--batch", "--signal=USR1", job)
    assert slurm.finish(job) == {"COMPLETED"}, slurm.log()
    for words in ("2 ranks on 2 nodes", "paused on a signal", "requeueing", "resuming after step"):
        assert words in slurm.log()
    assert list(losses_of(slurm.folder / "my run")) == list(losses_of(calm))


def test_a_preempted_job_resumes(slurm, store, calm):
    job = start_training(slurm, store)
    urgent = ["--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null"]
    slurm("sbatch", *urgent, "--wrap=true")
    assert slurm.finish(job) == {"COMPLETED"}, slurm.log()
    assert "PREEMPTION" in slurm.log()
    assert "resuming after step" in slurm.log()
    assert list(losses_of(slurm.folder / "my run")) == list(losses_of(calm))


def test_two_nodes_share_one_sample(slurm, store, tmp_path):
    options = [*TINY, "--steps", 8, "--batch-size", 1, "--recipe", "nnunet"]
    run("voxtrain", "train", store, tmp_path / "whole", "--device", "cpu", *options)
    assert slurm.finish(slurm.submit("train-cpu", store, "run", *options)) == {"COMPLETED"}, (
        slurm.log()
    )
    for words in ("2 ranks on 2 nodes", "each sample over 2 ranks", "parts lie on several nodes"):
        assert words in slurm.log()
    assert losses_of(tmp_path / "run") == pytest.approx(losses_of(tmp_path / "whole"), abs=1e-4)


def test_a_cancelled_job_stays_cancelled(slurm, store):
    job = start_training(slurm, store)
    slurm("scancel", job)
    assert slurm.finish(job) == {"CANCELLED"}
    assert "requeueing" not in slurm.log()


def test_restarts_that_get_nowhere_are_given_up(slurm, store):
    # Slurm ends the other rank as soon as one exits, and must not do so before it has paused too.
    slurm.use("sh", "-c", "trap : TERM; sleep 1; exit 75")
    assert slurm.finish(slurm.submit("train-cpu", store, "run")) == {"FAILED"}
    assert slurm.log().count("requeueing") == 3
    assert "giving up" in slurm.log()


def test_a_launcher_that_ran_nothing_is_not_taken_for_success(slurm, store):
    slurm.use("true")
    job = slurm.submit("train-cpu", store, "run")
    wait_until(lambda: "requeueing" in slurm.log(), slurm.log)
    assert slurm.states(job) != ["COMPLETED"]


def test_a_job_that_exports_nothing_and_has_its_own_memory(slurm, store):
    with (slurm.folder / "site.sh").open("a") as site:
        site.write("CPU_JOB+=(--mem=0)\nVOXTRAIN=(voxtrain)\n")
        site.write(f"load_environment() {{ export PATH={os.environ['PATH']!r}; }}\n")
        site.write(f". {Path(slurm.environment['SLURM_CONF']).with_name('env')}\n")
    options = ["--export=NONE", "--mem-per-cpu=1"]
    job = slurm.submit(*options, "train-cpu", store, "run", *TINY, "--steps", 1)
    assert slurm.finish(job) == {"COMPLETED"}, slurm.log()


def test_bad_input_is_not_requeued(slurm):
    assert slurm.finish(slurm.submit("train-cpu", "nowhere", "run")) == {"FAILED"}
    assert "no such store" in slurm.log()
    assert "requeueing" not in slurm.log()


def test_separate_one_rank_jobs_are_detected(slurm):
    srun = ["srun", "--mpi=none", "--nodes=2", "--ntasks=2", shutil.which("voxtrain"), "doctor"]
    ended = subprocess.run(srun, env=slurm.environment, capture_output=True, check=False)
    assert ended.returncode != 0
    assert b"srun --mpi=pmix" in ended.stderr


def test_pack_folds_and_predict(slurm, phantoms):
    # Plain sbatch works too, from any folder.
    pack = slurm("sbatch", "--parsable", "-N2", ROOT / "jobs/pack.sbatch", phantoms, "store")
    assert slurm.finish(pack) == {"COMPLETED"}, slurm.log()
    options = [*TINY, "--device", "cpu", "--steps", 4]
    folds = slurm.submit("--nodes=1", "folds", "store", "runs", *options, "--backup-to", "copies")
    assert slurm.finish(folds) == {"COMPLETED"}, slurm.log()
    summaries = [json.loads(f.read_text()) for f in slurm.folder.glob("runs/fold-*/summary.json")]
    assert len({case for summary in summaries for case in summary["cases"]}) == 10
    assert len(json.loads((slurm.folder / "runs/summary.json").read_text())["runs"]) == 5
    assert "over 10 cases" in slurm("voxtrain", "summary", "copies")
    scans = phantoms / "imagesTr"
    predict = slurm.submit("predict", "runs", scans, "masks", "--device", "cpu")
    assert slurm.finish(predict) == {"COMPLETED"}, slurm.log()
    assert len(list(slurm.folder.glob("masks/*"))) == 10
    tuning = ["--device", "cpu", "--steps", 1, "--init-from", "runs"]
    tuned = slurm.submit("--nodes=1", "folds", "store", "tuned", *tuning)
    assert slurm.finish(tuned) == {"COMPLETED"}, slurm.log()
    described = json.loads(slurm("voxtrain", "inspect", "tuned/fold-3", "--json"))
    assert described["settings"]["init_from"].endswith("/runs/fold-3")


def test_the_folds_job_keeps_finished_folds_and_requeues_itself(slurm, store):
    options = [*TINY, "--device", "cpu", "--steps", 40, "--validate-every", "never"]
    runs = slurm.folder / "runs"
    run("voxtrain", "train", store, runs / "fold-0", "--fold", 0, *options)
    run("voxtrain", "train", store, runs / "fold-1", "--fold", 1, *options, *PAUSE, status=75)
    finished = (runs / "fold-0/model.h5").stat().st_mtime_ns
    job = slurm.submit("folds", store, "runs", *options, *PAUSE)
    assert slurm.finish(job) == {"COMPLETED"}, slurm.log()
    for words in ("2 at a time", "requeueing", "fold 1: resuming after step 30"):
        assert words in slurm.log()
    assert (runs / "fold-0/model.h5").stat().st_mtime_ns == finished
    assert len(json.loads((runs / "summary.json").read_text())["runs"]) == 5


def test_the_folds_job_refuses_to_be_an_array(slurm, store):
    assert slurm.finish(slurm.submit("--array=3", "folds", store, "runs")) == {"FAILED"}
    assert "leave out --array" in slurm.log()
    assert not (slurm.folder / "runs").exists()


@pytest.mark.parametrize("ending", [".nii.gz", ".png", ".seg.dcm", ".rtstruct.dcm"])
def test_each_kind_of_prediction_counts_as_progress(tmp_path, ending):
    (tmp_path / f"case{ending}").touch()
    script = 'VOXTRAIN_JOBS=$0; . "$0/common.sh"; progress_of "$1"'
    found = subprocess.check_output(["bash", "-c", script, ROOT / "jobs", tmp_path], text=True)
    assert found.startswith(f"case{ending} ")


def with_echoing(tool, folder):
    (folder / tool).write_text('#!/bin/sh\necho "$@"\n')
    (folder / tool).chmod(0o755)
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    return kept | {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ([], "--ntasks-per-node=8"),
        (["--gpus-per-node=4"], "--ntasks-per-node=4"),
        (["--gpus-per-node=a100:2,h100:1"], "--ntasks-per-node=3"),
        (["--gres=tmp:100,gpu:h100:2"], "--ntasks-per-node=2"),
        (["--gres=gpu"], "--ntasks-per-node=1"),
        (["--gpus=6"], "--ntasks=6"),
        (["-G6"], "--ntasks=6"),
        (["--gpus-per-node=4", "--ntasks-per-node=2"], "--ntasks-per-node=2"),
    ],
)
def test_submit_asks_for_a_rank_a_gpu(tmp_path, options, ranks):
    env = with_echoing("sbatch", tmp_path)
    words = run(ROOT / "jobs/submit", *options, "train-gpu", "store", "run", env=env).split()
    assert [word for word in words if word.startswith("--ntasks")] == [ranks]


@pytest.mark.parametrize(
    ("variable", "cores"),
    [("SLURM_CPUS_PER_GPU", []), ("SLURM_CPUS_PER_TASK", ["--cpus-per-task=12"])],
)
def test_srun_keeps_the_cores_that_the_job_asked_for(tmp_path, variable, cores):
    env = with_echoing("srun", tmp_path) | {variable: "12", "VOXTRAIN_JOBS": str(ROOT / "jobs")}
    words = run("bash", ROOT / "jobs/train-gpu.sbatch", "store", tmp_path / "run", env=env).split()
    assert "train" in words
    assert [word for word in words if word.startswith("--cpus")] == cores


def test_the_scaling_sweep_prints_a_row_for_each_size(slurm):
    job = slurm.submit("scaling", "--device", "cpu", "--patch-size", 16, *TINY)
    assert slurm.finish(job) == {"COMPLETED"}, slurm.log()
    rows = [line.split()[:2] for line in slurm.log().splitlines() if line.endswith("%")]
    assert rows == [["1", "1"], ["2", "2"]]


def test_the_gpu_job_runs_on_two_nodes_under_the_harness(slurm, store):
    slurm.use("sh", "-c", 'HARNESS_FIRST_GPU=$SLURM_NODEID exec "$0" "$@"', harness())
    job = slurm.submit("train-gpu", store, "run", *TINY, "--steps", 3, "--deterministic")
    assert slurm.finish(job) == {"COMPLETED"}, slurm.log()
    assert "device: cuda" in slurm.log()


def test_the_mpirun_script_pauses_at_an_interrupt(store, tmp_path):
    (tmp_path / "site.sh").write_text(f"VOXTRAIN=({shlex.quote(str(harness()))})\n")
    environment = {**os.environ, "GPUS": "2", "VOXTRAIN_SITE": str(tmp_path / "site.sh")}
    options = [*TINY, "--steps", "100000", "--checkpoint-every", "2", "--patch-size", "8"]
    command = [ROOT / "jobs/mpirun-train", store, tmp_path / "run", *options, "--deterministic"]
    # A shell cannot trap what it inherits as ignored, as it does when tests run in the background.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as script:
        wait_until(lambda: (tmp_path / "run/checkpoint.h5").exists() or script.poll() is not None)
        script.send_signal(signal.SIGINT)
        assert "paused on a signal" in script.communicate(timeout=120)[0]
    assert script.returncode == 75
