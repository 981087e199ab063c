"""The whole path against `transformers serve`, with a model far too small to code well.

It may ramble for 1,024 tokens a request, so it is asked about only one answer.
"""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from huggingface_hub import close_session, snapshot_download

from kpa_ray.study.store import read_study
from tests import commands, town

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.mark.drill
def test_a_small_model_is_asked_and_its_replies_are_accounted_for(tmp_path, write):
    snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    close_session()  # later tests allow this process no connection beyond loopback
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    program = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--device", "cpu"]
    with subprocess.Popen(
        [*program, "--host", "127.0.0.1", "--port", str(port)],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
    ) as server:
        try:
            commands.eventually(lambda: is_listening(port) or server.poll() is not None, 400)
            result = commands.kpa_ray(
                *("summarize", write("a.csv", town.survey(30)[0].to_csv(index=False))),
                *("--key-points", write("k.csv", town.CODEBOOK.to_csv(index=False))),
                *("--llm", f"http://127.0.0.1:{port}", "--llm-model", MODEL, "--llm-budget", 1),
                *("--model", "overlap", "--out", tmp_path / "study"),
            )
        finally:
            server.kill()
    assert result.returncode == 0, result.stderr
    assert "will be sent up to 1 answer" in result.stderr
    # This server follows no schema, so the replies may be valid or not.
    study = read_study(tmp_path / "study/study.sqlite")
    assert bool(study.model_decisions) == (f"Model-labelled by {MODEL}" in result.stdout)
    assert bool(study.model_decisions) != (f"Most replies of {MODEL}" in result.stderr)
