"""Runs every command of docs/tutorial.md, and looks for the output that the page promises."""

import os
import re

from harness import ROOT, ferry_binary, require_tool, wait_until
from harness.processes import Daemon

BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


class Reader:
    """Types commands in the project's folder, as someone at a shell would."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.exports = []
        programs = [ferry_binary().parent, os.path.dirname(require_tool("kubectl"))]
        self.path = ":".join(map(str, programs))

    def shell(self, command):
        # The binary under test goes ahead of any in build/.
        lines = ['cd "$0"', *self.exports, "PATH=$1:$PATH", command]
        return ["bash", "-euc", "\n".join(lines), ROOT, self.path]

    def type(self, command):
        if command.startswith("export "):
            self.exports.append(command)
        elif command.startswith("ferry up "):
            # The usual port may be taken.
            self.start(command.replace(" &", " --listen 127.0.0.1:0 &")).wait_for_log("is up")
        elif command.endswith(" &"):
            self.start(command)
        else:
            return self.sandbox.run(*self.shell(command)).stdout
        return ""

    def start(self, command):
        words = self.shell(f"exec {command.removesuffix(' &')}")
        return Daemon(self.sandbox, command.split()[1], words).start()


def shows(output, promise):
    pattern = ".*".join(re.escape(part.strip()) for part in promise.split("..."))
    return any(re.fullmatch(pattern, " ".join(line.split())) for line in output.splitlines())


def test_the_tutorial_does_what_it_says(ferry):
    page = (ROOT / "docs/tutorial.md").read_text()
    blocks = BLOCK.findall(page)
    assert len(blocks) == page.count("```sh")
    reader = Reader(ferry.sandbox)
    for commands, promises in blocks:
        output = "".join(map(reader.type, commands.replace("\\\n", "").splitlines()))
        print(commands + output)
        assert [line for line in promises.splitlines() if not shows(output, line)] == []
    wait_until(lambda: reader.type("ferry get -A -o name") == "", "the clean-up to leave no job")
