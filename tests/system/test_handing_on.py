"""Models that go to MONAI and ONNX Runtime, and come from nnU-Net; and the tutorial."""

import json
import re
import shlex
import shutil

import h5py
import nibabel
import numpy as np
import pytest
from conftest import FP32, ROOT, peers_python, refused, run, save_scan
from PIL import Image


def least_dice(ours, theirs):
    first, second = nibabel.load(ours), nibabel.load(theirs)
    np.testing.assert_allclose(first.affine, second.affine, atol=1e-4)
    a, b = (np.asarray(image.dataobj) for image in (first, second))
    assert a.shape == b.shape
    assert a.max() == 2
    return min(2 * np.sum((a == v) & (b == v)) / np.sum([a == v, b == v]) for v in (1, 2))


def copy_cases(source, folder, names):
    for part in ("imagesTr", "labelsTr"):
        (folder / part).mkdir(parents=True, exist_ok=True)
        for file in (file for name in names for file in (source / part).glob(f"{name}[._]*")):
            shutil.copy(file, folder / part)
    description = json.loads((source / "dataset.json").read_text())
    description.pop("training", None)
    (folder / "dataset.json").write_text(json.dumps(description))


@pytest.fixture(scope="module")
def hippocampus(real_scans):
    folder = real_scans / "hippocampus"
    return folder, sorted(path.name.split(".")[0] for path in (folder / "labelsTr").iterdir())


@pytest.fixture(scope="module")
def nnunet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nnunet")
    run(peers_python(), ROOT / "tests/system/nnunet_models.py", folder)
    return folder


@pytest.fixture(scope="module", params=["one", "coarse-ensemble"])
def handed_on(request, hippocampus, tmp_path_factory):
    """A model, and its mask of a padded scan that has other axes and another spacing."""
    source, names = hippocampus
    folder = tmp_path_factory.mktemp("handed-on")
    copy_cases(source, folder / "data", names[:10])
    run("voxtrain", "pack", folder / "data", folder / "store")
    options = ["--steps", 150, "--channels", "8,16", "--patch-size", "16x24x32", *FP32]
    for fold in range(1 if request.param == "one" else 2):
        coarse = [] if request.param == "one" else ["--spacing", "1.5x1x2"]
        run(
            "voxtrain",
            "train",
            folder / "store",
            folder / f"runs/{fold}",
            "--fold",
            fold,
            *options,
            *coarse,
        )
    with h5py.File(folder / "runs/0/model.h5", "r+") as model:
        plan = json.loads(model.attrs["plan"]) | {"keep_largest": [1]}
        model.attrs["plan"] = np.bytes_(json.dumps(plan))

    scan = nibabel.load(next((source / "imagesTr").glob(f"{names[20]}*")))
    scan = nibabel.Nifti1Image(np.pad(scan.get_fdata(dtype="f4"), 3), np.diag([0.9, 1.1, 1.2, 1]))
    (folder / "scans").mkdir()
    nibabel.save(scan.as_reoriented([[1, -1], [2, 1], [0, -1]]), folder / "scans/case.nii.gz")
    run("voxtrain", "predict", folder / "runs", folder / "scans", folder / "ours", *FP32)
    return folder


def test_the_onnx_example_gives_our_mask(handed_on, tmp_path):
    run("voxtrain", "export", handed_on / "runs", tmp_path / "bundle", "--bundle")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)
    run("voxtrain", "export", handed_on / "runs", tmp_path / "model.onnx")
    shutil.rmtree(tmp_path / "bundle/models")  # the weights and the plan must be the file's own
    words = [tmp_path / "model.onnx", tmp_path / "bundle", handed_on / "scans/case.nii.gz"]
    run(peers_python(), "-c", code, *words, tmp_path / "masks")
    assert least_dice(handed_on / "ours/case.nii.gz", tmp_path / "masks/case.nii.gz") >= 0.999


def test_monai_runs_the_bundle_and_gives_our_mask(handed_on, tmp_path):
    run("voxtrain", "export", handed_on / "runs", tmp_path / "bundle", "--bundle")
    (tmp_path / "scans").mkdir()
    for name in ("scan_0000", "scan_0001"):  # cases, since the model has one channel
        (tmp_path / f"scans/{name}.nii.gz").symlink_to(handed_on / "scans/case.nii.gz")
    folders = ["--dataset_dir", tmp_path / "scans", "--output_dir", tmp_path]
    command = [
        peers_python(),
        "-m",
        "monai.bundle",
        "run",
        "--config_file",
        "configs/inference.json",
    ]
    run(*command, *folders, cwd=tmp_path / "bundle")
    assert least_dice(handed_on / "ours/case.nii.gz", tmp_path / "scan_0001.nii.gz") >= 0.999


@pytest.mark.parametrize(
    "kind", ["plain", "residual", "2d", "2d-residual", "2d-pictures", "old", "old-residual"]
)
def test_a_converted_model_gives_nnunets_output(nnunet, store, tmp_path, kind):
    convert = [peers_python(), ROOT / "scripts/from_nnunet.py", nnunet / kind, tmp_path / "folds"]
    if kind == "plain":
        assert "--orientation" in refused(*convert)
    run(*convert, *([] if "pictures" in kind else ["--orientation", "RAS"]))
    values, expected = np.load(nnunet / "scan.npy"), np.load(nnunet / kind / "probabilities.npy")
    scan = save_scan(tmp_path / "scan.nii", values)
    if "pictures" in kind:
        Image.fromarray(values[0].astype(np.uint8)).save(scan := tmp_path / "scan.png")
        expected = expected[:, :1]
    run("voxtrain", "predict", tmp_path / "folds", scan, tmp_path / "out", "--probabilities", *FP32)
    ours = nibabel.load(tmp_path / "out/probabilities/scan.nii.gz").get_fdata().T
    np.testing.assert_allclose(np.log(ours), np.log(expected), atol=1e-4, rtol=0)

    tuning = ["--init-from", tmp_path / "folds/fold-0", "--steps", 2]
    said = run("voxtrain", "train", store, tmp_path / "run", *tuning, with_errors=True)
    assert (
        re.search(r"took (\d+) of \1 tensors", said)
        or "all but head.0.weight, head.0.bias\n" in said
    )


def test_only_finished_numbered_folds_are_converted(nnunet, tmp_path):
    theirs = shutil.copytree(nnunet / "plain", tmp_path / "theirs")
    convert = [peers_python(), ROOT / "scripts/from_nnunet.py", theirs, tmp_path / "ours"]
    convert += ["--orientation", "RAS"]
    (theirs / "fold_7").mkdir()
    assert "fold_7/checkpoint_final.pth: is missing" in refused(*convert)
    assert not (tmp_path / "ours").exists()
    (theirs / "fold_7").rename(theirs / "fold_all")
    run(*convert)
    assert not (tmp_path / "ours/fold-all").exists()


def test_the_tutorial(hippocampus, nnunet, tmp_path):
    source, names = hippocampus
    copy_cases(source, tmp_path / "hippocampus", names[:10])
    copy_cases(source, tmp_path / "later", names[10:13])
    (tmp_path / "new-scans").symlink_to(tmp_path / "later/imagesTr")
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "nnUNetTrainer__nnUNetPlans__3d_fullres").symlink_to(nnunet / "plain")

    page, here, said = (ROOT / "docs/tutorial.md").read_text(), tmp_path, ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        words = shlex.split(line.replace("--train-for 1m", "--steps 2 --channels 4,8"))
        if "--add" in words:
            copy_cases(source, tmp_path / "hippocampus", names[10:13])
        if words[0] == "cd":
            here /= words[1]
        else:
            said += run(
                peers_python() if words[0] == "python" else words[0],
                *words[1:],
                cwd=here,
                with_errors=True,
            )

    assert "added 3 cases" in said
    assert said.count("on these 10 cases") == 2
    assert "were or will be trained on" not in said
    counts = {"held-out": 10, "masks/uncertainty": 3, "from-monai": 3, "their-masks": 3}
    assert {name: len(list((tmp_path / name).glob("*.nii.gz"))) for name in counts} == counts
    assert "pooled over 5 folds" in (tmp_path / "more/report.html").read_text()
