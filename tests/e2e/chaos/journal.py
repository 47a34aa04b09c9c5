"""What really happened, as told by the jobs and their users and never by Ferry.

All append lines to one file, so its order is the order of events and no clock is needed. A user
writes before sending a request, and a job after it starts and before it exits.
"""

from collections import Counter
from dataclasses import dataclass

# $1 is the journal, $2 the job's name and $3 its work. A stopped job takes $linger seconds to
# leave, as if saving a checkpoint, and exits with 0, which must not pass for success.
SCRIPT = """
journal=$1 name=$2 linger=0.3
note() { echo "$1 $name $FERRY_CONTAINER_ID" >> "$journal"; }
trap 'note signalled; sleep $linger; note stopped; exit 0' TERM
note started
eval "$3"
trap '' TERM
note finished
"""


@dataclass
class Job:
    queue: str
    cpu: int
    priority: str | None
    uid: str | None = None  # from the reply that accepted it
    run: str | None = None
    finished: bool = False
    deleted: bool = False
    holds: int = 0  # each is the cause of one stop at most
    outranked: bool = False  # a job that may preempt it has been waiting since its last stop


class Journal:
    def __init__(self, path, quotas):
        path.touch()
        self.path = path
        self.quotas = quotas
        self.position = 0
        self.jobs = {}
        self.open = set()  # names of jobs that have neither finished nor been deleted
        self.running = set()
        self.runs = set()
        self.is_blind = False
        self.forgotten = set()
        self.counts = Counter()
        self.violations = []

    def command(self, name, work):
        return ["/bin/sh", "-c", SCRIPT, "job", self.path, name, work]

    def note(self, *words):
        with self.path.open("a") as file:
            file.write(" ".join(words) + "\n")

    def read(self):
        with self.path.open("rb") as file:
            file.seek(self.position)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            self.position += len(line) + 1
            event, name, *rest = line.decode().split()
            self.counts[event] += 1
            getattr(self, f"on_{event}")(name, *rest)

    def require(self, truth, name, complaint):
        if not truth:
            self.violations.append(f"{name}: {complaint} (byte {self.position} of {self.path})")

    def on_fault(self, kind, *details):
        """Most are noted only for whoever has to explain a violation."""
        if kind == "wipe_all_in_silence":
            self.excuse_forgotten()
            self.is_blind = details[0] == "begins"

    def excuse_forgotten(self):
        """With its origin and every disk gone, only its silent cluster knows of a deleted job."""
        if self.is_blind:
            self.forgotten |= {name for name in self.running if self.jobs[name].deleted}

    def on_submitted(self, name, queue, cpu, priority=None):
        self.jobs[name] = Job(queue, int(cpu), priority)
        self.open.add(name)
        self.mark_outranked()

    def mark_outranked(self):
        rivals = [self.jobs[name] for name in self.open]
        if any(job.priority == "high" for job in rivals):
            for job in rivals:
                job.outranked |= job.priority == "low"

    def on_accepted(self, name, uid):
        self.jobs[name].uid = uid

    def on_held(self, name):
        self.jobs[name].holds += 1

    def on_deleted(self, name):
        self.jobs[name].deleted = True
        self.open.discard(name)

    def use_cause(self, name):
        """Why the job's run may be stopped, or None."""
        job = self.jobs[name]
        if job.deleted:
            return "deletion"
        if job.outranked:
            job.outranked = False
            self.mark_outranked()
            return "preemption"
        if job.holds:
            job.holds -= 1
            return "hold"
        return None

    def on_started(self, name, run):
        job = self.jobs[name]
        self.require(job.run is None, name, "two copies ran at once")
        if job.finished:
            # A stop that reaches a process as it exits cannot be told from one that it obeyed.
            self.require(self.use_cause(name), name, "ran again after it had finished")
            self.counts["stopped while exiting"] += 1
            job.finished = False
            if not job.deleted:
                self.open.add(name)
        self.require(run not in self.runs, name, "one attempt ran twice")
        job.run = run
        self.runs.add(run)
        self.running.add(name)
        self.excuse_forgotten()
        charged = self.running - self.forgotten
        sharers = sorted(other for other in charged if self.jobs[other].queue == job.queue)
        load, quota = sum(self.jobs[other].cpu for other in sharers), self.quotas[job.queue]
        self.require(load <= quota, name, f"{job.queue} ran over its quota, with {sharers}")
        self.counts["filled a queue"] += load == quota

    def on_signalled(self, name, run):
        cause = self.use_cause(name)
        self.require(cause, name, "was stopped without a cause")
        self.counts[f"stopped by {cause}"] += 1

    def on_stopped(self, name, run):
        self.jobs[name].run = None
        self.running.discard(name)

    def on_finished(self, name, run):
        self.on_stopped(name, run)
        self.jobs[name].finished = True
        self.open.discard(name)
