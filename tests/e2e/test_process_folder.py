"""A process worker whose data folder is copied, restored or lost."""

import json
import re
import shutil
from pathlib import Path

import pytest

from counted import counted_job, history
from harness import batch_job, default_queues, state, stays, url, wait_until


class Worker:
    def __init__(self, ferry):
        self.ferry = ferry
        self.folder = ferry.directory
        self.manager = ferry.manager()
        self.manager.api.create_all(default_queues())
        self.agent = self.manager.process_agent("lab", "--node-resources", "cpu=8")
        self.data = self.agent.data_dir
        self.backup = self.folder / "backup"

    def start(self, name):
        """A job that may retry, so that a false failure would start it again."""
        job = counted_job(name, self.folder)
        job["spec"]["backoffLimit"] = 3
        job = self.manager.api.create(job)
        wait_until(lambda: history(self.folder, name))
        return self.manager.wait_for_state(job, "Running")

    def copy(self, source, target):
        self.ferry.sandbox.run("cp", "-a", f"{source}/.", target)

    def restore(self):
        shutil.rmtree(self.data)
        self.copy(self.backup, self.data)

    def restore_over_it(self):
        self.copy(self.backup, self.data)

    def lose_attempts(self):
        shutil.rmtree(self.data / "attempts")

    def refusal(self, data):
        command = [data if word == self.data else word for word in self.agent.command]
        result = self.ferry.sandbox.run(*command, check=False, timeout=30)
        assert result.returncode != 0
        return result.stderr

    def finish(self, job):
        name = job["metadata"]["name"]
        (self.folder / f"finish-{name}").touch()
        self.manager.wait_for_state(job, "Succeeded")
        assert history(self.folder, name) == ["started 1"]

    def attempts(self, job):
        return self.manager.api.call("GET", f"{url(job)}/details")["attempts"]


@pytest.fixture
def worker(ferry):
    return Worker(ferry)


def test_an_agent_on_a_copy_is_refused_and_harms_nothing(worker):
    job = worker.start("train")
    worker.copy(worker.data, worker.backup)
    assert "a copy of a folder that another agent is using" in worker.refusal(worker.backup)
    worker.agent.stop()
    assert "whose jobs are still running" in worker.refusal(worker.backup)
    worker.agent.start()
    worker.finish(job)


def test_a_folder_may_be_moved_under_its_jobs(worker):
    job = worker.start("train")
    worker.agent.stop()
    moved = worker.data.rename(worker.folder / "moved")
    worker.agent.command = [moved if w == worker.data else w for w in worker.agent.command]
    worker.agent.start()
    worker.finish(job)


def test_a_folder_from_another_machine_is_refused_until_told(worker):
    worker.agent.stop()
    record = worker.data / "machine.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"name": "gpu-7", "birth": "0"}))
    assert "comes from another machine, gpu-7" in worker.refusal(worker.data)
    record.unlink()
    worker.agent.start()
    worker.finish(worker.start("train"))


@pytest.mark.parametrize("harm", [Worker.restore, Worker.restore_over_it, Worker.lose_attempts])
def test_live_jobs_are_picked_up_again_and_run_once(worker, harm):
    early = worker.start("early")
    worker.copy(worker.data, worker.backup)
    late, held = worker.start("late"), worker.start("held")
    worker.agent.stop()
    harm(worker)
    worker.agent.start()

    worker.manager.ferry("suspend", "held")
    worker.manager.wait_for_state(held, "Held")
    assert history(worker.folder, "held") == ["started 1", "stopped 1"]
    worker.finish(early)
    worker.finish(late)


def test_attempts_lost_under_a_running_agent_keep_their_logs_and_outcomes(worker):
    script = f"echo before; touch {worker.folder}/begun; "
    script += f"until [ -e {worker.folder}/go ]; do sleep 0.05; done; echo after"
    job = worker.manager.api.create(batch_job("talker", command=["sh", "-c", script]))
    wait_until((worker.folder / "begun").exists)
    worker.manager.wait_for_state(job, "Running")
    worker.lose_attempts()
    (worker.folder / "go").touch()
    worker.manager.wait_for_state(job, "Succeeded")
    worker.agent.restart()
    wait_until(
        lambda: (
            re.findall(r"] (.*)", worker.manager.ferry("logs", "talker").stdout)
            == ["before", "after"]
        )
    )


@pytest.mark.parametrize("harm", [Worker.restore, Worker.restore_over_it])
def test_a_job_that_finished_after_the_backup_is_not_run_again(worker, harm):
    job = worker.start("train")
    worker.copy(worker.data, worker.backup)
    worker.finish(job)
    worker.agent.stop()
    harm(worker)
    worker.agent.start()
    worker.finish(worker.start("next"))
    stays(lambda: history(worker.folder, "train") == ["started 1"], seconds=1)
    assert state(worker.manager.api.get(job)) == "Succeeded"
    assert [pod["state"] for pod in worker.attempts(job)[0]["pods"]] == ["Succeeded"]


def cut_short(path):
    path.write_text('{"pha')


@pytest.mark.parametrize("harm", [Path.unlink, cut_short])
def test_a_pod_whose_record_is_harmed_is_neither_failed_nor_run_again_in_silence(worker, harm):
    job = worker.start("train")
    worker.agent.stop()
    (worker.folder / "finish").touch()
    (record,) = worker.data.glob("attempts/*/*/state.json")
    wait_until(lambda: '"phase":"Succeeded"' in record.read_text().replace(" ", ""))
    harm(record)
    worker.agent.start()
    worker.manager.wait_for_state(job, "Succeeded")
    assert worker.attempts(job)[0]["reason"] == "WorkerDataLost"
    assert history(worker.folder, "train") == ["started 1", "started 2"]


def test_an_attempt_that_cannot_be_vouched_for_is_queued_again_at_no_cost(worker):
    """Its first index ends, the record of that is lost, and the second has yet to start."""
    job = counted_job("sweep", worker.folder)
    job["spec"] |= {"completionMode": "Indexed", "completions": 2, "backoffLimit": 0}
    job = worker.manager.api.create(job)
    wait_until(lambda: history(worker.folder, "sweep"))
    worker.manager.wait_for_state(job, "Running")
    worker.agent.stop()
    worker.lose_attempts()
    worker.agent.start()
    (worker.folder / "finish").touch()

    worker.manager.wait_for_state(job, "Succeeded")
    assert history(worker.folder, "sweep") == ["started 1", "started 2"]
    assert worker.attempts(job)[0]["reason"] == "WorkerDataLost"
    assert "restored, copied or deleted" in worker.manager.ferry("describe", "sweep").stdout
