"""One test's use of a real control plane."""

from . import charts, objects, operators
from .api import url
from .heartbeats import GRACE_SECONDS, Heartbeats
from .kubelet import Kubelet
from .provisioner import Provisioner
from .ray_autoscaler import RayAutoscaler
from .tools import ROOT, require_tool
from .waiting import wait_until

# For pods that a job owns through a Job.
JOB_NAME_LABELS = ("jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name")


class Cluster:
    """It starts with the PyTorchJob CRD, no nodes, and no controller but the garbage collector."""

    def __init__(self, plane, sandbox, namespace):
        self.plane = plane
        self.sandbox = sandbox
        self.namespace = namespace
        self.api = plane.api
        self.kubeconfig = plane.kubeconfig
        self.kubelet = None
        self.provisioner = None
        self.ray_autoscaler = None
        self.operators = {}  # by kind

    @property
    def operator(self):
        return self.operators["PyTorchJob"]

    def prepare(self):
        self.api.create(objects.namespace(self.namespace))
        return self

    def kubectl(self, *arguments, **options):
        command = [require_tool("kubectl"), "--kubeconfig", self.kubeconfig, *arguments]
        return self.sandbox.run(*command, **options)

    def service_account_kubeconfig(self, name, namespace):
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        token = self.api.call("POST", path, request)["status"]["token"]
        file = self.sandbox.directory / f"{self.plane.directory.name}-{namespace}-{name}.kubeconfig"
        return self.api.with_token(token).write_kubeconfig(file)

    def chart_kubeconfig(self, chart, values=None, root=ROOT):
        """Installs the RBAC of the chart "manager" or "agent", and gives its account's kubeconfig.

        Unless `values` says otherwise, the agent may use "default" and this test's namespace.
        `root` is the source tree that the chart is taken from.
        """
        defaults = {"credential": "unused", "namespaces": ["default", self.namespace]}
        values = (defaults if chart == "agent" else {}) | (values or {})
        rendered = charts.render(self.sandbox, chart, values, root)
        self.apply(item for item in rendered if item["kind"] in ("Namespace", *charts.ACCESS_KINDS))
        return self.service_account_kubeconfig(*charts.RELEASES[chart])

    def apply(self, items):
        """Server-side apply, refusing unknown fields. Returns the server's warnings."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        query = {"fieldManager": "test", "force": "true", "fieldValidation": "Strict"}
        warnings = []
        for item in items:
            response = self.api.request("PATCH", url(item), item, headers=headers, **query)
            assert response.status < 300, response.text
            warnings += response.headers.get_all("Warning", [])
        return warnings

    def add_node(self, name, **options):
        """Takes the options of objects.node()."""
        return self.api.create(objects.node(name, **options))

    def start_scheduler(self):
        flags = [f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        self.plane.launch("scheduler", "kube-scheduler", *flags)

    def start_job_controller(self):
        self.plane.launch_controllers("jobs", "job-controller,ttl-after-finished-controller")

    def start_deployment_controller(self):
        self.plane.launch_controllers("deployments", "deployment-controller,replicaset-controller")

    def start_kubelet(self, **options):
        self.kubelet = Kubelet(self.plane, **options)
        self.kubelet.start()
        return self.kubelet

    def start_node_controllers(self):
        """After the kubelet. From now on they find out for themselves that a node has died."""
        self.kubelet.heartbeats = Heartbeats(self.kubelet)
        self.kubelet.heartbeats.start()
        self.plane.launch_controllers(
            "nodes",
            "node-lifecycle-controller,taint-eviction-controller,pod-garbage-collector-controller",
            "--node-monitor-period=500ms",
            f"--node-monitor-grace-period={GRACE_SECONDS}s",
            # Otherwise it taints a node in 10 s, and none at all once most have died.
            "--node-eviction-rate=100",
            "--unhealthy-zone-threshold=1",
        )

    def start_ray_autoscaler(self):
        self.ray_autoscaler = RayAutoscaler(self.plane)
        self.ray_autoscaler.start()

    def start_storage(self):
        """Claims get bound, and go when they are deleted and no pod uses them."""
        names = ("-binder", "-protection", "claim-protection")
        controllers = ",".join(f"persistentvolume{name}-controller" for name in names)
        self.plane.launch_controllers("volumes", controllers)
        self.provisioner = Provisioner(self.plane)
        self.provisioner.start()

    def start_operators(self, *kinds, **options):
        """Installs these kinds and those that they are made of, and starts their operators.

        `options` are a stand-in's, so with them the kinds named never get a real operator.
        """
        wanted = [kind for kind in operators.with_parts(kinds) if kind not in self.operators]
        started = {
            k: operators.create(self.plane, k, options if k in kinds else {}) for k in wanted
        }
        operators.install(self.plane, started.values())
        for kind, operator in started.items():
            operator.start()
            self.operators[kind] = operator

    def stop_operator(self, kind):
        assert self.operators.pop(kind).stop() == []

    def start_workloads(self, *kinds, **kubelet_options):
        """All that Jobs, PyTorchJobs and these further kinds need to get running pods."""
        self.start_scheduler()
        self.start_job_controller()
        self.start_operators("PyTorchJob", *kinds)
        self.start_kubelet(**kubelet_options)

    def stop_workloads(self):
        """Returns a list of what went wrong in the stand-ins and operators."""
        stand_ins = self.kubelet, self.provisioner, self.ray_autoscaler
        running = filter(None, (*stand_ins, *self.operators.values()))
        self.kubelet, self.provisioner, self.ray_autoscaler, self.operators = None, None, None, {}
        problems = [problem for each in running for problem in each.stop()]
        self.plane.halt_workloads()
        return problems

    def stop_api_server(self):
        self.plane.halt("apiserver")

    def start_api_server(self):
        self.plane.start_api_server()

    def pods(self, job):
        """The pods, by name, of the job with this one's namespace and name."""
        name, namespace = job["metadata"]["name"], job["metadata"].get("namespace", "default")

        def belongs(pod):
            owners = [owner["name"] for owner in pod["metadata"].get("ownerReferences", [])]
            labels = pod["metadata"].get("labels", {})
            return name in owners + [labels.get(label) for label in JOB_NAME_LABELS]

        return list(filter(belongs, self.api.list("Pod", namespace)))

    def wait_for_pods(self, job, count, phase="Running"):
        def found():
            pods = [pod for pod in self.pods(job) if pod["status"]["phase"] == phase]
            assert len(pods) == count, [pod["status"] for pod in self.pods(job)]
            return pods

        return wait_until(found, f"{count} {phase} pods of {job['metadata']['name']}")
