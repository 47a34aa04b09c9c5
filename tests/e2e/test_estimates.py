"""Expected run times and estimated starts, as users see them."""

import json
import re

import pytest

from harness import ApiError, batch_job, default_queues, url, wait_until
from harness.releases import RELEASES
from replica_site import Site

EXPECTED = "ferry.dev/expected-run-time"
LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
HOUR = 3_600_000


def details(api, job):
    return api.get(f"{url(job)}/details")


def test_the_commands_give_an_estimated_start_and_change_no_job(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=1))
    manager.simulated_agent("east")
    manifest = ferry.directory / "job.json"
    manifest.write_text(json.dumps(batch_job("job", cpu=1, seconds=3600)))

    def submit(name, *flags, **options):
        return manager.ferry("submit", "-f", manifest, "--name", name, *flags, **options)

    submit("first", "--expect", "2h", "--time", "3h")
    first = manager.wait_for_state(manager.api.get("Job", "first"), "Running")
    assert first["metadata"]["labels"][LIMIT] == "10800"
    told = submit("second", "--time", "10h").stderr
    assert re.search(r"second: estimated start: in about \S+ \(promised within", told)
    assert "Estimated start: in about 12h (likely: " in submit("third", "--dry-run").stdout
    submit("third")
    submit("fourth")
    assert "--expect must be at least 1s" in submit("bad", "--expect", "0", check=False).stderr
    assert EXPECTED in submit("bad", "--expect", "400d", check=False).stderr
    manager.ferry("suspend", "fourth")
    submit("fifth")

    stored = manager.api.get(url("Job"))["items"]
    assert "Estimated start: in about 12h (likely: " in manager.ferry("why", "third").stdout
    assert "have no expected run time" in manager.ferry("why", "fifth").stdout
    header, *rows = manager.ferry("get").stdout.splitlines()
    cells = {row.split()[1]: row[header.index("START") :].strip() for row in rows}
    assert cells.pop("second").endswith("(promised)")
    assert cells == {
        "first": "<none>",
        "third": "~12h (likely)",
        "fourth": "unknown",
        "fifth": "unknown",
    }
    described = manager.ferry("describe", "first").stdout
    assert re.search(r"Expected run: +120m \(declared\)\nExpected end: +\S+Z \(in ", described)
    assert "10h (its time limit)" in manager.ferry("describe", "second").stdout
    assert manager.api.get(url("Job"))["items"] == stored

    edited = manager.kubectl("annotate", "job", "first", "--overwrite", f"{EXPECTED}=1h")
    assert "only if the job is placed again" in edited.stderr
    manager.ferry("delete", "first")
    counted = 'ferry_start_estimates_total{sureness="Promised",outcome="Early"} 1'
    wait_until(lambda: counted in manager.api.request("GET", "/metrics").text)


def test_a_simulation_compares_estimates_with_starts(ferry):
    rows = ["name,submit_s,duration_s,pods,gpus_per_pod,queue,expected_s"]
    rows += ["a,0,3000,1,8,default,3600", "b,0,9000,1,8,default,3600", "c,0,60,1,8,default,60"]
    files = ["--trace", ferry.write("jobs.csv", "\n".join(rows))]
    files += ["-f", ferry.write("queues.yaml", *default_queues(gpu=8))]

    def simulate(*flags):
        return ferry.run("simulate", *files, "--cluster", "x:1:nvidia.com/gpu=8", *flags).stdout

    assert simulate("-o", "csv").startswith("name,start_s,end_s,cluster\n")
    _, a, b, c = (row.split(",") for row in simulate("--estimates", "-o", "csv").splitlines())
    assert (a[4], b[4:6], c[4:6]) == ("", ["Promised", "3600"], ["Likely", "7200"])
    errors = json.loads(simulate("--estimates", "-o", "json"))["estimates"]
    assert [row["medianErrorSeconds"] for row in errors[:2]] == [600, 4800]
    assert re.search(r"^Promised +1 +50m +10m +10m .* 100% +0%$", simulate("--estimates"), re.M)


def test_estimates_and_what_was_learned_outlast_a_failover(ferry):
    site = Site(ferry.replicas(ferry.cluster(), 2))
    replicas = site.replicas
    site.add_queue("narrow")
    with pytest.raises(ApiError, match=f"{EXPECTED}.*must be a duration"):
        site.submit_script("bad", "", annotations={EXPECTED: "soon"})
    for job in [site.submit_script(f"past-{n}", "true", "narrow") for n in range(3)]:
        replicas.wait_for_state(job, "Succeeded")
    running = site.submit_script("running", "sleep 600", "narrow", {EXPECTED: "2h"})
    replicas.wait_for_state(running, "Running")
    waiting = site.submit_script("waiting", "true", "narrow")

    def promised():
        found = replicas.api.find(waiting) and details(replicas.api, waiting)
        return found and found["estimatedStart"]["sureness"] == "Promised" and found

    before = wait_until(promised)
    assert before["runTime"]["basis"] == "Learned"
    assert before["estimatedStart"]["latest"] == site.attempts(running)[0]["expectedEnd"]
    site.wait_for_standbys()
    leader = replicas.leader()
    leader.stop()
    replicas.wait_for_successor(leader)
    after = wait_until(promised)
    assert after["runTime"] == before["runTime"]
    assert after["estimatedStart"]["latest"] == site.attempts(running)[0]["expectedEnd"]
    assert site.attempts(running)[0]["placement"]["runTime"]["milliseconds"] == 2 * HOUR


@pytest.mark.history
def test_jobs_that_wait_through_an_upgrade_get_their_times(ferry):
    ferry.binary = RELEASES[0].require().binary
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    job = manager.api.create(batch_job("old", labels={LIMIT: "3600"}))
    ferry.binary = None
    manager.restart()
    wait_until(
        lambda: (
            details(manager.api, job).get("runTime") == {"basis": "TimeLimit", "milliseconds": HOUR}
        )
    )
