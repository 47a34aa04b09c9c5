"""People who submit, hold, resume and delete jobs, and repeat a request until it is answered."""

import http.client
import json
import time

from harness import batch_job, url, wait_until

BACKLOG = 120
PRIORITY = "kueue.x-k8s.io/priority-class"


class Users:
    def __init__(self, api, port, journal, random):
        self.connection = http.client.HTTPSConnection(
            "127.0.0.1", port, timeout=300, context=api.tls
        )
        self.token = api.token
        self.journal = journal
        self.random = random
        self.resumptions = {}  # when each held job is due

    def request(self, method, path, body=None):
        """The status, the JSON, and whether an earlier try may have been carried out."""
        form = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{form}"}
        tries = 0

        def send():
            nonlocal tries
            tries += 1
            try:
                self.connection.request(method, path, body and json.dumps(body), headers)
                reply = self.connection.getresponse()
                answer = json.loads(reply.read())
            except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
                self.connection.close()
                raise AssertionError(error) from error
            assert reply.status not in (429, 503), answer
            return reply.status, answer, tries > 1

        return wait_until(send, f"an answer to {method} {path}", timeout=300)

    def submit(self, name, queue, work=":", priority=None, cpu=1):
        self.journal.note("submitted", name, queue, priority or "")
        job = batch_job(
            name,
            queue=queue,
            labels={PRIORITY: priority} if priority else None,
            command=self.journal.command(name, work),
            cpu=cpu,
            terminationGracePeriodSeconds=600,
        )
        status, answer, repeated = self.request("POST", url("Job"), job)
        if status == 409 and repeated:
            status, answer, _ = self.request("GET", url(job))
        assert status in (200, 201), answer
        self.journal.note("accepted", name, answer["metadata"]["uid"])

    def submit_any(self, name):
        """Most jobs end at once. Those of the contested queue last long enough to be preempted."""
        draw = self.random.random()
        nap = f"sleep {self.random.uniform(0.2, 1.5):.2f} & wait"
        if draw < 0.02:
            self.submit(name, "contested", priority="high", cpu=self.journal.quotas["contested"])
        elif draw < 0.12:
            self.submit(name, "contested", nap, priority="low")
        else:
            self.submit(name, "calm", nap if draw < 0.3 else ":")

    def set_hold(self, name, value):
        patch = {"metadata": {"annotations": {"ferry.dev/hold": value}}}
        status, answer, _ = self.request("PATCH", url("Job", name), patch)
        assert status == 200, f"{name} was accepted, but: {answer}"

    def hold(self, name):
        self.journal.note("held", name)
        self.set_hold(name, "true")
        self.resumptions[name] = time.monotonic() + self.random.choice((0, 0.1, 2))

    def delete(self, name):
        self.journal.note("deleted", name)
        self.resumptions.pop(name, None)
        path = url("Job", name) + "?propagationPolicy=Background"
        status, answer, repeated = self.request("DELETE", path)
        assert status == 200 or (status == 404 and repeated), f"{name} was accepted, but: {answer}"

    def meddle(self, spared):
        """Holds or deletes a job, more often a running one."""
        self.journal.read()
        pool = self.journal.running if self.random.random() < 0.7 else self.journal.open
        if names := sorted((pool & self.journal.open) - spared):
            self.random.choice((self.hold, self.hold, self.delete))(self.random.choice(names))

    def resume_due(self):
        for name, due in list(self.resumptions.items()):
            if due <= time.monotonic():
                self.set_hold(name, None)
                del self.resumptions[name]
