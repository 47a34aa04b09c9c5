"""A small HTTPS client for Ferry's API and Kubernetes's, with no retries and no hidden requests."""

import base64
import contextlib
import http.client
import json
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import yaml

from .waiting import TIMEOUT

ADMISSION = "admissionregistration.k8s.io/v1"
KUEUE = "kueue.x-k8s.io/v1beta2"
RBAC = "rbac.authorization.k8s.io/v1"
TRAINER = "trainer.kubeflow.org/v1alpha1"
TRAINING_KINDS = ("JAXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob")
CLUSTER_KINDS = {
    "AdmissionCheck": KUEUE,
    "ClusterQueue": KUEUE,
    "ClusterRole": RBAC,
    "ClusterRoleBinding": RBAC,
    "ClusterSet": "ferry.dev/v1",
    "ClusterTrainingRuntime": TRAINER,
    "Cohort": KUEUE,
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "MultiKueueCluster": KUEUE,
    "MultiKueueConfig": KUEUE,
    "MutatingWebhookConfiguration": ADMISSION,
    "Namespace": "v1",
    "Node": "v1",
    "PersistentVolume": "v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "Reservation": "ferry.dev/v1",
    "ResourceFlavor": KUEUE,
    "Topology": KUEUE,
    "ValidatingAdmissionPolicy": ADMISSION,
    "ValidatingAdmissionPolicyBinding": ADMISSION,
    "ValidatingWebhookConfiguration": ADMISSION,
    "WorkerCluster": "ferry.dev/v1",
    "WorkloadPriorityClass": KUEUE,
}
API_VERSIONS = {
    **CLUSTER_KINDS,
    **dict.fromkeys(("ConfigMap", "Event", "LimitRange", "Pod", "Secret", "ServiceAccount"), "v1"),
    **dict.fromkeys(("PersistentVolumeClaim", "ResourceQuota", "Service"), "v1"),
    **dict.fromkeys(TRAINING_KINDS, "kubeflow.org/v1"),
    **dict.fromkeys(("RayCluster", "RayJob"), "ray.io/v1"),
    **dict.fromkeys(("TrainJob", "TrainingRuntime"), TRAINER),
    "Deployment": "apps/v1",
    "Job": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "Lease": "coordination.k8s.io/v1",
    "LocalQueue": KUEUE,
    "MPIJob": "kubeflow.org/v2beta1",
    "ReplicaSet": "apps/v1",
    "Role": RBAC,
    "RoleBinding": RBAC,
}


def url(target, name=None, namespace="default", *, collection=False):
    """The path of an object, or of a kind's collection or named member.

    url(job), url("Job"), url("Job", "train", "team-a"), url("Job", namespace=None) for all
    namespaces. A target that is already a path stays as it is.
    """
    if isinstance(target, dict):
        kind, version = target["kind"], target["apiVersion"]
        name = None if collection else target["metadata"]["name"]
        namespace = target["metadata"].get("namespace", namespace)
    elif target.startswith("/"):
        return target
    else:
        kind, version = target, API_VERSIONS[target]
    path = "/api/v1" if version == "v1" else f"/apis/{version}"
    if namespace and kind not in CLUSTER_KINDS and not kind.startswith("Cluster"):
        path += f"/namespaces/{namespace}"
    word = kind.lower()
    plural = word[:-1] + "ies" if word[-1] == "y" else word + ("es" if word[-1] == "s" else "s")
    return f"{path}/{plural}/{quote(name)}" if name else f"{path}/{plural}"


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode(errors="replace")

    def json(self):
        return json.loads(self.body)


class ApiError(AssertionError):
    """A refusal. It is an AssertionError, so that wait_until() tries again."""

    def __init__(self, request, response):
        super().__init__(f"{request}: {response.status} {response.text[:2000]}")
        self.response = response
        self.status = response.status


class Api:
    """`target`, `name` and `namespace` are as for url(). Other keywords go into the query."""

    def __init__(self, server, authority, token):
        self.server = server
        self.authority = authority
        self.token = token
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.load_verify_locations(cadata=authority)

    @classmethod
    def from_kubeconfig(cls, path):
        config = yaml.safe_load(Path(path).read_text())
        cluster = config["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        return cls(cluster["server"], authority, config["users"][0]["user"]["token"])

    def write_kubeconfig(self, path):
        authority = base64.b64encode(self.authority.encode()).decode()
        cluster = {"server": self.server, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def with_token(self, token):
        """The same server, as someone else. None sends no token."""
        return Api(self.server, self.authority, token)

    def connect(self, timeout):
        address = urlsplit(self.server).netloc
        return http.client.HTTPSConnection(address, timeout=timeout, context=self.tls)

    def connection(self, timeout):
        return contextlib.closing(self.connect(timeout))

    @contextlib.contextmanager
    def stream(self, method, path, body=None, *, headers=None, timeout=TIMEOUT, **query):
        """Gives the unread http.client response. A body that is not text or bytes goes as JSON."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            sent["Content-Type"] = "application/json"
            if not isinstance(body, bytes):
                body = (body if isinstance(body, str) else json.dumps(body)).encode()
        if query:
            path += ("&" if "?" in path else "?") + urlencode(query)
        with self.connection(timeout) as connection:
            connection.request(method, path, body, sent | (headers or {}))
            with connection.getresponse() as response:
                yield response

    def request(self, method, path, body=None, **options):
        """The Response, whatever its status."""
        with self.stream(method, path, body, **options) as response:
            return Response(response.status, response.headers, response.read())

    def call(self, method, path, body=None, **options):
        """The JSON of a successful response."""
        __tracebackhide__ = True
        response = self.request(method, path, body, **options)
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response)
        return response.json()

    def is_ready(self):
        try:
            return self.request("GET", "/readyz").status == 200
        except (OSError, http.client.HTTPException):
            return False

    def get(self, target, name=None, namespace="default", **query):
        return self.call("GET", url(target, name, namespace), **query)

    def find(self, target, name=None, namespace="default"):
        """As get(), but None if it does not exist."""
        try:
            return self.get(target, name, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace="default", **query):
        listing = self.get(kind, None, namespace, **query)
        kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
        return [kind | item for item in listing["items"]]

    def create(self, item, **query):
        return self.call("POST", url(item, collection=True), item, **query)

    def create_all(self, items, **query):
        return [self.create(item, **query) for item in items]

    def replace(self, item, **query):
        return self.call("PUT", url(item), item, **query)

    def patch(self, target, patch, subresource=None, **query):
        """A merge patch, or a JSON patch if it is a list. `target` is an object or a path."""
        form = "json" if isinstance(patch, list) else "merge"
        path = f"{url(target)}/{subresource}" if subresource else url(target)
        headers = {"Content-Type": f"application/{form}-patch+json"}
        return self.call("PATCH", path, patch, headers=headers, **query)

    def delete(self, target, name=None, namespace="default", **options):
        """Here the keywords are DeleteOptions."""
        options = {"propagationPolicy": "Background"} | options
        return self.call("DELETE", url(target, name, namespace), options)

    @contextlib.contextmanager
    def watch(self, kind, namespace="default", **query):
        """Gives an iterator over the events."""
        path = url(kind, None, namespace)
        with self.stream("GET", path, watch="true", **query) as reply:
            if reply.status != 200:
                raise ApiError(f"watch {path}", Response(reply.status, reply.headers, reply.read()))
            yield map(json.loads, reply)
