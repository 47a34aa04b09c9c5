"""Replicas with a process worker, and the steps that stories about them share."""

import re

from attached import set_hold, wait_for_origin, wait_for_webhook
from counted import counted_job, history
from harness import (
    batch_job,
    cluster_queue,
    default_queues,
    local_queue,
    stays,
    url,
    wait_until,
)

ROOM = ("--node-resources", "cpu=100")
ONCE = ["started 1"]
STOPPED = ["started 1", "stopped 1"]
RESTARTED = ["started 1", "stopped 1", "started 2"]


def name_of(job):
    return job["metadata"]["name"]


def on(cluster):
    return {"ferry.dev/cluster-selector": f"ferry.dev/name={cluster}"}


class Site:
    """Replicas, and jobs that are submitted through their cluster and go to "east" by default."""

    def __init__(self, replicas):
        self.replicas = replicas
        self.ferry = replicas.owner
        self.home = replicas.home
        self.folder = replicas.owner.directory
        self.home.api.create_all(default_queues())
        self.agents = {"east": replicas.process_agent("east", *ROOM)}
        wait_for_webhook(self.home, batch_job("probe", queue="default"))

    def add_queue(self, name):
        """It has room for one job."""
        self.home.api.create_all([cluster_queue(name, cpu="100m"), local_queue(name)])

    def submit(self, name, queue="default", cluster="east", **options):
        job = counted_job(name, self.folder, queue=queue, annotations=on(cluster), **options)
        return self.home.api.create(job)

    def submit_script(self, name, script, queue="default", annotations=None):
        annotations = on("east") | (annotations or {})
        command = ["sh", "-c", f"cd '{self.folder}'; {script}"]
        return self.home.api.create(
            batch_job(name, queue=queue, command=command, annotations=annotations)
        )

    def run(self, name, *arguments, **options):
        job = self.submit(name, *arguments, **options)
        self.expect(job, ONCE)
        self.replicas.wait_for_state(job, "Running")
        return job

    def history(self, job):
        return history(self.folder, name_of(job))

    def expect(self, job, lines):
        wait_until(
            lambda: self.history(job) == lines,
            f"{name_of(job)} to have {lines}",
            explain=lambda: (self.history(job), self.replicas.api.find(job)),
        )

    def hold(self, job):
        set_hold(self.home, job, "true")
        self.replicas.wait_for_state(job, "Held")

    def finish(self, job, lines=ONCE):
        (self.folder / f"finish-{name_of(job)}").touch()
        wait_for_origin(self.home, job, "Complete")
        assert self.history(job) == lines

    def attempts(self, job):
        return self.replicas.api.get(f"{url(job)}/details")["attempts"]

    def usage(self, queue):
        status = self.replicas.api.get("ClusterQueue", queue)["status"]
        return status["flavorsUsage"][0]["resources"][0]["total"]

    def wait_for_standbys(self):
        """Until each has all that the leader has committed."""

        def level():
            text = self.replicas.api.request("GET", "/metrics").text
            lags = re.findall(r"^ferry_standby_lag_commits\{.*\} (\S+)$", text, re.MULTILINE)
            return lags.count("0") == len(self.replicas.standbys())

        wait_until(level, "the standbys to have all")

    def writes(self):
        """How often the API server has been asked to write anything but a Lease, even in vain."""
        counts = {}
        text = self.home.api.request("GET", "/metrics").text
        for labels, count in re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", text, re.M):
            if (
                re.search('verb="(POST|PUT|PATCH|APPLY|DELETE)', labels)
                and '"leases"' not in labels
            ):
                counts[labels] = count
        assert any('resource="jobs"' in labels for labels in counts)
        return counts

    def wait_for_quiet(self):
        """Longer than any write-back is put off. Returns the count of writes."""

        def quiet():
            before = self.writes()
            stays(lambda: self.writes() == before, seconds=3.5)
            return before

        return wait_until(quiet, "the writes to end")
