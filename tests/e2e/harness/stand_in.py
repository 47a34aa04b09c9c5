"""What the stand-ins for kubelets, storage and operators share."""

import contextlib
import http.client
import http.server
import secrets
import ssl
import threading
import time
import traceback
from datetime import datetime

from .api import Api, ApiError
from .objects import build, present
from .waiting import TIMEOUT


def timestamp():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def seconds_since(moment):
    return time.time() - datetime.strptime(moment, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def is_deleted(item):
    return "deletionTimestamp" in item["metadata"]


def reference(item):
    identity = {name: item["metadata"][name] for name in ("name", "uid")}
    return {"apiVersion": item["apiVersion"], "kind": item["kind"], **identity}


@contextlib.contextmanager
def passing_refusals():
    """Lost races, quotas and a server that is starting pass; a malformed request is a fault."""
    try:
        yield
    except ApiError as error:
        if error.status in (400, 415, 422):
            raise


class PollingApi(Api):
    """Keeps one thread's connection open, since a handshake for each poll is most of its cost."""

    def __init__(self, api, thread):
        super().__init__(api.server, api.authority, api.token)
        self.thread = thread
        self.kept = self.connect(TIMEOUT)

    def connection(self, timeout):
        if threading.current_thread() is self.thread:
            return contextlib.nullcontext(self.kept)
        return super().connection(timeout)


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class StandIn(threading.Thread):
    """Calls step() a few times a second, except while `paused` is set."""

    component = None  # the source of its Events

    def __init__(self, plane):
        super().__init__(daemon=True)
        self.plane = plane
        self.api = PollingApi(plane.api, self)
        self.paused = False
        self.stopping = threading.Event()
        self.problems = []
        self.server = None
        self.warnings = set()

    def step(self):
        raise NotImplementedError

    def serve(self, handler):
        """Answers the API server on a loopback port, which it returns."""
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.server.stand_in = self
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.plane.certificate, self.plane.key)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.1,), daemon=True).start()
        return self.server.server_port

    def warn(self, item, reason, message):
        """Records a Warning Event about the object, once."""
        name, namespace = item["metadata"]["name"], item["metadata"]["namespace"]
        warning = (item["metadata"]["uid"], reason, message)
        if warning in self.warnings:
            return
        event = build("Event", f"{name}.{secrets.token_hex(8)}", namespace, type="Warning", count=1)
        event |= {"involvedObject": reference(item) | {"namespace": namespace}}
        event |= {"reason": reason, "message": message}
        event |= {"firstTimestamp": timestamp(), "lastTimestamp": timestamp()}
        host = item.get("spec", {}).get("nodeName")
        self.api.create(event | {"source": present(component=self.component, host=host)})
        self.warnings.add(warning)

    def run(self):
        while not self.stopping.wait(0.25):
            try:
                with passing_refusals():
                    if not self.paused:
                        self.step()
            except (OSError, http.client.HTTPException):
                self.api.kept.close()  # The test has stopped the API server.
            except Exception:
                self.problems.append(traceback.format_exc())
                return

    def stop(self):
        self.stopping.set()
        self.join()
        self.api.kept.close()
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        return self.problems
