"""The statuses that a kubelet gives a pod. Each function changes the pod that it is given."""

import secrets

from .stand_in import timestamp

KILLED = 137


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def set_condition(pod, kind, holds, **words):
    conditions = pod["status"].setdefault("conditions", [])
    if not any((old["type"], old["status"]) == (kind, str(holds)) for old in conditions):
        conditions[:] = [old for old in conditions if old["type"] != kind]
        conditions.append(
            {"type": kind, "status": str(holds), "lastTransitionTime": timestamp(), **words}
        )


def set_phase(pod, phase):
    pod["status"]["phase"] = phase
    pod["status"].setdefault("startTime", timestamp())
    set_condition(pod, "PodScheduled", True)
    reason = {"Succeeded": {"reason": "PodCompleted"}, "Failed": {"reason": "PodFailed"}}
    for kind in ("ContainersReady", "Ready"):
        set_condition(pod, kind, phase == "Running", **reason.get(phase, {}))


def created(container):
    identity = {"name": container["name"], "image": container["image"], "imageID": ""}
    return identity | {"ready": False, "restartCount": 0, "state": {}}


def start_container(status):
    status["containerID"] = f"containerd://{secrets.token_hex(32)}"
    status |= {"ready": True, "started": True, "state": {"running": {"startedAt": timestamp()}}}
    return status


def end_container(status, exit_code, reason=None):
    state = status["state"]
    if "terminated" in state:
        return
    ended = {"exitCode": exit_code, "reason": reason or ("Error" if exit_code else "Completed")}
    ended |= {"startedAt": state.get("running", {}).get("startedAt"), "finishedAt": timestamp()}
    ended |= {"containerID": status.get("containerID")}
    status |= {"ready": False, "started": False, "state": {"terminated": ended}}


def start(pod):
    """Init containers have done their work, and sidecars and the others run."""
    spec, status = pod["spec"], pod["status"]
    status["initContainerStatuses"] = []
    for container in spec.get("initContainers", []):
        status["initContainerStatuses"].append(start_container(created(container)))
        if container.get("restartPolicy") != "Always":
            end_container(status["initContainerStatuses"][-1], 0)
    status["containerStatuses"] = [start_container(created(each)) for each in spec["containers"]]
    set_condition(pod, "Initialized", True)
    set_phase(pod, "Running")


def restart(pod, exit_code, reason=None):
    for status in pod["status"]["containerStatuses"]:
        end_container(status, exit_code, reason)
        status |= {"lastState": status["state"], "restartCount": status["restartCount"] + 1}
        start_container(status)


def end(pod, exit_code, reason=None):
    for status in pod["status"].get("initContainerStatuses", []):
        end_container(status, 0)
    for status in pod["status"]["containerStatuses"]:
        end_container(status, exit_code, reason)
    set_phase(pod, "Failed" if exit_code else "Succeeded")


def kill(pod, exit_code):
    """As end(), but containers that never started have no exit code of their own, and no times."""
    if pod["status"].get("containerStatuses"):
        end(pod, exit_code)
        return
    unknown = {"terminated": {"exitCode": KILLED, "reason": "ContainerStatusUnknown"}}
    containers = pod["spec"]["containers"]
    pod["status"]["containerStatuses"] = [created(c) | {"state": unknown} for c in containers]
    set_phase(pod, "Failed")
