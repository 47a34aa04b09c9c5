"""The frame of a stand-in for an operator: a controller that polls, and its webhooks."""

import copy
import re

from . import crds, webhooks
from .api import API_VERSIONS, ApiError, url
from .control_plane import ignoring
from .objects import build
from .stand_in import StandIn, passing_refusals, reference, timestamp


class CreationRefused(Exception):
    """Ends one reconciliation with no status written, as an error does in a real controller."""


def is_dns_label(name):
    return bool(re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name))


def controlled_by(owner):
    return reference(owner) | {"controller": True, "blockOwnerDeletion": True}


def owned(owner, kind, name, labels=None, annotations=None, **members):
    child = build(kind, name, owner["metadata"]["namespace"], labels, annotations, **members)
    child["metadata"]["ownerReferences"] = [controlled_by(owner)]
    return child


def from_template(owner, kind, name, template, labels, **spec):
    """The pod or Job that a template describes, with further labels and members of its spec."""
    metadata = template.get("metadata", {})
    labels = metadata.get("labels", {}) | labels
    spec = copy.deepcopy(template["spec"]) | spec
    return owned(owner, kind, name, labels, metadata.get("annotations"), spec=spec)


def label(item, name):
    return item["metadata"].get("labels", {}).get(name)


def set_condition(item, kind, holds, reason, message=""):
    """Changes a condition where it stands, and its time only if its status changes."""
    conditions = item["status"].setdefault("conditions", [])
    entry = next((each for each in conditions if each["type"] == kind), None)
    if not entry:
        conditions.append(entry := {"type": kind})
    if entry.get("status") != str(holds):
        entry["lastTransitionTime"] = timestamp()
    entry |= {"status": str(holds), "reason": reason, "message": message}


def has_condition(item, kind):
    return any(each["type"] == kind for each in item["status"].get("conditions", []))


class Operator(StandIn):
    """Serves one kind. While it is paused its webhooks still answer."""

    mutating_webhook = None  # their names, which show in denials
    validating_webhook = None
    selectors = {}  # by kind, what spares it from reading other operators' objects

    def __init__(self, plane, kind):
        super().__init__(plane)
        self.kind = kind
        self.listed = {}
        self.confirmed = set()
        self.configurations = []

    def definitions(self):
        return [crds.job_kind(*API_VERSIONS[self.kind].split("/"), self.kind)]

    def reconcile(self, job):
        """Acts on one job. What it changes in job["status"] is then written."""
        raise NotImplementedError

    def with_defaults(self, job):
        return job

    def objections(self, job, old):
        """Yields each reason to deny a creation, or an update of `old`."""
        return ()

    def denial(self, job, objections):
        return {"code": 403, "reason": "Forbidden", "message": objections}

    def start(self):
        group, resources = API_VERSIONS[self.kind].split("/")[0], [f"{self.kind.lower()}s"]
        for kind, name, path in (
            (webhooks.MUTATING, self.mutating_webhook, "/mutate"),
            (webhooks.VALIDATING, self.validating_webhook, "/validate"),
        ):
            if name:
                if not self.server:
                    self.serve(webhooks.AdmissionHandler)
                hooks = [webhooks.hook(name, path, group, resources)]
                port = self.server.server_port
                self.configurations.append(webhooks.register(self.plane, kind, hooks, port))
        super().start()

    def stop(self):
        webhooks.unregister(self.plane, self.configurations)
        return super().stop()

    def step(self):
        self.listed = {}
        self.confirmed = set()
        for job in self.everything(self.kind):
            before = copy.deepcopy(job.setdefault("status", {}))
            try:
                with passing_refusals():
                    self.reconcile(job)
                    if job["status"] != before:
                        self.api.call("PUT", f"{url(job)}/status", job)
            except CreationRefused:
                continue

    def everything(self, kind):
        """As at this step's first look."""
        if kind not in self.listed:
            self.listed[kind] = self.api.list(
                kind, None, labelSelector=self.selectors.get(kind, "")
            )
        return self.listed[kind]

    def children(self, owner, kind):
        """By name."""
        return {
            child["metadata"]["name"]: child
            for child in self.everything(kind)
            for each in child["metadata"].get("ownerReferences", [])
            if each["uid"] == owner["metadata"]["uid"]
        }

    def create(self, owner, child, reason, preface=""):
        """A refusal becomes an Event about the owner, with this reason."""
        self.confirm(owner)
        try:
            return self.api.create(child)
        except ApiError as error:
            message = preface + error.response.json()["message"]
            self.warn(owner, reason, message)
            raise CreationRefused(message) from error

    def ensure(self, owner, child, reason, preface=""):
        found = self.children(owner, child["kind"]).get(child["metadata"]["name"])
        return found or self.create(owner, child, reason, preface)

    def confirm(self, owner):
        """A step lists owners before children, so the collector may have taken those in between.

        A real controller hears of the owner's deletion first, and does not make them again.
        """
        uid = owner["metadata"]["uid"]
        if uid not in self.confirmed:
            present = self.api.find(owner)
            if not present or present["metadata"]["uid"] != uid:
                raise CreationRefused("its owner has gone")
            self.confirmed.add(uid)

    def delete(self, item, **options):
        if "deletionTimestamp" not in item["metadata"]:
            with ignoring(404, 409):
                self.api.delete(item, preconditions={"uid": item["metadata"]["uid"]}, **options)
