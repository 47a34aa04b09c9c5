"""A loopback TCP proxy that can cut or stall what passes through it."""

import contextlib
import socket
import threading


def hang_up(*connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self, target_port):
        self.target = ("127.0.0.1", target_port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.connections = set()
        self.refusing = False
        # While one of these is clear, bytes in that direction wait, and so does a hang-up.
        self.requests_pass = threading.Event()
        self.replies_pass = threading.Event()
        self.mend()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with self.listener, contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError):
            if self.refusing:
                return
            with socket.create_connection(self.target) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections.add((client, server))
                replies = (server, client, self.replies_pass)
                other = threading.Thread(target=self.copy, args=replies, daemon=True)
                other.start()
                self.copy(client, server, self.requests_pass)
                other.join()
                self.connections.discard((client, server))

    @staticmethod
    def copy(source, sink, gate):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and gate.wait():
                sink.sendall(data)
        gate.wait()
        hang_up(source, sink)

    def cut(self):
        """Ends every connection, dropping what was held up, and takes no more until mend()."""
        self.refusing = True
        for pair in self.connections.copy():
            hang_up(*pair)

    def mend(self):
        self.refusing = False
        self.requests_pass.set()
        self.replies_pass.set()

    def close(self):
        hang_up(self.listener)
        self.cut()
        self.mend()
