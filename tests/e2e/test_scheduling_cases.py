"""The cases of SHARED/cases/scheduling, through a real manager and simulated clusters."""

import pytest
import yaml

from harness import SHARED, annotation, state, wait_until

pytestmark = pytest.mark.shared


class Case:
    """A manager with the objects of a case's step 0. Its jobs come in the later steps."""

    def __init__(self, ferry, name, *arguments):
        text = (SHARED / "cases" / "scheduling" / f"{name}.yaml").read_text()
        self.objects = list(filter(None, yaml.safe_load_all(text)))
        self.jobs = {o["metadata"]["name"]: o for o in self.objects if o["kind"] == "Job"}
        self.manager = ferry.manager(*arguments)
        self.apply(0)

    def add_cluster(self, name="east", gpus=64):
        self.manager.simulated_agent(name, resources=f"nvidia.com/gpu={gpus}")
        return self

    def apply(self, step):
        for item in self.objects:
            if item["metadata"]["labels"]["step"] == str(step):
                self.manager.api.create(item)

    def run(self, step, *names):
        """Applies a step, and waits for these jobs to run."""
        self.apply(step)
        for name in names:
            self.manager.wait_for_state(self.jobs[name], "Running")

    def get(self, name):
        return self.manager.api.get(self.jobs[name])

    def evictions(self):
        """What each job that was preempted was told."""
        events = self.manager.api.list("Event")
        return {
            e["involvedObject"]["name"]: e["message"] for e in events if e["reason"] == "Preempted"
        }

    def expect_evictions(self, **reasons):
        def agree():
            told = {name.replace("-", "_"): text for name, text in self.evictions().items()}
            assert told.keys() == reasons.keys()
            assert all(reasons[name] in text for name, text in told.items()), told
            return True

        wait_until(agree)

    def why(self, name):
        return self.manager.ferry("why", name, check=False).stdout


def test_victims_on_two_clusters(ferry):
    case = Case(ferry, "victims_on_two_clusters").add_cluster("east", 8).add_cluster("west", 8)
    case.run(1, "low-1")
    case.run(2, "low-2")
    clusters = {annotation(case.get(name), "ferry.dev/cluster") for name in ("low-1", "low-2")}
    assert clusters == {"east", "west"}
    case.run(3, "urgent")
    case.expect_evictions(low_1="a job of priority 9", low_2="a job of priority 9")


def test_department_first(ferry):
    case = Case(ferry, "department_first")
    case.apply(1)
    case.add_cluster()
    case.manager.wait_for_state(case.jobs["team"], "Running")
    assert state(case.get("outsider")) == "Pending"


def test_eviction_reason(ferry):
    case = Case(ferry, "eviction_reason").add_cluster()
    case.run(1, "outsider")
    case.run(2, "team")
    case.expect_evictions(outsider="cohort dept took back the quota that it had lent")


def test_reclaim_before_own(ferry):
    case = Case(ferry, "reclaim_before_own").add_cluster()
    case.run(1, "own", "guest")
    case.run(2, "urgent")
    case.expect_evictions(guest="ClusterQueue team took back")


def test_own_and_borrowed_victims(ferry):
    case = Case(ferry, "own_and_borrowed_victims", "--fair-sharing").add_cluster()
    case.run(1, "x-low", "y-1", "y-2")
    case.run(2, "urgent")
    case.expect_evictions(x_low="a job of priority 9", y_2="under fair sharing")


def test_zero_weight_preemption(ferry):
    case = Case(ferry, "zero_weight_preemption", "--fair-sharing").add_cluster()
    case.run(1, "y-1", "y-2")
    case.run(2, "new")
    case.expect_evictions(y_2="ClusterQueue x has a lower share")


def test_non_preempting_class(ferry):
    case = Case(ferry, "non_preempting_class").add_cluster()
    case.run(1, "low")
    case.apply(2)
    assert "PriorityClass polite has preemptionPolicy: Never" in case.why("polite")
    assert state(case.get("low")) == "Running"
    case.manager.api.delete(case.jobs["low"])
    case.manager.wait_for_state(case.jobs["polite"], "Running")
    case.expect_evictions()


def test_hold_blocks_higher_priority(ferry):
    case = Case(ferry, "hold_blocks_higher_priority").add_cluster()
    case.jobs["guest"]["metadata"]["annotations"]["ferry.dev/simulated-stop-seconds"] = "600"
    case.jobs["guest"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 600
    case.run(1, "guest")
    case.apply(2)
    case.manager.wait_for_state(case.jobs["guest"], "Stopping")
    case.run(3, "urgent")
    assert (state(case.get("guest")), state(case.get("mid"))) == ("Stopping", "Pending")


def test_one_pod_per_node(ferry):
    case = Case(ferry, "one_pod_per_node").add_cluster(gpus=8)
    case.run(1, "low")
    case.apply(2)
    assert "no cluster can run it as configured" in case.why("urgent")
    assert state(case.get("low")) == "Running"
    case.expect_evictions()
