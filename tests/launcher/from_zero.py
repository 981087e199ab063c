"""Ray's fake autoscaler, with the node types and the settings of cluster.yaml, and logical GPUs."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import psutil
import yaml

from tests import commands
from tests.launcher.machines import make_bridge, shell

SMALL_STORE = {"object_store_memory": 200_000_000}
STEPS = (
    "initialization",
    "setup",
    "head_setup",
    "worker_setup",
    "head_start_ray",
    "worker_start_ray",
)


def add_the_fake_providers_defaults(folder):
    """Ray's wheel lacks this file. Only the drill's own processes see the mount."""
    installed = Path(find_spec("ray").origin).with_name("autoscaler") / "_private/fake_multi_node"
    flags = "use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"
    defaults = {
        "cluster_name": "fake",
        "max_workers": 2,
        "idle_timeout_minutes": 0.3,
        "provider": {"type": "fake_multinode", **dict.fromkeys(flags, True)},
        "head_node_type": "ray.head.default",
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{step}_commands": [] for step in STEPS},
    }
    copy = shutil.copytree(installed, folder / "provider")
    (copy / "example.yaml").write_text(yaml.safe_dump(defaults))
    shell(f"mount --bind {copy} {installed}")


def main(folder):
    config = yaml.safe_load(Path("cluster.yaml").read_text())
    settings = dict(word.split("=") for word in config["setup_commands"][0].split()[2:])
    del settings["TMPDIR"]
    os.environ.update(settings, KPA_RAY_STORAGE=str(folder / "runs"), RAY_ADDRESS="auto")
    # The head needs an address other than loopback, where no node could be added to it.
    make_bridge()
    shell("ip route add default dev bridge0")

    import ray
    from ray.cluster_utils import AutoscalingCluster

    from kpa_ray.batch import batch
    from kpa_ray.bundled import SAMPLE
    from kpa_ray.learning.events import Started
    from kpa_ray.tune import tune

    def gpu_nodes():
        return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]

    add_the_fake_providers_defaults(folder)
    head, gpu = config["available_node_types"].values()
    workers = gpu | {
        "node_config": {},
        "max_workers": 2,
        "resources": gpu["resources"] | SMALL_STORE,
    }
    fake = AutoscalingCluster(head["resources"] | SMALL_STORE, {"gpu": workers}, autoscaler_v2=True)
    fake.start()
    try:
        ray.init("auto")
        assert not gpu_nodes()
        homes = []

        def note_the_node(trial, event):
            if isinstance(event, Started):
                raylet = " ".join(psutil.Process(event.pid).parent().cmdline())
                homes.extend(node["NodeID"] for node in gpu_nodes() if node["NodeID"] in raylet)

        tuned = tune("smoke", out=folder / "search", trials=2, on_event=note_the_node)
        assert [trial.state for trial in tuned.trials] == ["finished"] * 2
        assert len(homes) == 2, "Not every trial ran on a GPU node."
        print(f"Two trials ran on {len(set(homes))} GPU nodes that the search brought.")
        commands.eventually(lambda: not gpu_nodes(), 300)
        print("The idle nodes are gone.")

        tables = SAMPLE / "arguments_train.csv", SAMPLE / "key_points_train.csv"
        assert batch(*tables, tuned.best.folder, out=folder / "scores").arguments_scored
        assert gpu_nodes()
        print("A batch job brought one back.")
    finally:
        ray.shutdown()
        fake.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
