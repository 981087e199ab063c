"""Machines made of namespaces: each has its own network, processes, home and /tmp, and an sshd."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests import commands

NETWORK = "10.77.0"
_UNSHARE = "unshare", "--net", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc"


def shell(line):
    subprocess.run(shlex.split(line), check=True)


def make_bridge():
    """It leads nowhere: the drill's own network has no other interface."""
    shell("ip link add bridge0 type bridge")
    shell(f"ip address add {NETWORK}.1/24 dev bridge0")
    shell("ip link set bridge0 up")


class Machine:
    def __init__(self, number, folder, key, mounts):
        """`mounts` are folders that appear under /mnt. The checkout does not appear at all."""
        self.address, self.folder = f"{NETWORK}.{number}", folder / f"machine-{number}"
        self.home = self.folder / "home"
        self._mounts = mounts | {"home": self.home, "own": self.folder}
        for made in (self.home / ".ssh", self.folder / "tmp"):
            made.mkdir(parents=True)
        shutil.copy(f"{key}.pub", self.home / ".ssh/authorized_keys")
        shell(f"ssh-keygen -q -t ed25519 -N '' -f {self.folder}/host-key")
        users = Path("/etc/passwd").read_text().splitlines()
        others = [line for line in users if not line.startswith("root:")]
        (self.folder / "passwd").write_text("\n".join(["root:x:0:0::/mnt/home:/bin/bash", *others]))
        (self.home / ".bashrc").write_text(
            f"export PATH={sys.base_prefix}/bin:/usr/bin:/bin PIP_CONFIG_FILE=/dev/null\n"
            "export PIP_NO_INDEX=1 PIP_FIND_LINKS=/mnt/wheels PIP_COMPILE=0\n"
            "export HF_HUB_CACHE=/mnt/models HF_HUB_OFFLINE=1 AWS_EC2_METADATA_DISABLED=true\n"
        )

    def boot(self):
        sshd = (
            f"{shutil.which('sshd')} -D -f /dev/null -h /mnt/own/host-key "
            "-o StrictModes=no -o PasswordAuthentication=no -o UsePAM=yes"
        )
        steps = [
            "echo; cat",
            "ip link set lo up; ip link set eth0 up",
            f"ip address add {self.address}/24 dev eth0; ip route add default via {NETWORK}.1",
            "mount -t tmpfs none /mnt; mount -t tmpfs none /dev/shm",
            *(
                f"mkdir /mnt/{name}; mount --bind {at} /mnt/{name}"
                for name, at in self._mounts.items()
            ),
            "mount --bind /mnt/own/passwd /etc/passwd",
            f"cd /; mount -t tmpfs none {Path.cwd()}; mount --bind /mnt/own/tmp /tmp",
            "mount -t tmpfs none /run; mkdir /run/sshd",
            f"{sshd} & wait",
        ]
        self._process = subprocess.Popen(
            [*_UNSHARE, "bash", "-ec", "\n".join(steps)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"]},
        )
        self._process.stdout.readline()  # its network is there
        pid = self._process.pid
        self._cable = f"cable{pid}"
        shell(f"ip link add {self._cable} type veth peer name eth0 netns {pid}")
        shell(f"ip link set {self._cable} master bridge0 up")
        self._process.stdin.close()
        commands.eventually(lambda: self.listens_on(22), 20)

    def pull_the_plug(self):
        shell(f"ip link delete {self._cable}")
        self._process.kill()
        self._process.wait()

    def listens_on(self, port):
        with suppress(OSError), socket.create_connection((self.address, port), 2):
            return True
        return False

    def running(self, name):
        found = []
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(self._process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    if name in " ".join(process.cmdline()[:1]):
                        found.append(process)
        return found
