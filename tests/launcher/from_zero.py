"""Ray's fake autoscaler, with the node types and the settings of cluster.yaml, and logical GPUs."""

import os
import sys
from pathlib import Path

import psutil
import yaml

from tests import commands


def main(folder):
    config = yaml.safe_load(Path("cluster.yaml").read_text())
    settings = dict(word.split("=") for word in config["setup_commands"][0].split()[2:])
    del settings["TMPDIR"]
    os.environ.update(settings, KPA_RAY_STORAGE=str(folder / "runs"), RAY_ADDRESS="auto")
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

    import ray
    from ray.cluster_utils import AutoscalingCluster

    from kpa_ray.batch import batch
    from kpa_ray.bundled import SAMPLE
    from kpa_ray.learning.events import Started
    from kpa_ray.tune import tune

    def gpu_nodes():
        return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]

    head, gpu = config["available_node_types"].values()
    small = {"object_store_memory": 200_000_000}
    workers = gpu | {"resources": gpu["resources"] | small, "node_config": {}, "max_workers": 2}
    fake = AutoscalingCluster(
        head["resources"] | small, {"gpu": workers}, autoscaler_v2=True, idle_timeout_minutes=0.3
    )
    fake.start()
    try:
        ray.init()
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
