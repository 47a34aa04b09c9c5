"""One test's use of a real control plane."""

from . import charts, objects
from .api import url
from .kubelet import Kubelet
from .tools import ROOT, require_tool
from .training_operator import TrainingOperator
from .waiting import wait_until


class Cluster:
    """It starts with the PyTorchJob CRD, no nodes, and no controller but the garbage collector."""

    def __init__(self, plane, sandbox, namespace):
        self.plane = plane
        self.sandbox = sandbox
        self.namespace = namespace
        self.api = plane.api
        self.kubeconfig = plane.kubeconfig
        self.kubelet = None
        self.operator = None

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

    def start_kubelet(self, **options):
        self.kubelet = Kubelet(self.api, self.plane.certificate, self.plane.key, **options)
        self.kubelet.start()
        return self.kubelet

    def start_training_operator(self):
        self.operator = TrainingOperator(self.api)
        self.operator.start()
        return self.operator

    def start_workloads(self, **kubelet_options):
        """All four of the above, so that PyTorchJobs and Jobs get running pods."""
        self.start_scheduler()
        self.start_job_controller()
        self.start_training_operator()
        self.start_kubelet(**kubelet_options)

    def stop_workloads(self):
        """Returns a list of what went wrong in the stand-ins."""
        self.plane.halt("scheduler")
        self.plane.halt("jobs")
        stand_ins = filter(None, (self.kubelet, self.operator))
        self.kubelet = self.operator = None
        return [problem for stand_in in stand_ins for problem in stand_in.stop()]

    def stop_api_server(self):
        self.plane.halt("apiserver")

    def start_api_server(self):
        self.plane.start_api_server()

    def pods(self, job):
        """The pods, by name, of the job with this one's namespace and name."""
        name, namespace = job["metadata"]["name"], job["metadata"].get("namespace", "default")
        return [
            pod
            for pod in self.api.list("Pod", namespace)
            if any(owner["name"] == name for owner in pod["metadata"].get("ownerReferences", []))
        ]

    def wait_for_pods(self, job, count, phase="Running"):
        def found():
            pods = [pod for pod in self.pods(job) if pod["status"]["phase"] == phase]
            assert len(pods) == count, [pod["status"] for pod in self.pods(job)]
            return pods

        return wait_until(found, f"{count} {phase} pods of {job['metadata']['name']}")
