"""An agent that can reach the manager only through an HTTPS proxy."""

import contextlib
import http.server
import select
import socket
import threading

from harness import batch_job, default_queues
from harness.manager import Agent


class Tunnel(http.server.BaseHTTPRequestHandler):
    """Answers CONNECT with a tunnel to the manager, whatever name is asked for."""

    def do_CONNECT(self):
        self.server.targets.add(self.path)
        with socket.create_connection(("127.0.0.1", self.server.manager_port)) as manager:
            self.send_response(200)
            self.end_headers()
            other = {manager: self.connection, self.connection: manager}
            with contextlib.suppress(OSError):
                while True:
                    source = select.select(list(other), [], [])[0][0]
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)

    def log_message(self, *_):
        pass


def test_orders_reports_and_logs_pass_through_the_proxy(ferry):
    manager = ferry.manager("--tls-name", "ferry.invalid")
    manager.api.create_all(default_queues())
    address = f"ferry.invalid:{manager.port}"
    added = manager.ferry(
        "cluster", "add", "far", "--server", f"https://{address}", "-o", "kubeconfig"
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.targets, proxy.manager_port = set(), manager.port
        threading.Thread(target=proxy.serve_forever, args=(0.1,), daemon=True).start()
        flags = ["--backend", "process", "--data-dir", ferry.directory / "far"]
        environment = {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_port}"}
        credential = ferry.write("far.kubeconfig", added.stdout)
        agent = Agent(manager, "far", credential, flags, environment).start()

        job = manager.api.create(batch_job("hello", command=["echo", "from afar"]))
        manager.wait_for_state(job, "Succeeded")
        assert "from afar" in manager.ferry("logs", "hello").stdout
        assert proxy.targets == {address}
        agent.stop()
        proxy.shutdown()
