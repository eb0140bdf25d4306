"""The sources keep to the layers that the build declares."""

import re

from conftest import ROOT

PUBLIC, PRIVATE = ROOT / "include/voxtrain", ROOT / "src"


def declared_layers():
    """For each layer's folder, those that it may use: itself, those it names, and theirs."""
    files = [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*.cmake")]
    text = "".join(file.read_text() for file in files)
    named = {
        folder: re.sub("LIBRARIES.*", "", rest, flags=re.DOTALL).partition("USES")[2].split()
        for folder, rest in re.findall(r"^ *voxtrain_layer\(([\w/]+)([^)]*)\)", text, re.MULTILINE)
    }
    folders = {folder.replace("/", "_"): folder for folder in named}

    def reach(folder):
        return {folder}.union(*(reach(folders[target]) for target in named[folder]))

    return {folder: reach(folder) for folder in named}


LAYERS = declared_layers()


def layer_of(file):
    inside = file.relative_to(PUBLIC if PUBLIC in file.parents else PRIVATE)
    return next((layer for layer in LAYERS if inside.is_relative_to(layer)), None)


def fault_of(file, name):
    """Why `file` must not include `name`, if it must not."""
    is_public = name.startswith("voxtrain/")
    header = ((PUBLIC.parent if is_public else file.parent) / name).resolve()
    if not is_public and not header.exists() and not any(PRIVATE.rglob(header.name)):
        return None  # the build makes it
    if not header.exists() or not {PUBLIC, PRIVATE} & set(header.parents):
        return "is no header of the layers"
    if is_public:
        is_below = layer_of(header) in LAYERS[layer_of(file)]
        return None if is_below else "is of a layer that it does not use"
    if PUBLIC in file.parents or layer_of(header) != layer_of(file):
        return "is private"
    return None


def test_a_file_includes_only_its_own_layer_and_the_public_headers_below():
    sources = [
        file
        for file in [*PUBLIC.rglob("*"), *PRIVATE.rglob("*")]
        if file.suffix in {".cpp", ".hpp", ".cu", ".cuh"}
    ]
    assert {layer_of(file) for file in sources} == set(LAYERS)
    ours = r'^#include ["<](voxtrain/[^">]+|[^">]+\.(?:hpp|cuh|cpp)(?="))'
    faults = [
        f"{file.relative_to(ROOT)}: {name} {fault}"
        for file in sources
        for name in re.findall(ours, file.read_text(), re.MULTILINE)
        if (fault := fault_of(file, name))
    ]
    assert not faults, "\n".join(faults)


def test_each_layer_has_a_folder_of_tests():
    assert not [layer for layer in LAYERS if not any((ROOT / "tests" / layer).glob("*.cpp"))]
