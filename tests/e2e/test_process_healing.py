"""Hangs, slow stops, dead GPUs and stages on a process worker, through a real manager."""

import os

from harness import batch_job, default_queues, job_set, stage, url, wait_until

TWO_GPUS = "0, GPU-a, Test GPU\n1, GPU-b, Test GPU\n"


def start_manager(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=100, memory="1Ti", gpu=2))
    return manager


def start_gpu_agent(manager):
    """Returns the file that its nvidia-smi prints."""
    listing = manager.owner.write("bin/gpus", TWO_GPUS)
    manager.owner.write("bin/nvidia-smi", f"#!/bin/sh\ncat {listing}\n").chmod(0o755)
    manager.process_agent("lab", env={"PATH": f"{listing.parent}:{os.environ['PATH']}"})
    return listing


def shell(script):
    return ["sh", "-c", script]


def attempts(manager, job):
    return manager.api.get(f"{url(job)}/details")["attempts"]


def test_a_silent_job_is_restarted_and_its_log_is_kept(ferry):
    manager = start_manager(ferry)
    manager.process_agent("lab")
    script = 'echo "attempt $FERRY_ATTEMPT"; [ $FERRY_ATTEMPT = 2 ] || exec sleep 3600'
    marks = {"ferry.dev/stall-timeout": "2s"}
    job = manager.api.create(batch_job("hangs", command=shell(script), annotations=marks))
    manager.wait_for_state(job, "Succeeded")

    first, _ = attempts(manager, job)
    assert first["reason"] == "Stalled"
    assert manager.ferry("logs", "hangs", "--attempt", 1).stdout.endswith("] attempt 1\n")


def test_a_drain_gives_a_pod_no_longer_than_the_clusters_limit(ferry):
    manager = start_manager(ferry)
    agent = manager.process_agent("lab")
    manager.api.patch(agent.worker_cluster(), {"spec": {"maxGracePeriod": "1s"}})
    up = ferry.directory / "up"
    script = f"trap 'echo not yet' TERM; touch {up}; while :; do sleep 0.05; done"
    job = batch_job("stubborn", command=shell(script), terminationGracePeriodSeconds=3600)
    manager.wait_for_state(manager.api.create(job), "Running")
    wait_until(up.exists)

    manager.ferry("cluster", "drain", "lab")
    manager.wait_for_state(job, "Pending")
    assert attempts(manager, job)[0]["pods"][0]["exitCode"] == 137
    assert "not yet" in manager.ferry("logs", "stubborn").stdout


def test_a_failure_on_a_dead_gpu_is_not_the_jobs(ferry):
    manager = start_manager(ferry)
    listing = start_gpu_agent(manager)
    script = f"[ $CUDA_VISIBLE_DEVICES = GPU-b ] || ! echo '1, GPU-b, Test GPU' > {listing}"
    job = manager.api.create(batch_job("unlucky", gpu=1, command=shell(script)))
    manager.wait_for_state(job, "Succeeded")
    first, _ = attempts(manager, job)
    assert first["reason"] == "NodeFailure"
    assert "GPU-a" in first["message"] and "GPU-a" in first["firstFailure"]["summary"]

    buggy = manager.api.create(batch_job("buggy", gpu=1, command=["false"]))
    manager.wait_for_state(buggy, "Failed")
    assert len(attempts(manager, buggy)) == 1


def test_stages_take_the_same_gpus_in_turn(ferry):
    manager = start_manager(ferry)
    start_gpu_agent(manager)
    used = ferry.directory / "used"

    def noting(name, **options):
        command = shell(f"echo {name} $CUDA_VISIBLE_DEVICES >> {used}")
        return stage(name, gpu=2, command=command, **options)

    job = job_set("turns", noting("prepare"), noting("train", after="prepare"))
    manager.wait_for_state(manager.api.create(job), "Succeeded")
    assert used.read_text().splitlines() == ["prepare GPU-a,GPU-b", "train GPU-a,GPU-b"]
