"""The Python package."""

import os
import re
import shutil
import signal
import sys
import threading

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
from conftest import ROOT, losses_of, peers_python, run, save_scan, wait_until
from PIL import Image

sys.path.insert(0, str(ROOT / "python"))
import voxtrain

TINY = {"channels": (4, 8), "batch_size": 2, "precision": "fp32", "threads": 1}


@pytest.fixture(scope="module")
def trained(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("python") / "run"
    assert voxtrain.train(store, folder, steps=100, ranks=2, **TINY)["steps"] == 100
    return folder


def pip_install(environment, source):
    offline = [
        "--no-index",
        "--no-build-isolation",
        "--no-deps",
        "--no-cache-dir",
        "--force-reinstall",
    ]
    run(environment / "bin/python", "-m", "pip", "install", *offline, source)


@pytest.fixture
def environment(tmp_path):
    run(peers_python(), "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv"


def test_the_page_runs_in_a_fresh_environment_outside_the_checkout(environment, tmp_path):
    pip_install(environment, ROOT)
    page = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    said = run(
        environment / "bin/python",
        "-c",
        page + "print(voxtrain.__file__)",
        cwd=tmp_path,
        env=os.environ | {"PATH": "/usr/bin:/bin"},
    ).split()
    assert float(said[1]) > 0.5
    assert said[2].startswith(str(environment))
    found, drawn = (
        nibabel.load(tmp_path / name).get_fdata() > 0
        for name in ("mask.nii.gz", "phantoms/labelsTr/phantom_000000.nii.gz")
    )
    assert (found & drawn).sum() > 0.5 * (found | drawn).sum()


def test_it_installs_from_a_git_url_and_does_not_import_pytorch(environment, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    run(
        "cp",
        "-r",
        *(ROOT / name for name in ("pyproject.toml", "README.md", "LICENSE", "python")),
        source,
    )
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    pip_install(environment, f"git+{source.as_uri()}")
    script = (
        "import sys, voxtrain; voxtrain.synth('scans', cases=2, size=8); "
        "print('torch' in sys.modules)"
    )
    assert run(environment / "bin/python", "-c", script, cwd=tmp_path) == "False\n"
    assert (tmp_path / "scans/dataset.json").exists()


def test_failures_are_exceptions_with_the_programs_message(store, tmp_path):
    with pytest.raises(voxtrain.UsageError, match="--steps"):
        voxtrain.train(store, tmp_path / "run", stepz=1)
    with pytest.raises(voxtrain.Error, match=r"^[^\n]*nowhere[^\n]*$"):
        voxtrain.train(tmp_path / "nowhere", tmp_path / "run", ranks=2)
    with pytest.raises(voxtrain.Error, match="nowhere"):
        voxtrain.Model(tmp_path / "nowhere")


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_interrupt_pauses_and_the_same_call_goes_on(store, tmp_path, ranks, request):
    # A shell has its background jobs ignore the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt():
        wait_until((tmp_path / "run/checkpoint.h5").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    options = TINY | {"steps": 10**6, "checkpoint_every": "1s", "ranks": ranks}
    threading.Thread(target=interrupt).start()
    with pytest.raises(voxtrain.Paused):
        voxtrain.train(store, tmp_path / "run", **options)
    steps = len(losses_of(tmp_path / "run"))
    with pytest.raises(voxtrain.Paused):
        voxtrain.train(store, tmp_path / "run", stop_after_steps=2, **options)
    assert len(losses_of(tmp_path / "run")) == steps + 2


def test_a_model_answers_each_kind_of_scan_in_kind_as_predict_does(trained, phantoms, tmp_path):
    upright = nibabel.as_closest_canonical(
        nibabel.load(phantoms / "imagesTr/phantom_000001_0000.nii.gz")
    ).slicer[1:, :, 2:]
    turn = np.array([[1, -1], [2, 1], [0, -1]])
    scan = upright.as_reoriented(turn)
    scan.to_filename(tmp_path / "scan.nii")
    voxtrain.predict(trained, tmp_path / "scan.nii", tmp_path / "masks")
    reference = nibabel.load(tmp_path / "masks/scan.nii.gz")
    expected = np.asanyarray(reference.dataobj)
    assert expected.any()
    with voxtrain.Model(trained) as model:
        with pytest.raises(voxtrain.Error, match="nowhere"):
            model.predict(tmp_path / "nowhere.nii")
        for given in (tmp_path / "scan.nii", scan, [scan]):
            mask = model.predict(given)
            np.testing.assert_array_equal(mask.dataobj, expected)
            np.testing.assert_allclose(mask.affine, scan.affine, atol=1e-4)
        image = SimpleITK.ReadImage(tmp_path / "scan.nii")
        mask = model.predict(image)
        assert mask.GetDirection() == pytest.approx(image.GetDirection())
        np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(mask).T, expected)

        expected = np.asanyarray(nibabel.as_closest_canonical(reference).dataobj)
        values, spacing = upright.get_fdata(), upright.header.get_zooms()
        np.testing.assert_array_equal(model.predict(values, spacing, "xyz"), expected)
        np.testing.assert_array_equal(model.predict(values.T, spacing[::-1]), expected.T)
    with pytest.raises(voxtrain.Error, match="closed"):
        model.predict(scan)


def test_a_model_of_pictures_gives_a_mask_with_the_pictures_rows_and_columns(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/pictures.tar.xz", tmp_path, filter="data")
    expected = np.asarray(Image.open(tmp_path / "out/0.png")) > 0
    with voxtrain.Model(tmp_path / "run", precision="fp32") as model:
        picture = np.asarray(Image.open(tmp_path / "0.png"))
        mask = model.predict(picture, axes="yxc"[: picture.ndim])
    np.testing.assert_array_equal(mask > 0, expected)


def test_a_classifier_gives_its_answers_and_its_store_their_classes(tmp_path):
    random = np.random.default_rng(0)
    scans = [
        save_scan(tmp_path / f"c{i}.nii", random.normal(size=(8, 8, 8)).astype("f4"))
        for i in range(10)
    ]
    rows = [f"{scan},{['ill', 'well'][i % 2]}\n" for i, scan in enumerate(scans)]
    (tmp_path / "cases.csv").write_text("Scan file,class\n" + "".join(rows))
    voxtrain.pack(tmp_path / "cases.csv", tmp_path / "store", column={"image": "Scan file"})
    voxtrain.train(tmp_path / "store", tmp_path / "run", steps=2, **TINY)
    with voxtrain.Model(tmp_path / "run") as model:
        answers = model.predict(scans[0])
    assert answers.pop("class") == max(answers, key=answers.get).rpartition("_")[2]
    assert sum(answers.values()) == pytest.approx(1, abs=1e-3)
    assert [case["class"] for case in voxtrain.Store(tmp_path / "store").dataset(part="all")] == [
        0,
        1,
    ] * 5


def test_a_stores_datasets_are_its_folds(store, trained):
    train, val = (list(voxtrain.Store(store).dataset(0, part)) for part in ("train", "val"))
    with h5py.File(trained / "results.h5") as results:
        assert [case["case"] for case in val] == list(results["validation/case"].asstr())
    assert len({case["case"] for case in train + val}) == 10
    assert train[0]["image"].shape == (1, *train[0]["mask"].shape)
    assert train[0]["mask"].any()
