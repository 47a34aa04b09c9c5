"""Strategic merge and server-side apply, against what kubectl does and expects.

FERRY_PATCH_CASES sets how many generated patches are compared.
"""

import json
import os
import random

import pytest

from harness import batch_job, url

CASES = int(os.environ.get("FERRY_PATCH_CASES", "40"))
NAMES = ["a", "b", "c", "d", "e", "f"]
STRATEGIC = {"Content-Type": "application/strategic-merge-patch+json"}


class Generator:
    """Makes pod templates, and patches for them that leave a valid one."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def chance(self, probability):
        return self.random.random() < probability

    def word(self):
        return f"w{self.random.randrange(1000)}"

    def names(self, least=0):
        return self.random.sample(NAMES, self.random.randint(least, 5))

    def some_of(self, members):
        return {key: value for key, value in members.items() if value and self.chance(0.7)}

    def labels(self):
        return {name: self.word() for name in self.names()}

    def item(self, field, name):
        if field == "containers":
            lists = {key: self.items(key) for key in ("env", "ports", "volumeMounts")}
            optional = self.some_of(lists | {"args": self.names(), "workingDir": self.word()})
            return {"name": name, "image": self.word()} | optional
        source = self.random.choice(
            [{"emptyDir": {"medium": "Memory"}}, {"hostPath": {"path": f"/{self.word()}"}}]
        )
        return {
            "initContainers": {"name": f"init-{name}", "image": self.word()},
            "env": {"name": name.upper(), "value": self.word()},
            "ports": {"containerPort": 8000 + NAMES.index(name), "name": self.word()},
            "volumeMounts": {"mountPath": f"/{name}", "name": "data", "subPath": self.word()},
            "volumes": {"name": name} | source,
            "imagePullSecrets": {"name": name},
            "hostAliases": {"ip": f"10.0.0.{NAMES.index(name)}", "hostnames": [self.word()]},
            "tolerations": {"key": name, "value": self.word()},
            "finalizers": f"example.com/{name}",
        }[field]

    def items(self, field, least=0):
        return [self.item(field, name) for name in self.names(least)]

    def template(self):
        fields = ("initContainers", "volumes", "imagePullSecrets", "hostAliases", "tolerations")
        spec = {field: self.items(field) for field in fields} | {"nodeSelector": self.labels()}
        spec = self.some_of(spec) | {"containers": self.items("containers", least=1)}
        spec["volumes"] = [*spec.get("volumes", []), {"name": "data", "emptyDir": {}}]
        metadata = self.some_of({"labels": self.labels(), "finalizers": self.items("finalizers")})
        return {"metadata": metadata, "spec": spec | {"restartPolicy": "Never"}}

    def patch(self, present, wanted):
        """Turns one random object into a patch for another, with directives."""
        patch = {}
        for field, value in wanted.items():
            if field not in present:
                patch[field] = value
            elif field in KEYS:
                patch |= self.list_patch(field, present[field], value)
            elif field == "finalizers":
                patch[field] = value
                if gone := [name for name in present[field] if name not in value][:2]:
                    patch["$deleteFromPrimitiveList/finalizers"] = gone
            elif field in ("labels", "nodeSelector") and self.chance(0.2):
                patch[field] = value | {"$patch": "replace"}
            elif isinstance(value, dict):
                patch[field] = self.patch(present[field], value)
            else:
                patch[field] = value
        return patch | {
            field: None for field in present if field not in wanted and self.chance(0.3)
        }

    def list_patch(self, field, present, wanted):
        key = KEYS[field]
        if self.chance(0.1):
            return {field: [*wanted, {"$patch": "replace"}]}
        before = {item[key]: item for item in present}
        changes = []
        for item in wanted:
            if item[key] not in before:
                changes.append(item)
            elif field == "volumes":
                changes.append(item | {"$retainKeys": sorted(item)})
            elif self.chance(0.7):
                changes.append(self.patch(before[item[key]], item))
        order = [{key: item[key]} for item in wanted]
        others = [name for name in before if {key: name} not in order]
        changes += [{key: name, "$patch": "delete"} for name in others if self.chance(0.4)]
        patch = {field: changes} if changes else {}
        return patch | ({f"$setElementOrder/{field}": order} if self.chance(0.5) else {})


KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "hostAliases": "ip",
}


@pytest.fixture(scope="module")
def manager(module_ferry):
    return module_ferry.manager()


def test_strategic_merge_agrees_with_kubectl(manager):
    seen = ""
    for seed in range(CASES):
        generator = Generator(seed)
        template = generator.template()
        job = batch_job(f"patched-{seed}", spec={"template": template})
        patch = json.dumps({"spec": {"template": generator.patch(template, generator.template())}})
        stored = manager.api.create(job)
        local = ["patch", "--local", "-f", "-", "-p", patch, "-o", "json"]
        expected = json.loads(manager.kubectl(*local, stdin=json.dumps(stored)).stdout)
        actual = manager.api.call("PATCH", url(job), patch, headers=STRATEGIC, dryRun="All")
        assert actual["spec"]["template"] == expected["spec"]["template"], (seed, template, patch)
        seen += patch
    for directive in ("delete", "replace", "$retainKeys", "$setElementOrder", "$deleteFrom"):
        assert f'"{directive}' in seen


def apply(manager, item, *flags, **options):
    return manager.kubectl("apply", "-f", "-", *flags, stdin=json.dumps(item), **options)


def test_server_side_apply_removes_dropped_fields_and_reports_conflicts(manager):
    job = batch_job("applied", labels={"a": "1", "b": "2"})
    apply(manager, job, "--server-side")
    version = manager.api.get(job)["metadata"]["resourceVersion"]
    apply(manager, job, "--server-side")
    assert manager.api.get(job)["metadata"]["resourceVersion"] == version

    manager.kubectl("label", "job", "applied", "a=mine", "--overwrite")
    del job["metadata"]["labels"]["b"]
    refusal = apply(manager, job, "--server-side", check=False).stderr
    assert 'conflict with "kubectl-label" using batch/v1: .metadata.labels.a' in refusal
    apply(manager, job, "--server-side", "--force-conflicts")
    assert manager.api.get(job)["metadata"]["labels"] == {"a": "1"}


def test_moving_from_client_side_apply_keeps_what_was_set_by_hand(manager):
    job = batch_job("migrated", labels={"changed": "1", "dropped": "1"})
    apply(manager, job)
    manager.kubectl("label", "job", "migrated", "by-hand=1")
    manager.kubectl("annotate", "job", "migrated", "ferry.dev/hold=true")
    spec = manager.wait_for_state(job, "Held")["spec"]

    job["metadata"]["labels"] = {"changed": "2"}
    assert "failed to" not in apply(manager, job, "--server-side").stderr
    after = manager.api.get(job)
    assert after["metadata"]["labels"] == {"changed": "2", "by-hand": "1"}
    assert after["metadata"]["annotations"]["ferry.dev/state"] == "Held"
    assert after["spec"] == spec
