"""Clusters that Ray's launcher and autoscaler start. `make cluster-drills` runs these, as root.

Each drill is a script, in a network and a process table of its own: nothing can leave the
machine, and `ray stop` sees only what the drill started.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kpa_ray.runtime.shipping import PortableModel

pytestmark = [pytest.mark.cluster_drill, pytest.mark.timeout(3600)]

ROOT = Path(__file__).parents[2]


def isolated(script, folder, *arguments):
    from huggingface_hub.constants import HF_HUB_CACHE

    missing = [name for name in ("unshare", "ip", "sshd", "ssh", "rsync") if not shutil.which(name)]
    assert not missing, "Install util-linux, iproute2, openssh-server and rsync."
    PortableModel.of("fast").download_bases()
    (folder / "home").mkdir()
    (folder / "home/ray_bootstrap_config.yaml").write_text("{}")  # or a head probes for a cloud
    environment = {
        "HOME": str(folder / "home"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    alone = "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"
    start = "bash", "-c", 'ip link set lo up; "$@"; exit $?', "drill"
    command = sys.executable, "-u", "-m", f"tests.launcher.{script}", folder, *arguments
    return subprocess.run([*alone, *start, *command], env=environment, cwd=ROOT).returncode


def test_a_search_on_a_head_without_gpus_brings_gpu_workers(tmp_path):
    assert isolated("from_zero", tmp_path) == 0


def test_from_ray_up_to_ray_down_on_three_machines(tmp_path):
    wheels = Path(os.environ.get("KPA_RAY_WHEELHOUSE", tmp_path / "wheels"))
    if not wheels.is_dir():
        pip = sys.executable, "-m", "pip", "wheel", "--quiet", "--constraint", "constraints.txt"
        subprocess.run([*pip, "--wheel-dir", wheels, ".", "setuptools"], cwd=ROOT, check=True)
        next(wheels.glob("kpa_ray-*")).unlink()  # the nodes have to build it from the checkout
    assert isolated("up_and_down", tmp_path, wheels) == 0
