"""CustomResourceDefinitions: upstream's where SHARED has them, else the least that serves."""

import functools

import yaml

from .objects import build, condition
from .tools import SHARED
from .waiting import wait_until

PYTORCH_JOBS = "pytorchjobs.kubeflow.org"
UPSTREAM = SHARED / "upstream/crds"


@functools.cache
def load(path):
    # These files are megabytes long, which takes the pure Python loader many seconds.
    return yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def upstream(folder):
    """All the definitions in one of upstream's folders, such as "kueue". Needs SHARED."""
    return [load(path) for path in sorted((UPSTREAM / folder).glob("*.yaml"))]


def job_kind(group, version, kind):
    plural = f"{kind.lower()}s"
    path = UPSTREAM / f"jobs/{group}_{plural}.yaml"
    if path.exists():
        return load(path)
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": anything},
        "subresources": {"status": {}},
    }
    names = {"kind": kind, "plural": plural}
    scope = "Cluster" if kind.startswith("Cluster") else "Namespaced"
    spec = {"group": group, "scope": scope, "names": names, "versions": [served]}
    return build("CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def pytorch_jobs():
    return job_kind("kubeflow.org", "v1", "PyTorchJob")


def install(api, *definitions):
    for created in api.create_all(definitions):
        wait_until(lambda created=created: condition(api.get(created), "Established"))
