"""Everything that kpa-ray needs of Ray's private names. Check this file when Ray is upgraded.

Each function imports its own, so that the service's ingress does not load Train, Data or torch.
"""

from collections.abc import Callable
from typing import Any

import ray
from ray._private import ray_constants

# Asking for these resources places a task or an actor on the head, which outlives the other nodes.
ON_HEAD = {"node:__internal_head__": 0.001}
CLUSTERS_VARIABLE = ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR


def local_cpus() -> int:
    """The number of CPUs that a Ray on this machine would find, within a container's limit."""
    from ray._private.utils import get_num_cpus

    return int(get_num_cpus(override_docker_cpu_warning=True))


def allow_other_nodes(allowed: bool) -> bool:
    """Set whether other nodes may join, which Ray reads only at import. Returns the old value."""
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, allowed
    return before


def reread_authentication() -> None:
    ray._raylet.Config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()


def proxy_address() -> tuple[str, int] | None:
    """Where Serve listens, if it runs. It keeps the host and port that it was started with."""
    from ray.serve.context import _get_global_client

    client = _get_global_client(raise_if_no_controller_running=False)
    if client is None or client.http_config.host is None:
        return None
    return client.http_config.host, client.http_config.port


def forget_serve() -> None:
    """Drop the cached Serve client, which the process's next Ray would otherwise try to use."""
    from ray.serve.context import _disconnect

    _disconnect()


def controller_callback(on_start: Callable[[], None]) -> Any:
    """A callback for a Train run that calls `on_start` inside the run's controller."""
    from ray.train.v2._internal.execution.callback import ControllerCallback

    class OnStart(ControllerCallback):
        def after_controller_start(self, train_run_context: Any) -> None:
            on_start()

    return OnStart()


def training_cause(error: Exception) -> BaseException:
    """The first worker's own error, without Ray's wrappers and tracebacks."""
    causes = list(getattr(error, "worker_failures", {}).values())
    cause = causes[0] if causes else getattr(error, "controller_failure", error)
    cause = getattr(cause, "_base_exc", cause)
    return cause.cause if isinstance(cause, ray.exceptions.RayTaskError) else cause


def is_torn_checkpoint(error: Exception) -> bool:
    """Whether a run failed on a half-written checkpoint. Ray says so only in the error's text."""
    from ray.train.v2._internal.exceptions import CheckpointManagerInitializationError

    return CheckpointManagerInitializationError.__name__ in str(error)


def is_startup_timeout(cause: BaseException) -> bool:
    from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

    return isinstance(cause, WorkerGroupStartupTimeoutError)


def restart_watcher(watch: Callable[[bool], None]) -> type:
    """A Ray Data callback class that tells `watch` at each step if an actor is restarting."""
    from ray.data._internal.execution.execution_callback import ExecutionCallback

    class WatchRestarts(ExecutionCallback):
        def on_execution_step(self, executor: Any) -> None:
            watch(any(operator.get_actor_info().restarting for operator in executor._topology))

    return WatchRestarts
