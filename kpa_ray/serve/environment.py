"""Settings of Serve's own, which it reads only from the environment. serve/*.yaml repeat some."""

_QUICK = {
    # A direct call to a replica takes milliseconds less than one through Ray's task system.
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    # Otherwise those calls, and users' texts with them, would go to any https_proxy.
    "grpc_proxy": "",
    # Chunks and answers may be over gRPC's 4 MB. Our own limits bound them.
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1),
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # With this, and the controller's slower loop, an idle Ray takes half as much of a core.
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "2000",
}

# Ray runs its workers at a low priority, at which every other process delays an answer.
PRIVATE_RAY_ENVIRONMENT = {"RAY_worker_niceness": "0"}

# The controller hands these down to the proxy.
CONTROLLER_ENVIRONMENT = _QUICK | {
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.3",
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "kpa_ray.serve.proxy:middleware",
}

REPLICA_ENVIRONMENT = _QUICK | {
    # Neither deployment blocks its event loop.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_HANDLE_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "2",
    "RAY_SERVE_REPLICA_AUTOSCALING_METRIC_PUSH_INTERVAL_S": "2",
}
