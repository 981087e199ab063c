# The service on CPUs, for a Ray that is running:
#     serve run serve/local.yaml --address auto      or      serve deploy serve/local.yaml
# Without one, use `kpa-ray serve`. docs/serving.md explains the args.

proxy_location: HeadOnly
http_options:
  # Any other host needs KPA_RAY_API_KEY in the head's environment, or `allow_no_key: true`.
  host: 127.0.0.1
  port: 8000

applications:
  - name: kpa-ray
    route_prefix: /
    import_path: kpa_ray.serve:build
    args:
      # A name, or the absolute path of a model folder on the head. Deploy again to switch.
      model: default
      gpus_per_worker: 0
      limits:
        queued_requests: 64
        timeout_seconds: 600

# What `kpa-ray serve` sets too: JSON errors from Serve's proxy, and less time lost in it.
logging_config:
  enable_access_log: false
controller_options:
  runtime_env:
    env_vars:
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: kpa_ray.serve.proxy:middleware
      RAY_SERVE_USE_GRPC_BY_DEFAULT: "1"
      RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "2147483647"
      RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP: "0"
      RAY_SERVE_METRICS_EXPORT_INTERVAL_MS: "2000"
      RAY_SERVE_CONTROL_LOOP_INTERVAL_S: "0.3"
      grpc_proxy: ""
