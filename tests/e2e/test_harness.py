"""The other tests trust the harness to notice faults and to act like a cluster."""

import pytest

from harness import batch_job, condition, is_running, pytorch_job, require_tool, wait_until
from harness.processes import Daemon, Sandbox

FAULTS = {
    "LeakSanitizer": "for (int i = 0; i < 99; i++) *(volatile char *)malloc(9) = 0;",
    "heap-buffer-overflow": "strcpy(malloc(argc), argv[0]);",
    "runtime error": "return 2147483647 + argc;",
}


@pytest.mark.parametrize("report", FAULTS)
def test_a_sanitizer_report_is_a_problem(tmp_path, report):
    sandbox = Sandbox(tmp_path)
    source = "#include <stdlib.h>\n#include <string.h>\n"
    source += f"int main(int argc, char **argv) {{ {FAULTS[report]} }}"
    sandbox.run(require_tool("cc"), "-fsanitize=address,undefined", "-xc", "-", stdin=source)
    Daemon(sandbox, "faulty", ["./a.out"]).start().wait()
    assert report in "".join(sandbox.close())


def test_an_unclean_exit_is_a_problem_and_detached_processes_are_killed(tmp_path):
    sandbox = Sandbox(tmp_path)
    script = "setsid env -i sleep 600 & echo $!; exec sleep 600"
    daemon = Daemon(sandbox, "careless", ["sh", "-c", script]).start()
    detached = int(wait_until(daemon.log))
    assert "exited with -15" in "".join(sandbox.close())
    assert not is_running(detached)


def test_jobs_run_on_a_cluster_and_the_next_test_finds_it_empty(ferry):
    cluster = ferry.cluster()
    cluster.add_node("node-0")
    cluster.start_workloads()
    for job, outcome in ((pytorch_job("a"), "Succeeded"), (batch_job("b", pods=2), "Complete")):
        cluster.api.create(job)
        pods = cluster.wait_for_pods(job, 2)
        cluster.kubelet.write_log(pods[0], "one\ntwo\n")
        assert cluster.kubectl("logs", pods[0]["metadata"]["name"], "--tail=1").stdout == "two\n"
        cluster.kubelet.finish(pods)
        wait_until(lambda job=job, outcome=outcome: condition(cluster.api.get(job), outcome))

    doomed = cluster.api.create(pytorch_job("doomed"))
    cluster.wait_for_pods(doomed, 2)
    cluster.api.delete(doomed, propagationPolicy="Foreground")
    wait_until(lambda: not cluster.api.find(doomed) and not cluster.pods(doomed))

    assert cluster.stop_workloads() == []
    cluster.plane.reset()
    for kind in ("Node", "Pod", "Job", "PyTorchJob"):
        assert cluster.api.list(kind, None) == []
