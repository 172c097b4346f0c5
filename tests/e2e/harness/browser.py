"""Drives headless Chromium through its DevTools pipe, which needs no port."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from . import machine

PROGRAM = "chromium-headless-shell"
ANSWER_SECONDS = 120
FLAGS = (
    "--remote-debugging-pipe",
    "--no-sandbox",  # which cannot work as root
    "--no-zygote",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


class Browser:
    """One tab. `requests` and `complaints` tell what the last page fetched, and what went wrong."""

    def __init__(self, folder, *more_flags):
        if not shutil.which(PROGRAM):
            pytest.skip(f"needs {PROGRAM}")
        no_network = ["unshare", "--net"] if machine.can_make_namespaces() else []
        # Chromium takes commands on descriptor 3, and answers on 4.
        on_pipes = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        flags = [*FLAGS, *more_flags, f"--user-data-dir={folder}/profile"]
        with open(folder / "chromium.log", "wb") as log:
            self._process = subprocess.Popen(
                [*no_network, *on_pipes, PROGRAM, *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )
        self._unread = b""
        self._last_id = 0
        self._session = {}
        self._has_loaded = False
        self.requests, self.complaints = [], []

    def __enter__(self):
        try:
            tab = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", **tab, flatten=True)
            for domain in ("Page", "Runtime", "Network", "Log"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def call(self, method, **parameters):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def open(self, path, width=1280):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.requests, self.complaints, self._has_loaded = [], [], False
        self.call("Page.navigate", url=path.as_uri())
        while not self._has_loaded or self.evaluate("location.href") != path.as_uri():
            self._has_loaded = False
            while not self._has_loaded:
                self._receive()

    def evaluate(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer["result"]
        return answer["result"].get("value")

    def wait_for(self, script):
        """The script's value, once that is true."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while not (value := self.evaluate(script)):
            assert time.monotonic() < deadline, f"never true: {script}"
            time.sleep(0.1)
        return value

    def choose_file(self, selector, path):
        script = f"document.querySelector({json.dumps(selector)})"
        field = self.call("Runtime.evaluate", expression=script)["result"]["objectId"]
        self.call("DOM.setFileInputFiles", objectId=field, files=[str(path)])

    def each(self, selector, expression="e.textContent"):
        """The value of `expression` for each element `e` that matches."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((e) => {expression})")

    def click(self, selector):
        """With the mouse, so that it misses what a person could not reach."""
        centre = "(e.scrollIntoView({block: 'center'}), e.getBoundingClientRect().toJSON())"
        (box,) = self.each(selector, centre)
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def print_to_pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])

    def _receive(self):
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._process.stdout], [], [], ANSWER_SECONDS)
            more = self._process.stdout.read(1 << 20) if ready else b""
            assert more, "Chromium does not answer; see chromium.log"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        self._has_loaded |= event == "Page.loadEventFired"
        if event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        if event in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"):
            self.complaints.append(message["params"])
        return message
