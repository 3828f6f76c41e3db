import io
import re
import sys
import time

import pytest

from podplan._cli import output


class Terminal(io.StringIO):
    def isatty(self):
        return True


def drawn_on(stream, monkeypatch, seconds_in):
    now = [0.0]
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(output.time, "monotonic", lambda: now[0])
    with output.progress_line() as report:
        now[0] = seconds_in
        report(2, 9, "web\x1b[2J")
    return stream.getvalue()


def test_a_long_run_shows_a_line_and_wipes_it(monkeypatch):
    line = "[2/9] web\\x1b[2J"
    assert drawn_on(Terminal(), monkeypatch, 5) == f"\r{line}\r{' ' * len(line)}\r"


@pytest.mark.parametrize(("stream", "seconds_in"), [(Terminal, 0.2), (io.StringIO, 5)], ids=["short run", "pipe"])
def test_nothing_is_drawn(monkeypatch, stream, seconds_in):
    assert drawn_on(stream(), monkeypatch, seconds_in) == ""


def test_work_that_reports_nothing_shows_its_seconds(monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    with output.elapsed_line("simulating"):
        deadline = time.monotonic() + 60
        while not terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.05)
    assert re.fullmatch(r"(\r\[[0-9]+ s\] simulating)+\r +\r", terminal.getvalue())
