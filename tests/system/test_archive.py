"""From a hospital's export to contours, by the commands on the page that says how."""

import csv
import re
import shlex
import shutil

import pydicom
from conftest import ROOT, TINY, legible, run
from contour_files import box, write_rtstruct, write_scan
from dicom_files import write_series


def test_the_page_goes_from_an_export_to_an_rtstruct(real_scans, tmp_path):
    shutil.copytree(real_scans / "rtstruct", tmp_path / "export")
    for file in (tmp_path / "export").rglob("*.dcm"):
        image = pydicom.dcmread(file)
        image.update({"PatientName": "Secret^Name", "PatientID": "secret" + image.PatientID})
        image.save_as(file)
    page = (ROOT / "docs/hospital.md").read_text()
    (tmp_path / "dataset.json").write_text(re.findall(r"```json\n(.*?)```", page, re.DOTALL)[0])
    log = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        words = shlex.split(line.replace("--train-for 5m", "--steps 60"))
        log += run(*words, cwd=tmp_path, with_errors=True)
    assert "tumour" in log.rpartition("predicted 1 case")[2]

    (file,) = (tmp_path / "contours").glob("*.dcm")
    ours = pydicom.dcmread(file)
    assert (ours.PatientName, ours.StructureSetROISequence[0].ROIName) == ("Secret^Name", "tumour")
    assert len(ours.ROIContourSequence[0].ContourSequence) > 0
    kept = [tmp_path / "cases.csv", *tmp_path.glob("store/*.*"), *tmp_path.glob("run/*.*")]
    for content in [log.encode(), *map(legible, kept)]:
        assert b"ecret" not in content


def test_an_export_in_one_heap_becomes_a_manifest_that_packs(tmp_path):
    for seed in range(4):
        write_scan(tmp_path / "heap", seed)
        write_rtstruct(tmp_path / f"heap/rs{seed}", f"1.8.{seed}", a=[box((1, 4), (1, 4), 3)])
    for file in (tmp_path / "heap").iterdir():
        tags = pydicom.dcmread(file)
        seed = int(tags.get("SeriesInstanceUID", file.name)[-1])
        tags.update({"PatientID": f"secret-{seed // 2}", "FrameOfReferenceUID": f"1.8.{seed}"})
        tags.SeriesDescription = "=1+1"
        tags.save_as(file)
    (tmp_path / "heap/rs9").write_bytes((tmp_path / "heap/rs0").read_bytes()[:-30])
    inspect = ["voxtrain", "inspect", tmp_path / "heap", "--output", tmp_path / "a.csv"]
    assert "rs9: is a DICOM file that is truncated" in run(*inspect, with_errors=True)
    (tmp_path / "heap/rs9").unlink()
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    groups = {row["mask"][-1]: row["group"] for row in rows}
    assert groups["0"] == groups["1"] != groups["2"] == groups["3"]
    for row in rows:
        assert pydicom.dcmread(tmp_path / row["image"]).SeriesInstanceUID[-1] == row["mask"][-1]
        assert row["description"] == "'=1+1"
    assert "4 cases" in run("voxtrain", "pack", tmp_path / "a.csv", tmp_path / "store")


def test_folders_that_are_all_called_image_give_different_names(store, tmp_path):
    run("voxtrain", "train", store, tmp_path / "run", *TINY, "--steps", 1)
    for patient in "12":
        write_series(tmp_path / patient / "image", series=f"1.{patient}")
        run("voxtrain", "predict", tmp_path / "run", tmp_path / patient / "image", tmp_path / "out")
    assert len(list((tmp_path / "out").glob("image-*.nii.gz"))) == 2
