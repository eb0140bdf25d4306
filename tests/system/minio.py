"""A real MinIO server on loopback."""

import contextlib
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

KEY, SECRET = "voxtrain-test-key", "voxtrain-test-secret"
TOOLS = Path(__file__).resolve().parents[2] / "build/tools/bin"


def environment_for(endpoint: str) -> dict[str, str]:
    """With no other credentials, endpoint or proxy than the test's own."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "GS_")) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ENDPOINT_URL": endpoint,
        "GS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


@contextlib.contextmanager
def serving(folder: Path, program: Path = TOOLS / "minio") -> Iterator[int]:
    """Yields the port. It has one bucket, `scans`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "data/scans").mkdir(parents=True)
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(folder)}
    settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    address = ["--address", f"127.0.0.1:{port}", "--certs-dir", str(folder / "certs")]
    command = [str(program), "server", *address, "--quiet", str(folder / "data")]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with contextlib.suppress(OSError):
                    direct.open(f"http://127.0.0.1:{port}/minio/health/cluster").close()
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.kill()
