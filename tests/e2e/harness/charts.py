"""The Helm charts, and the service accounts that they make."""

import yaml

from .tools import ROOT, require_tool

# Each chart's release and namespace, as the manual has them.
RELEASES = {"manager": ("ferry", "ferry-system"), "agent": ("ferry-agent", "ferry-agent")}
ACCESS_KINDS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


def render(sandbox, chart, values=None, root=ROOT):
    """The objects of the chart "manager" or "agent", after their Namespace."""
    release, namespace = RELEASES[chart]
    folder = root / f"deploy/helm/ferry-{chart}"
    command = [require_tool("helm"), "template", release, folder, "-n", namespace, "-f", "-"]
    text = sandbox.run(*command, stdin=yaml.safe_dump(values or {})).stdout
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    return [home, *filter(None, yaml.safe_load_all(text))]
