"""Real control planes on loopback: etcd, kube-apiserver and the garbage collector.

They are slow to start, so the whole run shares three, and each is emptied when a test takes it.
"""

import contextlib
import json
import secrets
import shutil
import subprocess

from . import crds
from .api import Api, ApiError
from .processes import Sandbox, free_port, is_running, kill
from .tools import require_tool
from .waiting import wait_until

START_TIMEOUT = 240
MANAGER_LEASE = "ferry-manager"
ADMISSION = (
    "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy",
)  # fmt: skip
PURGED = (
    "Job", "Deployment", "ReplicaSet", "Pod", "PersistentVolumeClaim", "PersistentVolume",
    "Service", "Event", "LimitRange", "ResourceQuota", "Secret", "Node",
)  # fmt: skip


@contextlib.contextmanager
def ignoring(*statuses):
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


class ControlPlane:
    """All of its state is in its folder, so that a later run can take it over."""

    def __init__(self, directory):
        self.directory = directory
        self.kubeconfig = directory / "kubeconfig"
        self.certificate = directory / "certificates/apiserver.crt"
        self.key = directory / "certificates/apiserver.key"
        self.children = {}
        self.api = None

    def pid(self, name):
        """None unless that component is running."""
        path = self.directory / f"{name}.pid"
        pid = int(path.read_text()) if path.exists() else None
        return pid if pid and is_running(pid) and Sandbox(self.directory).owns(pid) else None

    def launch(self, name, program, *arguments, env=None):
        command = [require_tool(program), *arguments]
        with (self.directory / f"{name}.log").open("ab") as log:
            self.children[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=Sandbox(self.directory).environment(env),
                start_new_session=True,
            )
        (self.directory / f"{name}.pid").write_text(f"{self.children[name].pid}\n")

    def halt(self, name):
        if child := self.children.pop(name, None):
            child.kill()
            child.wait()
        elif pid := self.pid(name):
            kill(pid)
            wait_until(lambda: not is_running(pid))
        (self.directory / f"{name}.pid").unlink(missing_ok=True)

    def launch_controllers(self, name, controllers, *flags):
        self.launch(
            name,
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={controllers}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=200",
            f"--flex-volume-plugin-dir={self.directory}/plugins",
            *flags,
        )

    def create(self):
        etcd = require_tool("etcd")
        require_tool("kube-apiserver")
        self.close()
        shutil.rmtree(self.directory, ignore_errors=True)
        sandbox = Sandbox(self.directory)
        openssl = require_tool("openssl")
        sandbox.run(openssl, "genrsa", "-out", "accounts.key", "2048")
        # An admin's client certificate, which is its own authority.
        admin = ["-key", "accounts.key", "-subj", "/CN=admin/O=system:masters"]
        sandbox.run(openssl, "req", "-x509", "-new", *admin, "-days", "30", "-out", "client.crt")
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        settings = {"port": free_port(), "etcd": client, "token": secrets.token_hex(16)}
        (self.directory / "settings.json").write_text(json.dumps(settings))
        (self.directory / "tokens.csv").write_text(f"{settings['token']},admin,1,system:masters\n")
        # Progress reports keep the API server's caches fresh on an etcd older than 3.4.31.
        progress = "watch-progress-notify-interval=500ms"
        usage = sandbox.run(etcd, "--help", check=False)
        stable = "--watch-progress-notify-interval" in usage.stdout + usage.stderr
        self.launch(
            "etcd",
            "etcd",
            "--data-dir=etcd",
            f"--{progress}" if stable else f"--experimental-{progress}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )

    def start_api_server(self):
        settings = json.loads((self.directory / "settings.json").read_text())
        if not self.pid("apiserver"):
            self.launch(
                "apiserver",
                "kube-apiserver",
                f"--etcd-servers={settings['etcd']}",
                f"--secure-port={settings['port']}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--cert-dir=certificates",
                "--token-auth-file=tokens.csv",
                "--client-ca-file=client.crt",
                "--authorization-mode=RBAC",
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
                "--service-account-key-file=accounts.key",
                "--service-account-signing-key-file=accounts.key",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-cluster-ip-range=10.96.0.0/24",
                # With these two it dials neither a Service's address nor a node's name.
                "--enable-aggregator-routing",
                "--kubelet-preferred-address-types=InternalIP",
                "--feature-gates=WatchList=false",
            )

        def ready():
            if "apiserver" in self.children and self.children["apiserver"].poll() is not None:
                raise RuntimeError((self.directory / "apiserver.log").read_text()[-3000:])
            if not self.key.exists():
                return False
            server = f"https://127.0.0.1:{settings['port']}"
            self.api = Api(server, self.certificate.read_text(), settings["token"])
            return self.api.is_ready() and self.api.find("Namespace", "default")

        wait_until(ready, f"the API server in {self.directory}", timeout=START_TIMEOUT)
        self.api.write_kubeconfig(self.kubeconfig)

    def purge(self, kind):
        def empty():
            items = self.api.list(kind, None)
            for item in items:
                with ignoring(404, 409):
                    if item["metadata"].get("finalizers"):
                        self.api.patch(item, {"metadata": {"finalizers": None}})
                    self.api.delete(item, gracePeriodSeconds=0)
            return not items

        wait_until(empty, f"every {kind} to be gone")

    def reset(self):
        """Starts what is not running, and removes what the last test made. Namespaces stay."""
        if not self.pid("etcd"):
            self.create()
        self.halt_workloads()
        self.start_api_server()
        for kind in ADMISSION:
            self.api.delete(kind)
        for definition in self.api.list("CustomResourceDefinition"):
            if definition["metadata"]["name"] == crds.PYTORCH_JOBS:
                self.purge("PyTorchJob")
            else:
                if definition["spec"]["names"]["kind"] in (
                    "RayJob",
                    "RayCluster",
                    "TrainingRuntime",
                    "ClusterTrainingRuntime",
                ):
                    self.purge(definition["spec"]["names"]["kind"])  # for their finalizers
                with ignoring(404):
                    self.api.delete(definition)
                wait_until(lambda gone=definition: not self.api.find(gone))
        for kind in PURGED:
            self.purge(kind)
        self.api.delete("ConfigMap")
        # Otherwise the next manager would wait for one that was killed.
        for lease in self.api.list("Lease", None, fieldSelector=f"metadata.name={MANAGER_LEASE}"):
            self.api.delete(lease)
        for kind in ("ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"):
            for item in self.api.list(kind, None, labelSelector="!kubernetes.io/bootstrapping"):
                self.api.delete(item)
        if not self.api.find("CustomResourceDefinition", crds.PYTORCH_JOBS):
            crds.install(self.api, crds.pytorch_jobs())
        if not self.pid("collector"):
            self.restart_collector()

    def restart_collector(self):
        """Left alone, it takes up to 30 s to notice a new kind."""
        self.halt("collector")
        self.launch_controllers("collector", "garbage-collector-controller")

    def halt_workloads(self):
        for path in list(self.directory.glob("*.pid")):
            if path.stem not in ("etcd", "apiserver", "collector"):
                self.halt(path.stem)

    def close(self):
        for path in list(self.directory.glob("*.pid")):
            self.halt(path.stem)


class Pool:
    def __init__(self, directory, keep):
        self.planes = [ControlPlane(directory / f"plane-{index}") for index in range(3)]
        self.taken = set()
        self.keep = keep

    def take(self):
        plane = next((plane for plane in self.planes if plane not in self.taken), None)
        assert plane, "all three control planes are in use"
        plane.reset()
        self.taken.add(plane)
        return plane

    def give_back(self, plane):
        self.taken.remove(plane)

    def close(self):
        if not self.keep:
            for plane in self.planes:
                plane.close()
