"""What leaves a run, in the hands of those it is meant for; and what can start one."""

import base64
import csv
import html.parser
import io
import json
import runpy

import h5py
import nibabel
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ROOT, TINY, refused, run, save_scan
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

HOSTILE = "=1+1,\"'><script>alert(1)<b>&amp;"
SIDES, SPACING = (8, 16, 24), (3, 1, 1)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One of each network, on scans of exactly a patch, which packing leaves as they are."""
    folder = tmp_path_factory.mktemp("runs")
    random = np.random.default_rng(0)
    for case in range(10):
        image = random.normal(size=SIDES).astype("f2").astype("f4")
        save_scan(folder / f"{case}.nii", image, SPACING)
        save_scan(folder / f"m{case}.nii", (image > 0).astype("u1"), SPACING)
    (folder / "names.json").write_text(
        json.dumps({"channel_names": {"0": "noNorm"}, "labels": {HOSTILE: 1}})
    )
    for column, cell in (
        ("mask", "m{}.nii".format),
        ("class", lambda case: ("a", HOSTILE)[case % 2]),
    ):
        with (folder / f"{column}.csv").open("w") as file:
            csv.writer(file).writerows(
                [
                    ("case", "image", column),
                    *((f"{HOSTILE}{case}", f"{case}.nii", cell(case)) for case in range(10)),
                ]
            )
        run(
            "voxtrain",
            "pack",
            folder / f"{column}.csv",
            folder / column,
            "--dataset-json",
            folder / "names.json",
        )
    for model, column in (("unet", "mask"), ("resunet", "mask"), ("resnet", "class")):
        options = ["--channels", "4,8,12", "--model", model, "--steps", 10, "--validate-every", 5]
        run(
            "voxtrain",
            "train",
            folder / column,
            folder / model,
            *TINY,
            *options,
            "--stop-after-steps",
            6,
            status=75,
        )
        run("voxtrain", "train", folder / column, folder / model, *TINY, *options)
    return folder


def predicted_probabilities(model, scan, folder):
    run("voxtrain", "predict", model, scan, folder, "--probabilities", "--precision", "fp32")
    if (folder / "predictions.csv").exists():
        return np.float64(list(csv.reader((folder / "predictions.csv").open()))[1][2:])
    return nibabel.load(folder / "probabilities" / f"{scan.stem}.nii.gz").get_fdata().T


def assert_same_outputs(probabilities, logits):
    """A softmax keeps all of the logits but their mean."""
    ours = np.log(probabilities)
    np.testing.assert_allclose(ours - ours.mean(0), logits - logits.mean(0), atol=1e-4, rtol=0)


@pytest.mark.parametrize("model", ["unet", "resunet", "resnet"])
def test_onnx_runtime_reproduces_our_outputs(runs, tmp_path, model):
    run("voxtrain", "export", runs / model, tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    scans = np.float32([[nibabel.load(runs / f"{case}.nii").get_fdata().T] for case in range(3)])
    (logits,) = session.run(["logits"], {"image": scans})
    assert_same_outputs(predicted_probabilities(runs / model, runs / "2.nii", tmp_path), logits[2])

    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["spacing"]) == list(SPACING)
    assert json.loads(metadata["normalisation"]) == [{"name": "noNorm", "normalisation": "none"}]
    assert HOSTILE in [label["name"] for label in json.loads(metadata["labels"])]
    sides = tuple(np.multiply(json.loads(metadata["size_multiple"]), (3, 5, 2)))
    (logits,) = session.run(None, {"image": np.ones((1, 1, *sides), "f4")})
    assert logits.shape == ((1, 2) if model == "resnet" else (1, 2, *sides))


def test_tensorboard_reads_each_step_once(runs):
    events = EventAccumulator(str(runs / "unet/tensorboard")).Reload()
    with h5py.File(runs / "unet/results.h5") as results:
        assert [event.step for event in events.Scalars("train/loss")] == list(range(1, 11))
        np.testing.assert_allclose(
            [event.value for event in events.Scalars("train/loss")], results["train/loss"]
        )
        curve = events.Scalars("validation/mean_dice")
        assert [event.step for event in curve] == [5, 10]
        np.testing.assert_allclose(
            [event.value for event in curve], results["validation/curve/score"], rtol=1e-6
        )


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


def test_the_report_stands_alone_and_names_stay_text(runs):
    for model, words, charts in (
        ("unet", "Worst: " + HOSTILE, 4),
        ("resnet", "Confusion matrix", 4),
    ):
        written = (runs / model / "report.html").read_text()
        run("voxtrain", "report", runs / model)
        assert (runs / model / "report.html").read_text() == written
        page = Page(runs / model / "report.html")
        assert all(part in page.text for part in (HOSTILE, words, "Where the time went", "--seed"))
        assert len(page.all("svg")) == charts
        assert not page.all("script")
        assert all(
            each.get("src", "data:").startswith("data:") and "href" not in each
            for _, each in page.tags
        )
        assert next(csv.DictReader((runs / model / "scores.csv").open()))["case"].startswith(
            "'" + HOSTILE
        )
    sources = [image["src"].split(",")[1] for image in Page(runs / "unet/report.html").all("img")]
    sizes = [Image.open(io.BytesIO(base64.b64decode(source))).size for source in sources]
    # Each of the two held-out cases once, 24 mm by 16 by 24.
    assert sizes == [(192, 128), (192, 192), (128, 192)] * 2


def test_every_dataset_is_described(runs):
    for path in ("unet/results.h5", "resnet/results.h5", "mask/shard-00000.h5", "class/index.h5"):
        with h5py.File(runs / path) as file:
            assert (
                file.visititems(
                    lambda name, item: (
                        name
                        if isinstance(item, h5py.Dataset) and "description" not in item.attrs
                        else None
                    )
                )
                is None
            )


def test_nnunets_weights_give_its_outputs_and_start_a_run(store, tmp_path):
    convert = runpy.run_path(str(ROOT / "scripts/from_nnunet.py"))["convert"]
    with h5py.File(ROOT / "tests/fixtures/peers.h5") as file:
        fixture = file["nnunet"]
        weights = {name: values[:] for name, values in fixture["weights"].items()}
        convert(weights, json.loads(fixture.attrs["init_args"]), "RAS", tmp_path / "nnunet.h5")
        scan = save_scan(tmp_path / "scan.nii", fixture["scan"][:])
        assert_same_outputs(
            predicted_probabilities(tmp_path / "nnunet.h5", scan, tmp_path), fixture["logits"][:]
        )
        reoriented = json.loads(fixture.attrs["init_args"])
        reoriented["plans"]["image_reader_writer"] = "NibabelIOWithReorient"
        convert(weights, reoriented, "LPS", tmp_path / "reoriented.h5")
        assert_same_outputs(
            predicted_probabilities(tmp_path / "reoriented.h5", scan, tmp_path / "again"),
            fixture["logits"][:],
        )
    options = ["--init-from", tmp_path / "nnunet.h5", "--steps", 2]
    log = run("voxtrain", "train", store, tmp_path / "run", *options, with_errors=True)
    assert "took 36 of 36 tensors" in log
    assert "channels 4,6,8" in log


def test_fine_tuning_takes_what_fits_and_says_what(runs, tmp_path):
    run("voxtrain", "synth", tmp_path / "scans", "--cases", 5, "--size", 16, "--channels", 2)
    run("voxtrain", "pack", tmp_path / "scans", tmp_path / "store")
    train = ["mpirun", "-n", 2, "voxtrain", "train", tmp_path / "store"]
    options = ["--init-from", runs / "resunet", "--steps", 1, "--learning-rate", 1e-9]
    log = run(*train, tmp_path / "run", *options, with_errors=True)
    assert "all but stem.conv.weight, head.0.weight, head.0.bias\n" in log
    with h5py.File(tmp_path / "run/model.h5") as new, h5py.File(runs / "resunet/model.h5") as old:
        name = "parameters/encoder.2.3.1.conv.weight"
        np.testing.assert_allclose(new[name], old[name], atol=1e-7)
    assert "no tensor that fits" in refused(
        *train, tmp_path / "other", *options, "--channels", "5,7"
    )
