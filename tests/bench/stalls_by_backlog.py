"""How long others wait while an edit or a fault bears on many jobs at once."""

import resource
import signal
import time

import manifests
from builds import on_each_build, sized
from fleet import FEW_SHAPES, Fleet, user
from harness import batch_job, url
from harness.objects import build
from measure import cpu_seconds, happens, peak_mib, ready_clusters, stopped, until, waiting
from probe import probed, probing

RETURN_PATIENCE = 45


def edit_runtime(fleet):
    """The edit changes where each TrainJob may run."""
    path = "/spec/template/spec/replicatedJobs/0/template/spec/template/spec/nodeSelector"
    edit = [{"op": "add", "path": path, "value": manifests.node_labels(0)}]
    return probed(fleet.manager, lambda: fleet.api.patch(manifests.runtime(), edit))


def relabel_config_map(fleet):
    submitter = user(fleet.manager, "editor")
    settings = build("ConfigMap", manifests.SETTINGS, "default", data={"LEVEL": "info"})
    with probing(fleet.manager) as result:
        submitter.create(settings)
        submitter.patch(settings, {"metadata": {"labels": {"ferry.dev/copy": "true"}}})
    return result


def add_limit_range(fleet):
    limits = [{"type": "Container", "defaultRequest": {"ephemeral-storage": "1Gi"}}]
    limit_range = build("LimitRange", "defaults", "default", spec={"limits": limits})
    with probing(fleet.manager) as result:
        fleet.api.create(limit_range)
    with probing(fleet.manager) as removal:
        fleet.api.delete(limit_range)
    return max(result, removal, key=lambda each: each["wait_manager_ms"])


def edit_overrides(fleet):
    template = {"spec": {"tolerations": [{"key": "infiniband", "operator": "Exists"}]}}
    edit = {"spec": {"overrides": [{"template": template}]}}
    return probed(fleet.manager, lambda: fleet.api.patch(url("WorkerCluster", "c0"), edit))


def fill_disk(fleet):
    """A limit on the size of the manager's files stands in for a full disk."""
    pid, job = fleet.manager.pid, batch_job("refused", queue="full")
    with probing(fleet.manager) as result:
        limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        statuses = [fleet.api.request("POST", url("Job"), job).status for _ in range(10)]
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
        assert min(statuses) >= 500, f"the full disk gave {statuses}"
        until(lambda: fleet.api.request("POST", url("Job"), job).status == 201, "a write to work")
    fleet.backlog += 1
    return result


@on_each_build
def edits(ferry, scale):
    """With 50,000 jobs waiting."""
    fleet, count = Fleet(ferry), sized(50_000, scale)
    fleet.add_full_queue()
    fleet.add_waiting(count, shapes=FEW_SHAPES)
    fleet.check_backlog()
    loads = relabel_config_map, add_limit_range, edit_runtime, edit_overrides, fill_disk
    results = {each.__name__: each(fleet) for each in loads}
    fleet.check_backlog()
    return {"waiting": count, **results}


def submit_cost_ms(fleet, prefix, scale):
    """The manager's CPU for a job of a new shape that has to wait. They come one at a time."""
    count, cpu = max(sized(1000, scale), manifests.PATTERNS), cpu_seconds(fleet.manager)
    fleet.add_waiting(count, prefix, connections=1)
    return round(1000 * (cpu_seconds(fleet.manager) - cpu) / count, 3)


def fill_with_differing(fleet, count, scale):
    """Fills the full queue with jobs that all differ, and compares a submit before and after."""
    fleet.add_full_queue()
    with_none = submit_cost_ms(fleet, "early-", scale)
    memory = peak_mib(fleet.manager)
    with probing(fleet.manager) as filling:
        seconds = fleet.add_waiting(count)["seconds"]
    with_all = submit_cost_ms(fleet, "late-", scale)
    fleet.check_backlog()
    return {
        "waiting": fleet.backlog,
        "manager_peak_mib": peak_mib(fleet.manager),
        "bytes_per_job": round((peak_mib(fleet.manager) - memory) * 2**20 / count),
        "submit_cpu_ms": {"with_none": with_none, "with_all": with_all},
        "submit_ratio": round(with_all / with_none, 2),
        "submitted_per_s": round(count / seconds),
        "filling": filling,
    }


@on_each_build
def differing(ferry, scale):
    """20,000 waiting jobs that all differ, which is about as many as the release can take."""
    return fill_with_differing(Fleet(ferry), sized(20_000, scale), scale)


def return_agent(fleet, pause):
    """A simulated agent keeps nothing, so it needs every manifest again.

    It is back once it has started a job that came after them. `pause` runs between the checks.
    """
    [agent] = fleet.agents
    agent.kill()
    until(lambda: ready_clusters(fleet.manager) == 0, "the agent to be missed")
    with probing(fleet.manager, patience=10) as result:
        start = time.monotonic()
        agent.start()
        job = fleet.add_single()
        back = happens(lambda: pause(agent) or fleet.is_running(job), RETURN_PATIENCE)
        result["back_after_s"] = round(time.monotonic() - start, 1) if back else None
    return result | {"manager_peak_mib": peak_mib(fleet.manager)}


def hold_up(agent):
    """Leaves it about a third of its time."""
    agent.send_signal(signal.SIGSTOP)
    time.sleep(0.2)
    agent.send_signal(signal.SIGCONT)
    time.sleep(0.08)


@on_each_build
def busy_cluster(ferry, scale):
    """One cluster runs 20,000 jobs of 15 KB. Its agent returns, then slowly; it is forgotten."""
    count = sized(20_000, scale)
    fleet = Fleet(ferry, clusters=1, nodes=max(count // 2, 10))
    fleet.add_running(count, sizes=manifests.LARGEST_SIZE, shapes=FEW_SHAPES)
    results = {
        "agent_returns": return_agent(fleet, lambda agent: None),
        "agent_reads_slowly": return_agent(fleet, hold_up),
    }
    assert stopped(fleet.manager) == 0
    fleet.agents[0].kill()
    with probing(fleet.manager) as results["forget"]:
        fleet.manager.ferry("cluster", "forget", "c0", "--force")
        until(lambda: waiting(fleet.manager) == count + 2, "the jobs to wait again", pause=0.2)
    return {"running": count, **results}
