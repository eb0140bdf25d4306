"""The report as a browser lays it out."""

import html
import json
import re
import shutil

import nibabel
import numpy as np
import pytest
from conftest import FP32, need, run

PROBE = """<iframe src="report.html" width="WIDTH" height="900" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
const inside = (a, b) =>
  a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
document.body.textContent = JSON.stringify({
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  images: all('img').map(image => image.naturalWidth),
  sides: all('.plane').map(plane => [...plane.querySelectorAll('b')]
    .filter(b => inside(b.getBoundingClientRect(), plane.getBoundingClientRect()))
    .map(b => b.textContent).join('')),
  rows: all('.cases tr').slice(1).map(row => [...row.cells].map(cell => cell.textContent)),
  text: page.body.innerText})"></iframe>"""


def as_shown(folder, width):
    browser = shutil.which("chromium")
    need("chromium", browser)
    (folder / "probe.html").write_text(PROBE.replace("WIDTH", str(width)))
    offline = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
    ]
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--allow-file-access-from-files",
        *offline,
    ]
    page = run(
        browser, *options, f"--user-data-dir={folder}/profile", "--dump-dom", folder / "probe.html"
    )
    return json.loads(html.unescape(re.search("<body>(.*)</body>", page, re.DOTALL)[1]))


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """Two channels, and one case whose mask is upside down and shifted."""
    folder = tmp_path_factory.mktemp("review")
    run("voxtrain", "synth", folder / "scans", "--cases", 15, "--size", 16, "--channels", 2)
    path = folder / "scans/labelsTr/phantom_000003.nii.gz"
    mask = nibabel.load(path)
    values = np.roll(np.asarray(mask.dataobj), 7, (0, 1))
    nibabel.save(nibabel.Nifti1Image(values, mask.affine), path)
    run("voxtrain", "pack", folder / "scans", folder / "store")
    options = ["--fold", "each", "--steps", 150, "--channels", "8,16", *FP32, "--threads", 1]
    run("voxtrain", "train", folder / "store", folder / "runs", *options)
    return folder / "runs"


@pytest.mark.parametrize("width", [400, 1200])
def test_the_report_of_five_folds(reviewed, width):
    page = as_shown(reviewed, width)
    assert page["overflow"] == 0
    assert page["images"] == [192] * 3 * 2 * 15
    assert page["sides"] == ["ALPR", "SLIR", "SPIA"] * 2 * 15

    dice = [float(row[1]) for row in page["rows"]]
    assert (len(dice), dice) == (15, sorted(dice))
    assert (page["rows"][0][0], page["rows"][0][-1][:15]) == ("phantom_000003", "check its label")
    assert "Likely wrong labels, 1 case: phantom_000003" in page["text"]
    assert "Worst: phantom_000003" in page["text"]
    assert "hdf5" not in page["text"]
