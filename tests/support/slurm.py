"""A real Slurm of one node, with a private munged, on free ports. Root is not needed.

    with Slurm() as slurm:
        ulpgate("ci", "--executor", "slurm", **slurm.environment)

Its partitions are `cpu`, the default, and `gpu`; `closed` takes jobs and never starts them.
Slurm counts two GPUs of type h100, which are no real devices.
"""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support.processes import wait_until

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
MaxArraySize={max_array}
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=4 RealMemory=64000 Gres=gpu:h100:2
PartitionName=cpu Nodes=node Default=YES
PartitionName=gpu Nodes=node
PartitionName=closed Nodes=node State=DOWN
"""


def free_ports(address):
    with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


class Slurm:
    def __init__(self, max_array=1001):
        # Not under pytest's folders, whose paths are too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.environment = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.max_array = max_array
        self.daemons = {}

    def __enter__(self):
        try:
            self._configure()
            files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
            flags = [f"--{flag}={self.folder}/munge.{name}" for flag, name in files.items()]
            self._start("munged", "--foreground", "--force", *flags)
            wait_until(lambda: self._alive() and (self.folder / "munge.socket").exists(), "munged")
            self._start("slurmctld", "-D", "-i")
            self._start("slurmd", "-D", "-N", "node")
            wait_until(lambda: self._alive() and "idle" in self("sinfo", "-ho%t"), "an idle node")
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.cancel_all()
        finally:
            self._stop()

    def __call__(self, *words):
        """What one of Slurm's commands prints."""
        env = os.environ | self.environment
        return subprocess.run(words, env=env, capture_output=True, text=True, check=False).stdout

    def tasks(self, states="PENDING,RUNNING,COMPLETING"):
        """Their ids, such as "3_0"."""
        return self("squeue", "--noheader", "--array", f"--states={states}", "--format=%i").split()

    def cancel_all(self):
        self("scancel", f"--user={getpass.getuser()}")
        wait_until(lambda: not self.tasks(), "the jobs to end")

    def _configure(self):
        # The daemons listen at the address of the host's name, which Debian makes a loopback one.
        host = socket.gethostname().partition(".")[0]
        address = socket.gethostbyname(socket.gethostname())
        values = {"host": host, "address": address, "ports": free_ports(address)}
        values |= {"user": getpass.getuser(), "folder": self.folder, "max_array": self.max_array}
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(**values))
        gpus = [f"Name=gpu Type=h100 File=/dev/{name}\n" for name in ("zero", "full")]
        (self.folder / "gres.conf").write_text("".join(gpus))
        # No cgroup is used, but to detect their version slurmd needs them mounted.
        (self.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        (self.folder / "munge.key").chmod(0o600)
        for name in "state", "spool":
            (self.folder / name).mkdir()

    def _start(self, name, *flags):
        program = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, f"{name} is missing: install munge, slurmctld, slurmd and slurm-client"
        with (self.folder / f"{name}.log").open("w") as log:
            self.daemons[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", program, *flags],
                env=os.environ | self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _alive(self):
        for name, daemon in self.daemons.items():
            assert daemon.poll() is None, (self.folder / f"{name}.log").read_text()
        return True

    def _stop(self):
        for daemon in self.daemons.values():
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
