"""People who submit, hold, resume and delete jobs, and repeat a request until it is answered.

Requests go in the background, one at a time for each job, so one that hangs holds up no other.
"""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import batch_job, url, wait_until

PRIORITY = "kueue.x-k8s.io/priority-class"
SUBMITTERS = 4


class Users:
    """Users of a manager's own API, which they reach at `port`."""

    TRY_AGAIN = (429, 503)

    def __init__(self, api, port, journal, random):
        self.api = api
        self.port = port
        self.journal = journal
        self.random = random
        self.resumptions = {}  # when each held job is due
        self.errands = {}  # by job, the request that is under way
        self.pool = ThreadPoolExecutor(8 * SUBMITTERS)
        self.connections = {}  # by thread
        self.closed = False

    def send(self, method, path, body):
        thread = threading.get_ident()
        if thread not in self.connections:
            self.connections[thread] = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=300, context=self.api.tls
            )
        connection = self.connections[thread]
        form = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {self.api.token}",
            "Content-Type": f"application/{form}",
        }
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read())
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            connection.close()
            raise AssertionError(error) from error

    def request(self, method, path, body=None):
        """The status, the JSON, and whether an earlier try may have been carried out."""
        tries = 0

        def answered():
            nonlocal tries
            if self.closed:
                raise RuntimeError("the test has ended")
            tries += 1
            status, answer = self.send(method, path, body)
            assert status not in self.TRY_AGAIN, answer
            return status, answer, tries > 1

        return wait_until(answered, f"an answer to {method} {path}", timeout=300)

    def begin(self, name, errand, *arguments):
        if name in self.errands:
            self.errands.pop(name).result()
        self.errands[name] = self.pool.submit(errand, *arguments)

    def create(self, job):
        status, answer, repeated = self.request("POST", url("Job"), job)
        if status == 409 and repeated:
            status, answer, _ = self.request("GET", url(job))
        assert status in (200, 201), answer
        self.journal.note("accepted", job["metadata"]["name"], answer["metadata"]["uid"])

    def set_hold(self, name, value):
        patch = {"metadata": {"annotations": {"ferry.dev/hold": value}}}
        status, answer, _ = self.request("PATCH", url("Job", name), patch)
        assert status == 200, f"{name} was accepted, but: {answer}"

    def remove(self, name):
        path = url("Job", name) + "?propagationPolicy=Background"
        status, answer, repeated = self.request("DELETE", path)
        assert status == 200 or (status == 404 and repeated), f"{name} was accepted, but: {answer}"

    def submit(self, name, queue, work=":", priority=None, cpu=1):
        self.journal.note("submitted", name, queue, str(cpu), priority or "")
        job = batch_job(
            name,
            queue=queue,
            labels={PRIORITY: priority} if priority else None,
            command=self.journal.command(name, work),
            cpu=cpu,
            terminationGracePeriodSeconds=600,
        )
        self.begin(name, self.create, job)

    def nap(self):
        return f"sleep {self.random.uniform(0.2, 1.5):.2f} & wait"

    def submit_any(self, name):
        """Most jobs end at once. Those of the contested queue last long enough to be preempted."""
        draw = self.random.random()
        if draw < 0.02:
            self.submit(name, "contested", priority="high", cpu=self.journal.quotas["contested"])
        elif draw < 0.12:
            self.submit(name, "contested", self.nap(), priority="low")
        else:
            self.submit(name, "calm", self.nap() if draw < 0.3 else ":")

    def hold(self, name):
        self.journal.note("held", name)
        self.begin(name, self.set_hold, name, "true")
        self.resumptions[name] = time.monotonic() + self.random.choice((0, 0.1, 2))

    def delete(self, name):
        self.journal.note("deleted", name)
        self.resumptions.pop(name, None)
        self.begin(name, self.remove, name)

    def meddle(self, names):
        """Holds or deletes one of these jobs."""
        if names := sorted((names & self.journal.open) - self.errands.keys()):
            self.random.choice((self.hold, self.hold, self.delete))(self.random.choice(names))

    def follow_up(self):
        """Raises what went wrong with a request, and resumes the jobs that are due."""
        for name in [name for name, errand in self.errands.items() if errand.done()]:
            self.errands.pop(name).result()
        for name, due in list(self.resumptions.items()):
            if due <= time.monotonic() and name not in self.errands:
                self.begin(name, self.set_hold, name, None)
                del self.resumptions[name]

    @property
    def can_submit(self):
        return len(self.errands) < SUBMITTERS

    @property
    def done(self):
        return not self.errands and not self.resumptions

    def close(self):
        self.closed = True
        self.pool.shutdown(wait=False, cancel_futures=True)
        for connection in list(self.connections.values()):
            connection.close()


class ClusterUsers(Users):
    """Users of an attached cluster, whose API server fails a request if the webhook does."""

    TRY_AGAIN = (429, 500, 503, 504)

    def send(self, method, path, body):
        """They do not wait out the 10 s for which a paused replica can hold the webhook's call."""
        return super().send(method, f"{path}{'&' if '?' in path else '?'}timeout=3s", body)

    def nap(self):
        """Some jobs run, or take to stop, for as long as a change of leader lasts."""
        if self.random.random() < 0.7:
            return super().nap()
        seconds, linger = self.random.uniform(2, 8), self.random.uniform(0.3, 6)
        return f"linger={linger:.2f}; sleep {seconds:.2f} & wait"
