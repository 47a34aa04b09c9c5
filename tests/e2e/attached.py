"""An attached manager and its workers, each under its chart's own service account."""

from harness import annotation, condition, wait_until

HOLD = "ferry.dev/hold"


def start_manager(ferry, home, *arguments, **options):
    return ferry.manager("--attach", home.chart_kubeconfig("manager"), *arguments, **options)


def start_agent(manager, name, worker):
    return manager.kubernetes_agent(name, worker, kubeconfig=worker.chart_kubeconfig("agent"))


def wait_for_webhook(home, job):
    """The API server takes a moment to notice a new registration."""
    wait_until(
        lambda: "ferry.dev/managed" in home.api.create(job, dryRun="All")["metadata"]["labels"]
    )


def wait_for_origin(home, job, kind):
    def shown():
        origin = home.api.get(job)
        return condition(origin, kind) and origin

    return wait_until(shown, f"the origin to be {kind}", explain=lambda: home.api.get(job))


def wait_for_placement(home, job, cluster):
    wait_until(
        lambda: annotation(home.api.get(job), "ferry.dev/cluster") == cluster,
        explain=lambda: home.api.get(job),
    )


def set_hold(home, job, value):
    home.api.patch(job, {"metadata": {"annotations": {HOLD: value}}})


def event_reasons(home, item):
    selector = f"involvedObject.name={item['metadata']['name']}"
    return {event["reason"] for event in home.api.list("Event", None, fieldSelector=selector)}
