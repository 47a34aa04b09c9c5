"""The manager's side of schema/agent-protocol.md, with every move in the hands of a test."""

import contextlib
import json
import queue
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import wait_until


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, code, body):
        data = json.dumps(body).encode()
        with contextlib.suppress(OSError):
            self.send_response(code)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def do_GET(self):
        orders = self.server.orders
        self.server.streams += 1
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError):
            while (order := orders.get()) is not None:
                self.wfile.write(json.dumps(order).encode() + b"\n")

    def do_POST(self):
        manager = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != f"Bearer {manager.token}":
            manager.refusals += 1
            return self.answer(401, {"kind": "Status", "message": "that token was revoked"})
        if self.path.endswith("/sessions"):
            manager.end_session()
            manager.sessions.append(json.loads(body))
            session = {"session": str(len(manager.sessions)), "cluster": "test"}
            session |= manager.greeting | ({"briefs": True} if manager.takes_briefs else {})
            return self.answer(200, session)
        reply = {}
        if "/logs/" in self.path:
            manager.log_parts.append((self.path.rpartition("/")[2], body))
            manager.log_gate.wait()
        else:
            manager.sizes.append(len(body))
            reply = manager.take_report(json.loads(body))
            manager.report_gate.wait()
        return self.answer(200, reply)


class ScriptedManager(ThreadingHTTPServer):
    """Records what it is sent. A closed gate holds its replies back."""

    def __init__(self, ferry):
        super().__init__(("127.0.0.1", 0), Handler)
        self.ferry = ferry
        self.token = "first"
        self.refusals = 0
        self.takes_briefs = False
        self.greeting = {}  # more members for a session's reply
        self.streams = 0
        self.tls = self.certificate = None
        self.digests = {}
        self.sessions, self.reports, self.sizes, self.log_parts = [], [], [], []
        self.orders = queue.Queue()
        self.report_gate, self.log_gate = threading.Event(), threading.Event()
        self.open_gates()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.open_gates()
        self.end_session()
        self.shutdown()
        self.server_close()

    def serve_tls(self, certificate, key):
        self.certificate, self.tls = certificate, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        return connection, address

    def take_report(self, report):
        self.digests |= {attempt["id"]: attempt["digest"] for attempt in report.get("attempts", [])}
        briefs = report.get("briefs", [])
        wanted = [
            brief["id"] for brief in briefs if self.digests.get(brief["id"]) != brief["digest"]
        ]
        self.reports.append(report)
        return {"wanted": wanted} if briefs else {}

    def open_gates(self):
        self.report_gate.set()
        self.log_gate.set()

    def end_session(self):
        ended, self.orders = self.orders, queue.Queue()
        self.reports, self.sizes = [], []
        ended.put(None)

    def write_credential(self):
        cluster = {"server": f"{'https' if self.tls else 'http'}://127.0.0.1:{self.server_port}"}
        if self.tls:
            cluster["certificate-authority"] = str(self.certificate)
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": {"token": self.token}}],
        }
        return self.ferry.write("agent.kubeconfig", config)

    def start_agent(self, *arguments, backend="simulated"):
        flags = ["--manager", self.write_credential(), "--backend", backend]
        agent = self.ferry.spawn("agent", *flags, *arguments)
        self.wait_for_sync(1)
        return agent

    def wait_for_sync(self, sessions):
        wait_until(
            lambda: len(self.sessions) >= sessions and any(r.get("synced") for r in self.reports)
        )

    def order(self, verb, attempt, **members):
        names = {"apiVersion": "batch/v1", "kind": "Job", "namespace": "default", "name": attempt}
        self.orders.put({"type": verb, "id": attempt, **names, **members})

    def run(self, attempt, job, nodes=None, **members):
        nodes = nodes or {"node-0": 1}
        pods = {"name": "main", "count": sum(nodes.values()), "requests": {"cpu": "1"}}
        placement = {"podSets": [pods | {"nodes": nodes}]}
        self.order("run", attempt, mirror=job, placement=placement, **members)

    def attempts(self):
        return {a["id"]: a for report in self.reports for a in report.get("attempts", [])}

    def briefs(self):
        return {b["id"]: b for report in self.reports for b in report.get("briefs", [])}

    def wait_for(self, attempt, **members):
        def matching():
            latest = self.attempts().get(attempt, {})
            return members.items() <= latest.items() and latest

        return wait_until(matching, f"{attempt} to have {members}", explain=self.attempts)

    def read_log(self, name):
        def parts():
            return [(path, body) for path, body in self.log_parts if path.split("?")[0] == name]

        wait_until(lambda: parts() and "end=true" in parts()[-1][0])
        return b"".join(body for _, body in parts())
