"""Networks that are given as files, and what holds their weights still or weighs their loss."""

import json
import os
import re

import h5py
import numpy as np
import pytest
from conftest import (
    FP32,
    ROOT,
    TINY,
    harness,
    losses_of,
    peers_python,
    ranks,
    read_json,
    refused,
    run,
    save_scan,
)

QUICK = ["--batch-size", 2, "--threads", 1, "--device", "cpu", *FP32]
PAGE = re.search(r"```json\n(.*?)```", (ROOT / "docs/networks.md").read_text(), re.S)[1]
CONV = {"op": "conv", "channels": 4, "kernel": 3}
HEAD = {"op": "conv", "channels": "outputs"}


def written(folder, nodes, **keys):
    (folder / "net.json").write_text(json.dumps({"nodes": nodes, **keys}))
    return folder / "net.json"


def weights_of(path):
    found = {}
    with h5py.File(path) as file:
        file["parameters"].visititems(lambda name, values: found.update({name: values[...]}))
    return found


@pytest.fixture(scope="module")
def flat_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    random = np.random.default_rng(0)
    rows = [
        f"{save_scan(folder / f'c{i}.nii', random.normal(size=(1, 32, 40)).astype('f4'))},{i % 3}\n"
        for i in range(15)
    ]
    (folder / "cases.csv").write_text("image,class\n" + "".join(rows))
    run("voxtrain", "pack", folder / "cases.csv", folder / "store")
    return folder / "store"


@pytest.mark.parametrize("names", ["SegResNet DynUNet BasicUNet Medley", "UNet MedNeXt resnet18"])
def test_modules_match_pytorch_on_both_devices_on_any_ranks_and_when_handed_back(
    store, flat_store, tmp_path, names
):
    harness()
    script = ROOT / "tests/system/own_networks.py"
    found = run(
        peers_python(),
        script,
        tmp_path,
        *names.split(),
        "--masks",
        store,
        "--classes",
        flat_store,
        "--devices",
        "cpu,cuda",
        env=os.environ | {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"},
    )
    errors = json.loads(found)
    assert list(errors) == names.split()
    assert not {
        (name, what): error
        for name in errors
        for what, error in errors[name].items()
        if not error < 1e-4
    }


def test_the_pages_network_learns_resumes_predicts_and_is_exported(store, phantoms, tmp_path):
    net = tmp_path / "my net.json"
    net.write_text("// As an editor on Windows saves it.\n" + PAGE, "utf-8-sig", newline="\r\n")
    words = ["--model", net, "--steps", 120, *QUICK]
    run("voxtrain", "train", store, tmp_path / "whole", *words)
    run(
        "voxtrain", "train", store, tmp_path / "paused", *words, "--stop-after-steps", 50, status=75
    )
    net.unlink()
    run(*ranks(1), "train", store, tmp_path / "paused", *QUICK)
    assert losses_of(tmp_path / "paused").tolist() == losses_of(tmp_path / "whole").tolist()

    dice = read_json("inspect", tmp_path / "whole")["mean_dice"]
    run(
        "voxtrain",
        "predict",
        tmp_path / "whole",
        phantoms / "imagesTr",
        tmp_path / "masks",
        "--held-out",
        *FP32,
    )
    scores = read_json("evaluate", tmp_path / "masks", phantoms / "labelsTr", "--skip-missing")
    assert scores["mean_dice"] == pytest.approx(dice, abs=1e-3)
    assert dice > 0.5

    run("voxtrain", "export", tmp_path / "whole", "--network", net)
    run("voxtrain", "train", store, tmp_path / "again", "--model", net, "--steps", 1, *QUICK)
    assert losses_of(tmp_path / "again")[0] < losses_of(tmp_path / "whole")[0] - 0.5


def test_a_preset_that_is_written_as_nodes_takes_the_same_step(store, tmp_path):
    run("voxtrain", "train", store, tmp_path / "parent", "--steps", 3, *TINY)
    run("voxtrain", "export", tmp_path / "parent", "--network", tmp_path / "net.json")
    same = ["--steps", 3, "--patch-size", 16, "--learning-rate", 0.01, *QUICK]
    run("voxtrain", "train", store, tmp_path / "preset", "--init-from", tmp_path / "parent", *same)
    run("voxtrain", "train", store, tmp_path / "nodes", "--model", tmp_path / "net.json", *same)
    np.testing.assert_allclose(
        losses_of(tmp_path / "nodes"), losses_of(tmp_path / "preset"), atol=1e-5
    )


def test_a_flat_network_takes_each_fold_of_volumes_on_two_ranks(store, tmp_path):
    net = written(tmp_path, [CONV, {"op": "batch_norm"}, {"op": "relu"}, HEAD], dimensions=2)
    said = run(
        *ranks(2),
        "train",
        store,
        tmp_path / "folds",
        "--fold",
        "each",
        "--model",
        net,
        "--steps",
        2,
        *QUICK,
        with_errors=True,
    )
    assert "each sample is normalised alone" in said
    assert (
        read_json("inspect", tmp_path / "folds/fold-4/model.h5")["plan"]["network"]["patch"][0] == 1
    )


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([CONV | {"op": "cnv"}, HEAD], 'node 1: unknown op "cnv"; did you mean "conv"?'),
        ([CONV | {"kernal": 3}, HEAD], 'did you mean "kernel"?'),
        ([CONV | {"stride": 0, "name": "a"}, HEAD], 'node "a": "stride" is 0'),
        ([CONV, HEAD | {"inputs": "later"}], 'no node before it is named "later"'),
        ([CONV, CONV | {"groups": 3, "name": "a"}, HEAD], 'node "a"'),
        (
            [
                CONV,
                CONV | {"channels": 3},
                {"op": "add", "inputs": ["node1", "node2"], "name": "b"},
                HEAD,
            ],
            'node "b"',
        ),
        ([CONV, {"op": "max_pool"}, HEAD], 'node 2: it has no "kernel"'),
        ([CONV | {"stride": 2}, HEAD], "upsample as often as it strides"),
        ([CONV, HEAD | {"channels": 9}], "it gives 9 channels"),
        ([{"op": "relu"}] * 2001, "the limit is 2000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_network_is_refused_with_its_node_and_the_cause(store, tmp_path, nodes, cause):
    said = refused(
        "voxtrain",
        "train",
        store,
        tmp_path / "run",
        "--model",
        written(tmp_path, nodes),
        "--steps",
        1,
    )
    assert "net.json" in said
    assert cause in said


def test_frozen_parameters_stay_as_they_were_over_ranks_and_a_pause(store, tmp_path):
    run("voxtrain", "train", store, tmp_path / "parent", "--steps", 2, *TINY)
    words = ["train", store, tmp_path / "tuned", *QUICK]
    first = ["--init-from", tmp_path / "parent", "--steps", 4, "--freeze"]
    assert "matches no parameter" in refused("voxtrain", *words, *first, "encodr.*", status=2)
    run(*ranks(2), *words, *first, "encoder.*", "--stop-after-steps", 2, status=75)
    run("voxtrain", *words)
    before, after = (weights_of(tmp_path / name / "model.h5") for name in ("parent", "tuned"))
    still = {name for name in before if np.array_equal(before[name], after[name])}
    assert still == {name for name in before if name.startswith("encoder.")} != set()


def test_a_label_that_weighs_more_is_predicted_more(store, tmp_path):
    name = read_json("inspect", store)["plan"]["labels"][1]["name"]
    biases = []
    for weight in (1, 20):
        run(
            "voxtrain",
            "train",
            store,
            tmp_path / f"{weight}",
            "--steps",
            10,
            *TINY,
            "--label-weights",
            f"{name}={weight}",
        )
        biases.append(weights_of(tmp_path / f"{weight}/model.h5")["head.0.bias"])
    run("voxtrain", "train", store, tmp_path / "plain", "--steps", 10, *TINY)
    np.testing.assert_allclose(losses_of(tmp_path / "1"), losses_of(tmp_path / "plain"), atol=1e-4)
    assert biases[1][1] > biases[0][1]
    assert name in refused(
        "voxtrain", "train", store, tmp_path / "no", "--label-weights", "nothing=2", status=2
    )


def test_later_folds_need_the_weights_that_the_first_began_with(store, tmp_path):
    run("voxtrain", "train", store, tmp_path / "parent", "--steps", 1, *TINY)
    run("voxtrain", "export", tmp_path / "parent", "--network", tmp_path / "net.json")
    words = ["voxtrain", "train", store, tmp_path / "folds", "--fold", "each", "--steps", 2, *QUICK]
    run(*words, "--model", tmp_path / "net.json", "--stop-after-steps", 1, status=75)
    assert "--model: brings no weights" in refused(*words)
    run(*words, "--model", tmp_path / "net.json")


def test_a_classifier_that_goes_out_and_comes_in_has_its_priors_added_once(flat_store, tmp_path):
    rows = (flat_store.parent / "cases.csv").read_text().replace(",2\n", ",0\n")
    (tmp_path / "cases.csv").write_text(rows)
    run("voxtrain", "pack", tmp_path / "cases.csv", tmp_path / "store")
    words = ["voxtrain", "train", tmp_path / "store", "--steps", 1, "--learning-rate", 1e-9, *QUICK]
    run(*words, tmp_path / "first", "--channels", "4,8")
    run("voxtrain", "export", tmp_path / "first", "--network", tmp_path / "net.json")
    run(*words, tmp_path / "second", "--model", tmp_path / "net.json")
    first, second = (
        weights_of(tmp_path / name / "model.h5")["head.0.bias"] for name in ("first", "second")
    )
    assert np.ptp(first) > 0.5
    np.testing.assert_allclose(second, first, atol=1e-5)


def test_modules_that_a_careless_translation_would_change(store, tmp_path):
    run(peers_python(), ROOT / "tests/system/awkward_modules.py", store, tmp_path)
