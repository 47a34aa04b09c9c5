"""Loopback TCP proxies, and the links by which what passes through them is cut or stalled."""

import contextlib
import socket
import threading


def hang_up(*connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


class Link:
    """A stretch of network. A connection may cross several."""

    def __init__(self):
        self.connections = set()
        self.refusing = False
        # While one of these is clear, bytes in that direction wait, and so does a hang-up.
        self.requests_pass = threading.Event()
        self.replies_pass = threading.Event()
        self.mend()

    def cut(self):
        """Ends every connection, dropping what was held up, and takes no more until mend()."""
        self.refusing = True
        for pair in self.connections.copy():
            hang_up(*pair)

    def stall(self):
        """Neither end hears anything until mend(), which delivers all that was held up."""
        self.requests_pass.clear()
        self.replies_pass.clear()

    def mend(self):
        self.refusing = False
        self.requests_pass.set()
        self.replies_pass.set()


class Switch:
    """Joins each client to the first of `routes(client)` that accepts it.

    A route is a port on loopback and the links on the way there.
    """

    def __init__(self, routes):
        self.routes = routes
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with self.listener, contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError):
            for port, links in self.routes(client):
                if any(link.refusing for link in links):
                    continue
                try:
                    server = socket.create_connection(("127.0.0.1", port))
                except (ConnectionRefusedError, ConnectionResetError):
                    continue
                with server:
                    self.join(client, server, links)
                return

    def join(self, client, server, links):
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for link in links:
            link.connections.add((client, server))
        if any(link.refusing for link in links):  # It was cut while this connection was made.
            hang_up(client, server)
        replies = (server, client, [link.replies_pass for link in links])
        other = threading.Thread(target=self.copy, args=replies, daemon=True)
        other.start()
        self.copy(client, server, [link.requests_pass for link in links])
        other.join()
        for link in links:
            link.connections.discard((client, server))

    @staticmethod
    def copy(source, sink, gates):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and all(gate.wait() for gate in gates):
                sink.sendall(data)
        for gate in gates:
            gate.wait()
        hang_up(source, sink)

    def close(self):
        hang_up(self.listener)


class Proxy(Link):
    """A link with a port of its own, which leads to one other port."""

    def __init__(self, target_port):
        super().__init__()
        self.switch = Switch(lambda client: [(target_port, [self])])
        self.port = self.switch.port
        self.url = self.switch.url

    def close(self):
        self.switch.close()
        self.cut()
        self.mend()
