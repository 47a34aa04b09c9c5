"""Jobs whose pods mislead: one is done with a pod still there, and one is broken with enough."""

import pytest

from gpu_fleet import QUEUE, Fleet, batch, gang, name_of, node_of, start_worker
from harness import condition, job_set, stage, stays, wait_until
from test_healing_kubernetes import IMPATIENT, kill_nodes

RERUN = {"ferry.dev/rerun-finished": "true"}
RETRIES = {"completionMode": "Indexed", "backoffLimit": 3}


@pytest.fixture(scope="module")
def workers(module_ferry):
    return {"east": start_worker(module_ferry, "JobSet")}


@pytest.fixture
def fleet(ferry, workers):
    fleet = Fleet(ferry, workers)
    yield fleet
    fleet.close()


def finish_beside_a_stranded_pod(fleet, job):
    """Returns the job, and the pod that was replaced."""
    job, (_, lost) = fleet.run(job, 2)
    kill_nodes(fleet.east, lost)
    wait_until(lambda: len(fleet.east.kubelet.started) == 3)
    fleet.east.kubelet.finish(
        [pod for pod in fleet.east.pods(job) if name_of(pod) != name_of(lost)]
    )
    return job, lost


def test_a_job_has_succeeded_though_a_stranded_pod_keeps_it_from_completing(fleet):
    fleet.attach()
    fleet.start({"east": 3})
    job = batch("done", pods=2, spec=RETRIES, tolerations=IMPATIENT, annotations=RERUN)
    job, lost = finish_beside_a_stranded_pod(fleet, job)

    origin = fleet.wait_for_state(job, "Succeeded")
    assert condition(origin, "Complete") and origin["status"]["completionTime"]
    assert (origin["status"]["succeeded"], origin["status"]["completedIndexes"]) == (2, "0,1")
    assert not condition(fleet.east.api.get("Job", "done", "team-a"), "Complete")
    fleet.wait_for_charge(8)
    assert name_of(lost) in fleet.manager.ferry("holdups").stdout

    fleet.manager.ferry("node", "forget", "east", node_of(lost))
    fleet.wait_for_charge(0)
    assert len(fleet.attempts(job)) == 1 and len(fleet.east.kubelet.started) == 3


def test_a_job_set_that_has_done_its_work_waits_for_its_stranded_pod(fleet):
    fleet.start({"east": 3})
    work = stage("work", pods=2, gpu=8, spec=RETRIES, tolerations=IMPATIENT)
    job, lost = finish_beside_a_stranded_pod(
        fleet, job_set("wrapped", work, annotations=RERUN, **QUEUE)
    )
    wait_until(lambda: str(fleet.attempts(job)[0]["pods"]).count("'phase': 'Succeeded'") == 2)
    fleet.configure("east", recoveryTimeout="1s")
    stays(lambda: fleet.state(job) == "Running", seconds=3)

    fleet.east.kubelet.revive(node_of(lost))
    fleet.wait_for_state(job, "Succeeded")
    assert len(fleet.attempts(job)) == 1 and len(fleet.east.kubelet.started) == 3


def test_a_job_has_failed_though_a_pod_takes_long_to_end(fleet):
    fleet.attach()
    fleet.start({"east": 2}, recoveryTimeout="1s")
    fleet.east.kubelet.stop_seconds = 3600
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1]}}
    policy = {"podFailurePolicy": {"rules": [rule]}}
    job, pods = fleet.run(batch("slow", pods=2, spec=policy, terminationGracePeriodSeconds=3600), 2)
    fleet.east.kubelet.finish(pods[:1], 1)
    fleet.east.kubelet.set_unhealthy_gpus(node_of(pods[0]), 1)  # or the agent waits for such news

    origin = fleet.wait_for_state(job, "Failed")
    assert {each["reason"] for each in origin["status"]["conditions"][-2:]} == {"PodFailurePolicy"}
    assert not condition(fleet.east.api.get("Job", "slow", "team-a"), "Failed")
    fleet.wait_for_charge(8)
    assert len(fleet.attempts(job)) == 1


def test_an_elastic_job_is_broken_only_by_the_loss_of_its_rendezvous(fleet):
    fleet.start({"east": 5}, on_node_lost="Requeue", recoveryTimeout="1s")
    policy = {"minReplicas": 1, "maxReplicas": 3, "maxRestarts": 10}
    job = gang("elastic", 4, spec={"elasticPolicy": policy})
    del job["spec"]["pytorchReplicaSpecs"]["Master"]
    job, pods = fleet.run(job, 3)
    host, _, last = sorted(pods, key=name_of)

    kill_nodes(fleet.east, last)
    stays(lambda: fleet.state(job) == "Running", seconds=3)
    kill_nodes(fleet.east, host)
    wait_until(lambda: len(fleet.attempts(job)) == 2, explain=lambda: fleet.why(job))
    first = fleet.attempts(job)[0]
    assert first["reason"] == "BrokenGang"
    assert "elastic-worker-0, which the others cannot work without" in first["message"]
    assert "RAN FOR" in fleet.ask("describe", job)
