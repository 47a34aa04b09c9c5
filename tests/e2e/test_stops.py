"""What a stop keeps on process workers, and what else a job is spared."""

import json

import pytest

from harness import (
    annotation,
    batch_job,
    cluster_queue,
    cluster_set,
    default_queues,
    job_set,
    local_queue,
    priority_class,
    pytorch_job,
    resource_flavor,
    stage,
    state,
    stays,
    url,
    wait_until,
)
from harness.processes import is_running

PRIORITY = "kueue.x-k8s.io/priority-class"
SELECTOR = "ferry.dev/cluster-selector"
INDEXED = {"completionMode": "Indexed", "parallelism": 1, "completions": 3}


@pytest.fixture(scope="module")
def shared_manager(module_ferry):
    """Jobs go to east before west. The queue "tight" has 1 CPU, and preempts."""
    manager = module_ferry.manager()
    preempts = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    manager.api.create_all(
        [
            resource_flavor(),
            cluster_set("ordered", ["east", "west"], strategy="Ordered"),
            cluster_queue(cluster_set="ordered"),
            cluster_queue("tight", cluster_set="ordered", cpu=1, spec=preempts),
            local_queue(),
            local_queue("tight"),
            priority_class("urgent", 1),
        ]
    )
    for name in ("east", "west"):
        manager.process_agent(name, "--node-resources", "cpu=16,memory=64Gi")
    return manager


@pytest.fixture
def manager(shared_manager):
    yield shared_manager
    for kind in ("Job", "JobSet", "PyTorchJob"):
        for job in shared_manager.api.list(kind):
            shared_manager.api.delete(job)


def shell(script):
    return ["sh", "-c", script]


def attempts(manager, job):
    return manager.api.get(f"{url(job)}/details")["attempts"]


def lines(path):
    return path.read_text().split() if path.exists() else []


def until(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def hold(manager, job):
    manager.ferry("suspend", job["metadata"]["name"])
    manager.wait_for_state(job, "Held")


@pytest.mark.parametrize("cause", ["Held", "Preempted", "DeadlineExceeded"])
def test_the_whole_log_of_a_stopped_attempt_stays(manager, cause):
    script = "trap 'echo saved; exit 0' TERM; seq 5000; sleep 600 & wait"
    limit = {"kueue.x-k8s.io/max-exec-time-seconds": "2"} if cause == "DeadlineExceeded" else {}
    job = batch_job("talker", queue="tight", cpu=1, labels=limit, command=shell(script))
    job = manager.api.create(job)
    wait_until(lambda: "5000" in manager.ferry("logs", "talker", check=False).stdout)
    if cause == "Held":
        hold(manager, job)
    elif cause == "Preempted":
        urgent = {PRIORITY: "urgent"}
        manager.api.create(batch_job("urgent", queue="tight", cpu=1, labels=urgent))
        wait_until(lambda: len(attempts(manager, job)) == 2)
    else:
        manager.wait_for_state(job, "Failed")
    assert attempts(manager, job)[0]["reason"] == cause
    log = manager.ferry("logs", "talker", "--attempt", "1", "--no-prefix").stdout.split()
    assert log == [*map(str, range(1, 5001)), "saved"]


def test_a_job_that_is_stopped_in_its_init_container_shows_that_log_and_why_it_waits(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.process_agent("only")
    script = "trap 'exit 0' TERM; echo fetching; sleep 600 & wait"
    fetch = {"name": "fetch", "image": "example.test/fetch:1", "command": shell(script)}
    job = manager.api.create(batch_job("early", initContainers=[fetch]))
    wait_until(lambda: "init container fetch" in manager.ferry("why", "early").stdout)

    agent.kill()
    manager.ferry("suspend", "early")
    manager.ferry("resume", "early")
    wait_until(lambda: "only is not connected" in manager.ferry("why", "early").stdout)
    assert "It has been resumed" in manager.ferry("why", "early").stdout
    agent.start()
    wait_until(lambda: len(attempts(manager, job)) == 2)
    assert manager.ferry("logs", "early", "--attempt", "1", "--no-prefix").stdout == "fetching\n"


def sweep(tmp_path, **options):
    """Its last index waits for the file "go", and exits with 0 when it is told to end."""
    index = "$JOB_COMPLETION_INDEX"
    script = f"trap 'exit 0' TERM; echo {index} >>{tmp_path}/ran; "
    script += f"[ {index} != 2 ] || {until(tmp_path / 'go')}"
    return batch_job("sweep", spec=INDEXED, command=shell(script), **options)


def test_finished_indexes_do_not_run_again_after_a_restart_or_on_another_cluster(manager, tmp_path):
    job = manager.api.create(sweep(tmp_path))
    wait_until(lambda: lines(tmp_path / "ran") == ["0", "1", "2"])
    hold(manager, job)
    manager.restart()
    (tmp_path / "go").touch()
    manager.api.patch(job, {"metadata": {"annotations": {SELECTOR: "ferry.dev/name=west"}}})
    manager.ferry("resume", "sweep")
    status = manager.wait_for_state(job, "Succeeded")["status"]
    assert lines(tmp_path / "ran") == ["0", "1", "2", "2"]
    assert (status["succeeded"], status["completedIndexes"]) == (3, "0-2")
    assert "skips 2 finished pods" in manager.ferry("describe", "sweep").stdout


def test_a_job_may_ask_to_start_afresh(manager, tmp_path):
    job = manager.api.create(sweep(tmp_path, annotations={"ferry.dev/rerun-finished": "true"}))
    wait_until(lambda: lines(tmp_path / "ran") == ["0", "1", "2"])
    hold(manager, job)
    (tmp_path / "go").touch()
    manager.ferry("resume", "sweep")
    manager.wait_for_state(job, "Succeeded")
    assert lines(tmp_path / "ran") == ["0", "1", "2"] * 2


def test_a_finished_stage_counts_only_on_its_machine_which_the_job_prefers(manager, tmp_path):
    ran = tmp_path / "ran"
    fetch = stage("fetch", command=shell(f"echo fetch >>{ran}"))
    script = f"echo train >>{ran}; {until(tmp_path / 'go')}"
    train = stage("train", after="fetch", command=shell(script))
    only_west = {SELECTOR: "ferry.dev/name=west"}
    job = manager.api.create(job_set("stages", fetch, train, annotations=only_west))

    def run_again(selector, expected):
        hold(manager, job)
        manager.api.patch(job, {"metadata": {"annotations": {SELECTOR: selector}}})
        ran.unlink()
        manager.ferry("resume", "stages")
        wait_until(lambda: "train" in lines(ran))
        assert [attempts(manager, job)[-1]["cluster"], *lines(ran)] == expected

    wait_until(lambda: lines(ran) == ["fetch", "train"])
    run_again(None, ["west", "train"])
    run_again("ferry.dev/name=east", ["east", "fetch", "train"])
    assert "could not start on cluster west" in manager.ferry("describe", "stages").stdout
    (tmp_path / "go").touch()
    manager.wait_for_state(job, "Succeeded")


def late_rank(name, tmp_path):
    script = f"[ $RANK = 0 ] || {{ {until(tmp_path / 'go')}; echo written | tee {tmp_path}/out; }}"
    return pytorch_job(name, queue="tight", cpu="500m", command=shell(script))


def test_a_rank_that_outlives_a_success_finishes_and_stays_charged(manager, tmp_path):
    job = manager.api.create(late_rank("late", tmp_path))
    manager.wait_for_state(job, "Succeeded")
    follower = manager.api.create(batch_job("next", queue="tight", cpu=1, command=["true"]))
    manager.restart()
    reader = manager.spawn_ferry("logs", "late", "-f")
    # Longer than `ferry logs -f` waits for the pods of an attempt that has ended.
    stays(lambda: state(manager.api.get(follower)) == "Pending", seconds=12)
    assert "still running" in manager.ferry("why", "late").stdout
    (tmp_path / "go").touch()
    manager.wait_for_state(follower, "Succeeded")
    assert lines(tmp_path / "out") == ["written"]
    assert reader.wait() == 0 and "written" in reader.log()


def test_a_stop_that_arrives_after_the_success_spares_the_late_rank(ferry, tmp_path):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.process_agent("only")
    script = f"cd {tmp_path}; {until('go-$RANK')}; echo $PPID >out-$RANK; exit $((RANK * 7))"
    job = manager.api.create(pytorch_job("raced", command=shell(script.replace("$", "$$"))))
    wait_until(lambda: str(attempts(manager, job)).count("'phase': 'Running'") == 2)
    agent.kill()
    manager.ferry("suspend", "raced")
    (tmp_path / "go-0").touch()
    (supervisor,) = wait_until(lambda: lines(tmp_path / "out-0"))
    wait_until(lambda: not is_running(int(supervisor)))
    agent.start()
    manager.wait_for_state(job, "Succeeded")
    stays(lambda: "still running" in manager.ferry("why", "raced").stdout, seconds=1)
    (tmp_path / "go-1").touch()
    wait_until(lambda: "endedAt" in attempts(manager, job)[0])
    assert "raced-worker-0 failed, with exit code 7" in manager.ferry("why", "raced").stdout


def test_ranks_that_are_still_starting_at_a_success_get_to_run(manager, tmp_path):
    job = pytorch_job("slow", workers=24, cpu="10m", command=["echo", "written"])
    pull = {"name": "pull", "image": "example.test/pull:1"}
    workers = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]
    workers["initContainers"] = [pull | {"command": shell(until(tmp_path / "go"))}]
    manager.wait_for_state(manager.api.create(job), "Succeeded")
    assert "still running" in manager.ferry("why", "slow").stdout
    reader = manager.spawn_ferry("logs", "slow", "-f")
    reader.wait_for_log("written")
    (tmp_path / "go").touch()
    assert reader.wait() == 0 and reader.log().count("written") == 25


def test_a_rank_that_never_ends_is_stopped_after_the_finish_timeout(manager, tmp_path):
    east = url("WorkerCluster", "east")
    manager.api.patch(east, {"spec": {"finishTimeout": "1s"}})
    try:
        job = manager.api.create(late_rank("endless", tmp_path))
        wait_until(lambda: any("endedAt" in attempt for attempt in attempts(manager, job)))
    finally:
        manager.api.patch(east, {"spec": {"finishTimeout": None}})
    assert state(manager.api.get(job)) == "Succeeded"
    assert not (tmp_path / "out").exists()


def test_stored_overrides_that_cannot_be_applied_refuse_on_their_own_cluster_only(ferry):
    manager = ferry.manager()
    ordered = cluster_set("ordered", ["east", "west"], strategy="Ordered")
    manager.api.create_all([resource_flavor(), ordered, cluster_queue(cluster_set="ordered")])
    manager.api.create(local_queue())
    agents = [manager.simulated_agent(name) for name in ("east", "west")]
    template = {"spec": {"containers": [{"name": "main", "ports": [{"name": "web"}]}]}}
    manager.stop()
    manager.query(
        "UPDATE objects SET body = json_set(body, '$.spec.overrides', "
        f"json('{json.dumps([{'template': template}])}')) "
        "WHERE resource = 'workerclusters.ferry.dev' AND name = 'east'"
    )
    manager.start()
    for agent in agents:
        agent.wait_until_ready()

    def submit(name, **options):
        job = batch_job(name, **options)
        job["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
        return manager.api.create(job)

    job = manager.wait_for_state(submit("free", seconds=600), "Running")
    assert annotation(job, "ferry.dev/cluster") == "west"
    bound = submit("bound", annotations={SELECTOR: "ferry.dev/name=east"})
    wait_until(lambda: "overrides of cluster east" in manager.ferry("why", "bound").stdout)
    manager.api.patch(url("WorkerCluster", "east"), {"spec": {"overrides": None}})
    manager.wait_for_state(bound, "Succeeded")
