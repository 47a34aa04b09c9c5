"""The dashboard in headless Chromium, against a real manager and agents."""

from types import SimpleNamespace

import pytest

from dashboard import Browser, Dashboard
from harness import (
    annotation,
    batch_job,
    cluster_queue,
    local_queue,
    namespace,
    python_command,
    pytorch_job,
    resource_flavor,
    state,
    wait_until,
)
from harness.objects import build

MARKUP = '<img src=x onerror="alert(1)"></div><script>alert(2)</script>'
ROWS = "a.row-link"
ACTIONS = ".page-heading button"
TRAIN = "job/kubeflow.org/v1/vision/pytorchjobs/train"
ON_EAST = {"ferry.dev/cluster-selector": "ferry.dev/name=east"}


def job_place(name):
    return f"job/batch/v1/default/jobs/{name}"


@pytest.fixture(scope="module")
def chromium(module_ferry):
    browser = Browser(module_ferry)
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.complaints() == []


@pytest.fixture(scope="module")
def site(module_ferry):
    """The queue "vision" has 8 GPUs and borrows 4 for `train`. `huge` waits."""
    manager = module_ferry.manager()
    shared = {"spec": {"cohortName": "lab"}, "cpu": 16}
    manager.api.create_all(
        [
            namespace("vision"),
            resource_flavor(),
            cluster_queue("default", gpu=8, **shared),
            cluster_queue("vision", gpu=8, **shared),
            local_queue(),
            local_queue("default", "vision", namespace="vision"),
        ]
    )
    manager.simulated_agent("east", nodes=2)
    manager.process_agent("here")
    big = {"namespace": "vision", "seconds": 3600, "workers": 2, "gpu": 4}
    big["annotations"] = {"ferry.dev/expected-run-time": "5h"}
    manager.wait_for_state(manager.api.create(pytorch_job("train", **big)), "Running")
    manager.api.create(pytorch_job("huge", **big))
    admin = Dashboard(module_ferry, manager.kubeconfig)
    return SimpleNamespace(manager=manager, api=manager.api, admin=admin)


def start_long_job(site, name):
    job = site.api.create(batch_job(name, seconds=3600, annotations=ON_EAST))
    return site.manager.wait_for_state(job, "Running")


def dashboard_as(ferry, site, *flags):
    kubeconfig = ferry.write("user", site.manager.ferry("token", "create", "user", *flags).stdout)
    kubeconfig.chmod(0o600)
    return Dashboard(ferry, kubeconfig)


def test_a_new_manager_says_what_to_do_and_an_absent_one_is_noticed(ferry, browser):
    manager = ferry.manager()
    dashboard = Dashboard(ferry, manager.kubeconfig)
    browser.open(dashboard)
    assert dashboard.secret not in browser.driver.current_url
    browser.shows("main", "Nothing to plot yet", "No clusters yet", "No queues yet", "No jobs yet")
    for place, advice in [("jobs", "submit"), ("queues", "apply"), ("clusters", "cluster add")]:
        browser.go(place)
        browser.lists("h1", [place.title()])
        browser.shows(".empty", f"ferry {advice}")

    manager.add_cluster("west")
    browser.shows(".cluster", "west", "Offline")
    manager.stop()
    browser.shows("#trouble", "No answer from the manager")
    browser.shows(".cluster", "west")
    manager.start()
    browser.lists("#bar .pulse", ["Live"])

    browser.run("localStorage.clear()")
    browser.driver.refresh()
    browser.shows("#trouble", "Open the whole link")
    assert browser.texts("main") == [""]


def test_the_fleet_and_its_history(site, browser):
    browser.open(site.admin, "clusters")
    browser.shows(".cluster", "east", "Ready", "2 nodes", "12 of 16 GPUs used", "4 free")
    browser.go("queues")
    browser.shows(".card header", "Cohort lab", "12 / 16 GPUs")
    browser.shows(".queue", "vision", "1 running · 1 waiting", "12 / 8 4 borrowed")
    browser.click("a", "vision/default")
    browser.lists(ROWS, ["huge", "train"])

    browser.go("")
    browser.shows(".tile", "GPUs in use", "12 / 16")
    browser.shows(".plot", "GPUs in use")
    browser.run("document.querySelector('.field').focus()")
    browser.lists(".readout div:has(.swatch)", ["vision 12", "vision 1"])
    browser.press("HOME")
    assert browser.focus().get_attribute("aria-valuenow") == "0"


def test_a_queue_shows_its_budgets(site, browser):
    def set_budget(queue, hours):
        site.api.patch(queue, {"metadata": {"annotations": {"ferry.dev/budget-gpu-hours": hours}}})

    shared, own = cluster_queue("vision"), local_queue("default", "vision", namespace="vision")
    set_budget(shared, "5000")
    set_budget(own, "0")
    wait_until(lambda: all("budget" in site.api.get(queue)["status"] for queue in (shared, own)))
    browser.open(site.admin, "queues")
    browser.shows(".queue", "GPU-hours this month", "/ 5,000", "/ 0 Budget spent")
    assert browser.texts("main")[0].count("Budget") == 1
    set_budget(shared, None)
    set_budget(own, None)


def test_reservations_are_listed_with_the_clusters(site, browser):
    dates = {"start": "2999-01-01T00:00:00Z", "end": "2999-01-02T00:00:00Z"}
    work = site.api.create(build("Reservation", "work", spec=dates | {"clusters": ["east"]}))
    demo = site.api.create(
        build("Reservation", "demo", spec=dates | {"queues": ["nobody"], "nodeCount": 1})
    )
    browser.open(site.admin, "clusters")
    browser.shows("tr", "work", "Pending", "Maintenance", "2 nodes on east (16 GPUs)")
    browser.shows("tr", "demo", "ClusterQueue nobody does not exist")
    site.api.delete(work)
    site.api.delete(demo)


def test_search_and_paging_by_keyboard(site, browser):
    held = {"ferry.dev/hold": "true"}
    site.api.create_all(batch_job(f"sweep-{n:02}", annotations=held) for n in range(53))
    browser.open(site.admin)
    browser.press("/", "sweep")
    # The same jobs lead the list before the search has answered, when it cannot be paged yet.
    browser.lists(f"[aria-busy=false] {ROWS}", [f"sweep-{n:02}" for n in range(52, 2, -1)])
    browser.click("button", "Older")
    browser.lists(ROWS, ["sweep-02", "sweep-01", "sweep-00"])
    browser.press("j", "j")
    assert browser.focus().text == "sweep-01"

    # The list changes under the focus, which stays with its job.
    site.api.delete("Job", "sweep-02")
    browser.lists(ROWS, ["sweep-01", "sweep-00"])
    browser.press("ENTER")
    browser.lists("h1", ["sweep-01"])
    browser.driver.back()
    browser.lists(ROWS, ["sweep-01", "sweep-00"])
    browser.click("button", "Failed")
    browser.shows(".empty", "No job matches")
    browser.press("3")
    browser.lists("h1", ["Queues"])


def test_a_waiting_job_says_why(site, browser):
    why = site.api.get("/apis/kubeflow.org/v1/namespaces/vision/pytorchjobs/huge/details")["why"]
    browser.open(site.admin, "jobs?state=Pending")
    # It would have to borrow, so its promise is not firm.
    browser.shows(".jobs small", "starts in about", "(rough)")
    browser.click(ROWS, "huge")
    browser.shows(".callout", "Why it waits", why["summary"][1:], why["clusters"][0]["reason"])
    browser.shows(".callout", "Estimated start: in about", "Its promise is not firm")
    browser.go(TRAIN)
    browser.shows(".facts", "5h (declared)", "Expected end")


def test_hold_resume_and_delete(site, browser):
    job = start_long_job(site, "victim")
    browser.open(site.admin, job_place("victim"))
    browser.click(ACTIONS, "Delete")
    browser.press("ENTER")  # the focus starts on Cancel
    browser.click(ACTIONS, "Hold")
    assert state(site.api.get(job)) == "Running"
    browser.press("TAB", "ENTER")
    site.manager.wait_for_state(job, "Held")
    browser.click(ACTIONS, "Resume")
    site.manager.wait_for_state(job, "Running")
    run = ["Placed on east", "Running"]
    browser.lists(".steps strong", ["Submitted", *run, "Held", "Resumed", *run])
    browser.shows(".card header", "Pods", "Attempt 2 on east")
    browser.click(ACTIONS, "Delete")
    browser.click("dialog button", "Delete")
    browser.lists("h1", ["Jobs"])
    assert site.api.find(job) is None
    browser.go(job_place("victim"))
    browser.shows(".empty", "There is no job named victim")


@pytest.mark.parametrize("deed", ["Hold", "Delete"])
def test_an_act_spares_a_new_job_of_the_same_name(site, browser, deed):
    name = f"reborn-{deed.lower()}"
    first = start_long_job(site, name)
    browser.open(site.admin, job_place(name))
    browser.click(ACTIONS, deed)
    site.api.delete(first)
    second = start_long_job(site, name)
    browser.click("dialog button", deed)
    browser.shows("dialog", "Something went wrong")
    assert annotation(site.api.get(second), "ferry.dev/hold") is None
    site.api.delete(second)


def test_logs_are_live_and_text_stays_text(ferry, site, browser):
    go_on = ferry.directory / "go-on"
    script = f"""
        import os, time
        print("rank", os.environ["JOB_COMPLETION_INDEX"])
        print({MARKUP!r})
        print("\\x1b[31mred\\x1b[0m")
        print("10%\\r50%", end="\\r", flush=True)
        while not os.path.exists({str(go_on)!r}):
            time.sleep(0.05)
        print("100%")
        print(*range(5000), sep="\\n")
        """
    here = {"ferry.dev/cluster-selector": "ferry.dev/name=here"}
    indexed = {"completionMode": "Indexed"}
    site.api.create(
        batch_job("talker", pods=2, spec=indexed, annotations=here, command=python_command(script))
    )
    browser.open(site.admin, job_place("talker"))
    browser.lists(".log div", ["rank 0", MARKUP, "red", "50%"])
    browser.click(".pods button", browser.texts(".pods button")[1])
    browser.lists(".log div", ["rank 1", MARKUP, "red", "50%"])
    assert browser.texts("main img, main script") == []
    go_on.touch()
    browser.lists(".log div", [str(number) for number in range(3000, 5000)])
    below = "const e = document.querySelector('.log'); return e.scrollHeight - e.scrollTop"
    assert browser.run(below) < 500  # the end is in sight

    # A link that someone sends can say anything.
    browser.go(f"jobs?queue={MARKUP}&search={MARKUP}")
    browser.shows("select", MARKUP)
    assert browser.texts("main img, main script") == []


def test_the_policy_stops_markup_even_from_a_script(site, browser):
    browser.open(site.admin)
    script = "try { document.body.innerHTML = '<b>' } catch (error) { return error.message }"
    assert "TrustedHTML" in browser.run(script)
    assert "TrustedHTML" in browser.complaints()[0]


def test_a_viewer_is_offered_no_changes(ferry, site, browser):
    browser.open(dashboard_as(ferry, site, "--role", "viewer"), TRAIN)
    browser.shows(".log", "started")
    browser.shows(".user", "viewer")
    assert browser.texts(ACTIONS) == []


def test_the_namespace_flag_narrows_the_jobs(ferry, site, browser):
    site.api.create(batch_job("elsewhere", annotations={"ferry.dev/hold": "true"}))
    browser.open(Dashboard(ferry, site.manager.kubeconfig, "-n", "vision"), "jobs")
    browser.lists("h1", ["Jobs"])
    browser.lists(ROWS, ["huge", "train"])


def test_a_submitter_sees_only_their_own(ferry, site, browser):
    site.api.create(batch_job("private", annotations={"ferry.dev/hold": "true"}))
    dashboard = dashboard_as(ferry, site, "--role", "submitter", "-n", "vision")
    browser.open(dashboard)
    browser.lists(ROWS, ["huge", "train"])
    browser.lists(".card h2", ["Over time", "Queues", "Latest jobs"])
    browser.go("clusters")
    browser.shows(".empty", "Your role does not show clusters")
    browser.go(TRAIN)
    browser.lists(ACTIONS, ["Hold", "Delete"])
    browser.go(job_place("private"))
    browser.shows("#trouble", "only for the namespace vision")
    assert (
        dashboard.request("DELETE", "/apis/batch/v1/namespaces/default/jobs/private").status == 403
    )


def test_themes_and_a_narrow_window(site, browser):
    def brightness():
        colour = browser.run("return getComputedStyle(document.documentElement).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    browser.open(site.admin)
    assert brightness() > 200
    browser.press("t")
    browser.open(site.admin)
    assert brightness() < 50
    browser.press("t", "?")
    browser.shows("dialog", "Keyboard shortcuts")
    browser.press("ESCAPE")
    wait_until(lambda: not browser.texts("dialog[open]"))

    browser.resize(375)
    marks = {
        "": ".plot",
        "jobs": ".pager",
        "queues": ".queue",
        "clusters": ".cluster",
        TRAIN: ".log",
    }
    for place, mark in marks.items():
        browser.go(place)
        browser.shows(mark)
        assert browser.run("return document.documentElement.scrollWidth") <= 375, place
    browser.resize(1280)
