"""`ferry dashboard`, and headless Chromium to look at it."""

import http.client
import os
import re
from urllib.parse import urlsplit

import pytest

from harness import Response, free_port, require_tool, wait_until
from harness.processes import Daemon

QUIET = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
]  # fmt: skip


class Dashboard:
    def __init__(self, ferry, kubeconfig, *arguments, env=None):
        self.daemon = ferry.spawn("dashboard", "--kubeconfig", kubeconfig, *arguments, env=env)

        def printed():
            self.daemon.check_alive()
            return re.search(r"^(http://\S+/)#secret=(\w+)\n", self.daemon.log(), re.MULTILINE)

        found = wait_until(printed, "the link")
        self.link, self.url, self.secret = found[0].strip(), found[1], found[2]
        self.address = urlsplit(self.url).netloc

    def request(self, method, path, body=None, **headers):
        """Sends the secret, unless secret= gives another or None."""
        secret = headers.pop("secret", self.secret)
        connection = http.client.HTTPConnection(self.address)
        connection.request(
            method, path, body, headers | ({"Ferry-Secret": secret} if secret else {})
        )
        with connection.getresponse() as reply:
            response = Response(reply.status, reply.headers, reply.read())
        connection.close()
        return response


class Browser:
    """One tab. Selectors are CSS."""

    def __init__(self, ferry):
        self.webdriver = webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = require_tool("chromium")
        profile = f"--user-data-dir={ferry.directory}/chromium"
        for flag in [*QUIET, profile, "--window-size=1280,900"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        port = free_port()
        command = [require_tool("chromedriver"), f"--port={port}"]
        self.service = Daemon(ferry.sandbox, "chromedriver", command).start()
        self.service.wait_for_log("started successfully")
        self.driver = webdriver.Remote(f"http://127.0.0.1:{port}", options=options)

    def close(self):
        self.driver.quit()
        self.service.kill()

    def open(self, dashboard, place=""):
        """Loads the link afresh, and goes to `place`."""
        self.driver.get("about:blank")
        self.driver.get(dashboard.link)
        wait_until(lambda: self.texts(".user"), "the page to know its user")
        self.go(place)

    def go(self, place):
        self.run("location.hash = arguments[0]", f"#/{place}")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """What each match shows, with its white space squeezed."""
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def shows(self, selector, *parts):
        """Waits until one match holds all the parts."""
        __tracebackhide__ = True
        wait_until(
            lambda: any(all(part in text for part in parts) for text in self.texts(selector)),
            f"{selector} to show {parts}",
            explain=lambda: self.texts("body"),
        )

    def lists(self, selector, expected):
        """Waits until the matches show exactly these texts."""
        __tracebackhide__ = True
        what = f"{selector} to be {expected}"
        wait_until(
            lambda: self.texts(selector) == expected, what, explain=lambda: self.texts("body")
        )

    def click(self, selector, text):
        script = """return [...document.querySelectorAll(arguments[0])]
            .find(e => e.innerText.trim() === arguments[1])"""
        wait_until(lambda: self.run(script, selector, text), f"{selector} named {text}").click()

    def press(self, *keys):
        """Types text, and keys with names such as ENTER, where the focus is."""
        named = [getattr(self.webdriver.Keys, key) if key.isupper() else key for key in keys]
        self.webdriver.ActionChains(self.driver).send_keys(*named).perform()

    def focus(self):
        return self.driver.switch_to.active_element

    def resize(self, width, height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def complaints(self):
        """Script errors and breaches of the policy since the last call. Refusals are not faults."""
        entries = self.driver.execute("getLog", {"type": "browser"})["value"]
        return [entry["message"] for entry in entries if entry["source"] != "network"]
