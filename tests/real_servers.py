"""Real vLLM and llama.cpp with SmolLM2-135M-Instruct, each started once for the whole suite.

A test module asks for them with `pytest_plugins = ["real_servers"]`. Each fixture gives a spec for
`open_model`, and skips where its command is not on PATH (see .ci/install-servers).
"""

import asyncio
import os
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from secondtry.models import open_model
from secondtry.models.weights import weights_identity

# The servers' threads would otherwise spin while they wait, and crawl beside any other work.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_LENGTH = 1024


def _require(command):
    if shutil.which(command) is None:
        pytest.skip(f"{command} is not on PATH: .ci/install-servers installs it")


@pytest.fixture(scope="session")
def own_vllm():
    """A started `vllm:` model, and a function that awaits a coroutine on the model's event loop."""
    _require("vllm")
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    model = open_model(f"vllm:{MODEL}", context_length=CONTEXT_LENGTH, start_timeout=900)
    try:
        run(model.start())
        yield model, run
    finally:
        run(model.stop())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture(scope="session")
def vllm_spec(own_vllm):
    """The same server, reached as any other."""
    model, _ = own_vllm
    endpoint = model._processes[0].endpoint
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_VLLM_KEY", endpoint.key)
        yield f"{model.name}@{endpoint.url}#key_env=TEST_VLLM_KEY"


@pytest.fixture(scope="session")
def llama_spec(tmp_path_factory):
    _require("llama-server")
    pytest.importorskip("gguf")
    from huggingface_hub import snapshot_download

    from gguf_writer import write_gguf

    folder = tmp_path_factory.mktemp("llama")
    weights, log = folder / "smol.gguf", folder / "server.log"
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    revision = weights_identity(MODEL)["revision"]
    write_gguf(Path(snapshot_download(MODEL, revision=revision, allow_patterns=files)), weights)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["llama-server", "--model", weights, "--host", "127.0.0.1", "--port", str(port), "--offline"]
    # Its threads wait for each other at every step, so beside other tests one is the fastest.
    command += ["--ctx-size", str(2 * CONTEXT_LENGTH), "--poll", "0", "--parallel", "2", "--threads", "1"]
    spec = f"smol@http://127.0.0.1:{port}/v1"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 600
            while "engine" not in open_model(spec).known_identity():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text(encoding="utf-8")
                time.sleep(0.2)
            yield spec
        finally:
            server.kill()
            weights.unlink()
