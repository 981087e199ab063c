# A Ray cluster on machines of your own. Each needs SSH, rsync, Python 3.11 and a shared mount.
# Run `ray up cluster/machines.yaml` from the project's folder. docs/cluster.md has every step.
#
# EDIT the values that are marked so: the addresses, the login, and the shared folder.

cluster_name: kpa-ray-machines
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10  # EDIT
  worker_ips: [192.0.2.11, 192.0.2.12]  # EDIT
auth:
  ssh_user: ubuntu  # EDIT
  # The head gets a copy, to reach the workers. Use a key that opens nothing else.
  ssh_private_key: ~/.ssh/kpa-ray  # EDIT

setup_commands:
  - bash ~/kpa-ray/cluster/setup.sh KPA_RAY_STORAGE=/mnt/shared/runs  # EDIT

file_mounts:
  ~/kpa-ray/kpa_ray: kpa_ray
  ~/kpa-ray/cluster: cluster
  ~/kpa-ray/serve: serve
  ~/kpa-ray/pyproject.toml: pyproject.toml
  ~/kpa-ray/constraints.txt: constraints.txt
  ~/kpa-ray/README.md: README.md
  ~/kpa-ray/LICENSE: LICENSE
rsync_exclude: [__pycache__]

head_start_ray_commands:
  - ray stop
  # The newer autoscaler counts the head among the workers here, and leaves one machine unused.
  - >-
    ulimit -n "$(ulimit -Hn)"; RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
