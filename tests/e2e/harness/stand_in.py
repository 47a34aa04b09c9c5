"""The loop that the stand-ins for the kubelet and the operator share."""

import http.client
import threading
import time
import traceback

from .api import ApiError


def timestamp():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class StandIn(threading.Thread):
    """Calls step() a few times a second, except while `paused` is set."""

    def __init__(self, api):
        super().__init__(daemon=True)
        self.api = api
        self.paused = False
        self.stopping = threading.Event()
        self.problems = []

    def step(self):
        raise NotImplementedError

    def run(self):
        while not self.stopping.wait(0.25):
            try:
                if not self.paused:
                    self.step()
            except (OSError, http.client.HTTPException):
                continue  # The test has stopped the API server.
            except Exception as error:
                # Lost races, quotas and a server that is starting pass; anything else is a fault.
                if not isinstance(error, ApiError) or error.status in (400, 415, 422):
                    self.problems.append(traceback.format_exc())
                    return

    def stop(self):
        self.stopping.set()
        self.join()
        return self.problems
