"""`podplan scheduler` in a process of its own."""

import os
import subprocess
import sys

from conformance.plane.client import wait_for

READY = "scheduling the pods that name"


class SchedulerProcess:
    """Processes with different `machine` folders cannot see each other's lock files, as if on different machines."""

    def __init__(self, log, machine, *flags):
        self._log = log
        machine.mkdir(exist_ok=True)
        with log.open("wb") as output:
            command = [sys.executable, "-m", "podplan", "scheduler", *map(str, flags)]
            self.process = subprocess.Popen(command, stderr=output, env=os.environ | {"TMPDIR": str(machine)})

    def log(self):
        return self._log.read_text()

    def says(self, text, times=1):
        def said():
            assert self.process.poll() is None, self.log()
            return self.log().count(text) >= times

        wait_for(said, f"the scheduler to say {text!r}")
        return self

    def ready(self):
        return self.says(READY)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
