"""Puts an operator's admission webhooks, served on loopback, in front of a real API server."""

import base64
import contextlib
import json
import secrets
import traceback

from .api import url
from .control_plane import ignoring
from .objects import build
from .stand_in import Handler
from .waiting import wait_until

MUTATING = "MutatingWebhookConfiguration"
VALIDATING = "ValidatingWebhookConfiguration"


def hook(name, path, group, resources):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": resources}
    return {
        "name": name,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"path": path}},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
    }


def register(plane, kind, hooks, port):
    """Aims the hooks at this port, and returns their configuration once it is in force.

    Nothing says when that is, so one more hook fails for a marked ConfigMap.
    """
    name = f"operator-{secrets.token_hex(4)}"
    probe = hook(f"{name}.example.test", "/probe", "", ["configmaps"])
    probe["objectSelector"] = {"matchLabels": {"probe": name}}
    authority = base64.b64encode(plane.certificate.read_bytes()).decode()

    def aimed(each):
        address = f"https://127.0.0.1:{port}{each['clientConfig']['service']['path']}"
        client = {"url": address, "caBundle": authority}
        return each | {"clientConfig": client, "timeoutSeconds": 30}

    created = plane.api.create(build(kind, name, webhooks=[aimed(h) for h in (*hooks, probe)]))
    marked = build("ConfigMap", name, labels={"probe": name})
    path = f"{url('ConfigMap')}?dryRun=All"
    wait_until(lambda: probe["name"] in plane.api.request("POST", path, marked).text)
    return created


def unregister(plane, configurations):
    """Empties the list. If the API server is down, the plane's next reset removes them."""
    while configurations:
        with contextlib.suppress(OSError), ignoring(404):
            plane.api.delete(configurations.pop())


class AdmissionHandler(Handler):
    """POST /mutate and /validate, for an Operator."""

    def do_POST(self):
        operator = self.server.stand_in
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        try:
            answer = self.answer(operator, request["object"], request.get("oldObject"))
        except Exception:
            operator.problems.append(traceback.format_exc())
            raise
        body = json.dumps(review | {"response": answer | {"uid": request["uid"]}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, operator, item, old):
        if self.path.startswith("/mutate"):
            patch = [{"op": "add", "path": "/spec", "value": operator.with_defaults(item)["spec"]}]
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}
        if not self.path.startswith("/validate"):
            return {"allowed": False}
        objections = ", ".join(operator.objections(item, old))
        if not objections:
            return {"allowed": True}
        return {"allowed": False, "status": operator.denial(item, objections)}
