"""Runs the benchmarks, each beside its baseline, and prints a Markdown table."""

import argparse
import compileall
import importlib
import sys
from pathlib import Path

import podplan

_TOPICS = ("start_up", "search", "whole_clusters", "plan", "placement", "audit", "reading", "sandbox")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(_TOPICS)}; default: all")
    topics = parser.parse_args().topics or _TOPICS
    if unknown := set(topics) - set(_TOPICS):
        parser.error(f"no such topic: {min(unknown)}")
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(podplan.__file__).parent, quiet=1)
    print("| what | measured | target | baseline in the same run |\n|---|---|---|---|")
    missed = False
    for topic in topics:
        for row in importlib.import_module(f"benchmarks.{topic}").run():
            missed |= not row.met
            print(f"| {row.what} | {row.measured}{'' if row.met else ' (missed)'} | {row.target} | {row.baseline} |")
            sys.stdout.flush()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
