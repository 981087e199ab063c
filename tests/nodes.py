"""A second node for the test's Ray, on loopback."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
import ray

from tests import commands

# As Ray's own test clusters add a node. `ray start` would have to leave loopback for it.
_NODE = """
import sys, time
from ray._private.node import Node
from ray._private.parameter import RayParams
settings = RayParams(
    gcs_address=sys.argv[1], node_ip_address="127.0.0.1", num_cpus=int(sys.argv[2]),
    object_store_memory=10**8, dashboard_agent_listen_port=0,
)
node = Node(settings, head=False)
time.sleep(600)
"""
_UNSHARE = "unshare --map-root-user --mount --pid --fork --kill-child --mount-proc".split()  # noqa: SIM905


def alive_nodes():
    return sum(node["Alive"] for node in ray.nodes())


@contextmanager
def second_node(home, hidden=(), cpus=0):
    """To this node, the `hidden` folders are empty. Killing what is yielded kills all of it."""
    if not shutil.which("unshare") or subprocess.run([*_UNSHARE, "true"]).returncode:
        pytest.skip("needs Linux namespaces")
    # The node inherits the token and the loopback setting. This file keeps it from cloud probes.
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    address, before = ray.get_runtime_context().gcs_address, alive_nodes()
    steps = [shlex.join(["mount", "-t", "tmpfs", "none", str(folder)]) for folder in hidden]
    steps.append(shlex.join(["exec", sys.executable, "-c", _NODE, address, str(cpus)]))
    node = subprocess.Popen(
        [*_UNSHARE, "sh", "-c", " && ".join(steps)], env=os.environ | {"HOME": str(home)}
    )
    try:
        commands.eventually(lambda: alive_nodes() > before)
        yield node
    finally:
        node.kill()
        node.wait()
