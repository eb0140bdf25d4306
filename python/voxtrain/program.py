"""Finding and running the program."""

import codecs
import contextlib
import importlib.metadata
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlparse
from urllib.request import url2pathname

PathLike = str | os.PathLike[str]
Json = dict[str, Any]

USAGE_STATUS = 2
PAUSED_STATUS = 75
SECONDS_TO_END = 3
ERASE_LINE = "\r\033[K"
OPTIONS_WITH_SIDES = {"patch_size", "spacing", "source_spacing"}


class Error(RuntimeError):
    """The program has refused or failed. The message names the cause and the remedy."""


class UsageError(Error):
    """An option or an operand is wrong."""


class Paused(Exception):
    """The work has stopped where it can go on, when the same call is made again."""


def places_beside_source() -> Iterator[Path]:
    """In the checkout, or the unpacked archive, that this package was installed from."""
    sources = [Path(__file__).resolve().parent.parent.parent]
    for package in importlib.metadata.distributions(name="voxtrain"):
        origin = urlparse(json.loads(package.read_text("direct_url.json") or "{}").get("url", ""))
        if origin.scheme == "file":
            sources.append(Path(url2pathname(origin.path)))
    for source in sources:
        if (source / "python/voxtrain").is_dir():
            yield source / "build/bin/voxtrain"
            yield source.parent.parent / "bin/voxtrain"


def find_program() -> Path:
    """VOXTRAIN_PROGRAM, or else the one on PATH, or else the one that this package came with."""
    if chosen := os.environ.get("VOXTRAIN_PROGRAM"):
        if not (found := shutil.which(chosen)):
            raise Error(
                f"VOXTRAIN_PROGRAM is {chosen}, which is not a program; correct or unset it"
            )
        return Path(found).absolute()
    for place in ("voxtrain", *map(str, places_beside_source())):
        if found := shutil.which(place):
            return Path(found).absolute()
    raise Error(
        "the voxtrain program was not found; build or unpack it, "
        "and put its bin folder on PATH or its path in VOXTRAIN_PROGRAM"
    )


def find_mpirun(program: Path) -> str:
    """That of the MPI which the program was built with, if it came with one."""
    for place in (program.parent / "mpirun", program.parents[1] / "deps/bin/mpirun", "mpirun"):
        if found := shutil.which(place):
            return found
    raise Error("ranks= needs mpirun; load the MPI that voxtrain was built with")


def text_of(value: object, separator: str = ",") -> str:
    if isinstance(value, Mapping):
        return separator.join(f"{key}={each}" for key, each in value.items())
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, list | tuple | set):
        return separator.join(map(text_of, sorted(value) if isinstance(value, set) else value))
    return str(value)


def words_of(operands: Sequence[object], options: Mapping[str, object]) -> list[str]:
    words = [f"./{text}" if text.startswith("-") else text for text in map(text_of, operands)]
    for name, value in options.items():
        option = "--" + name.replace("_", "-")
        if value is True:
            words.append(option)
        elif name == "column" and isinstance(value, Mapping):
            words += [f"{option}={key}={title}" for key, title in value.items()]
        elif value is not None and value is not False:
            words.append(f"{option}={text_of(value, 'x' if name in OPTIONS_WITH_SIDES else ',')}")
    return words


class Log:
    """Passes what the program says on to `sys.stderr`, which a notebook shows."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.tail = ""
        self.thread = threading.Thread(target=self.forward, args=(pipe,), daemon=True)
        self.thread.start()

    def forward(self, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        width = 0
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                text = decoder.decode(chunk)
                self.tail = (self.tail + text.replace(ERASE_LINE, "\n"))[-(1 << 16) :]
                # A notebook goes back to the start of a line, but cannot erase it.
                for i, piece in enumerate(text.split(ERASE_LINE)):
                    sys.stderr.write(("\r" + " " * width + "\r" if i else "") + piece)
                    width = len(piece.rpartition("\n")[2])
                sys.stderr.flush()

    def failure(self, status: int) -> Error:
        self.thread.join()
        _, found, cause = ("\n" + self.tail).partition("\nvoxtrain: ")
        # What follows a rule of dashes is mpirun's.
        cause = (
            cause.partition("\n-----")[0]
            if found
            else f"it ended with status {status}\n{self.tail[-2000:]}"
        )
        return (UsageError if status == USAGE_STATUS else Error)(cause.strip())


def start(
    command: str, words: Sequence[str], ranks: int = 1, stdin: int = subprocess.DEVNULL
) -> tuple["subprocess.Popen[bytes]", Log]:
    program = find_program()
    launcher = [find_mpirun(program), "-n", str(ranks)] if ranks != 1 else []
    # In a session of its own, so that Ctrl-C reaches Python alone.
    process = subprocess.Popen(
        [*launcher, program, command, *words],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert process.stderr
    return process, Log(process.stderr)


def end(process: "subprocess.Popen[bytes]") -> None:
    """Ends it, if it still runs. Asked first, mpirun ends its ranks."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(SECONDS_TO_END)
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(BrokenPipeError):
            pipe.close()


def run(command: str, *operands: object, ranks: int = 1, **options: object) -> str:
    """Returns what the command prints. Ctrl-C pauses it, and a second one ends it."""
    is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    process, log = start(
        command, words_of(operands, {"progress": "bar" if is_watched else None} | options), ranks
    )
    assert process.stdout
    try:
        output = process.stdout.read()
        status = process.wait()
    except KeyboardInterrupt:
        process.send_signal(signal.SIGUSR1)  # which mpirun hands on to its ranks
        output = process.stdout.read()
        status = process.wait()
        if status != PAUSED_STATUS:
            raise
    finally:
        end(process)
    if status not in (0, PAUSED_STATUS):
        raise log.failure(status)
    log.thread.join()
    if status == PAUSED_STATUS:
        raise Paused(f"{command} has paused; make the same call again to go on")
    return output.decode(errors="replace")


def run_for_json(command: str, *operands: object, **options: Any) -> Json:
    answer: Json = json.loads(run(command, *operands, json=True, **options))
    return answer
