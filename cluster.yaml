# A Ray cluster on AWS: a CPU head, and GPU workers that come and go with the work.
# Run `ray up cluster.yaml` from this folder. docs/cluster.md has every step.
#
# EDIT the four values that are marked so. cluster/aws-stack.yaml prints the last three.
#   1. the region    2. the image    3. the security group    4. the bucket

cluster_name: kpa-ray
auth_mode: token
max_workers: 8
# For workers. The head runs, and costs, until `ray down`.
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1  # EDIT
  # Terminate nodes. Stopped ones would keep their disks, and their bill.
  cache_stopped_nodes: false
auth:
  ssh_user: ec2-user

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 4}
    node_config:
      <<: &every_node
        ImageId: ami-EDIT
        # Without one, Ray makes a group that opens SSH to the world.
        SecurityGroupIds: [sg-EDIT]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/xvda
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: kpa-ray-head}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      <<: *every_node
      InstanceType: g5.xlarge
      IamInstanceProfile: {Name: kpa-ray-worker}

initialization_commands:
  - sudo dnf install --assumeyes --quiet python3.11
setup_commands:
  # A cluster without workers shows no GPU, so the commands are told to ask for one.
  # This image's /tmp is in memory, and too small for pip and Ray.
  - >-
    bash ~/kpa-ray/cluster/setup.sh
    KPA_RAY_STORAGE=s3://BUCKET-EDIT/runs
    KPA_RAY_GPUS_PER_WORKER=1
    TMPDIR=/var/tmp
head_setup_commands:
  - pip install --quiet --constraint ~/kpa-ray/constraints.txt boto3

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
  - >-
    ulimit -n "$(ulimit -Hn)"; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
