"""Usage: speed.py PLIMSOLL [NAME…]. Each figure is of whole runs, from start to exit."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

PLIMSOLL = str(Path(sys.argv[1]).resolve())
FEATURES = Path(__file__).resolve().parent / "features"
SAMPLING_SECONDS = 0.5


@dataclass
class Run:
    seconds: float
    scenario_seconds: dict[str, list[float]]
    harness_megabytes: list[float]
    children_megabytes: list[float]
    summary: str = ""


def megabytes(pid: str) -> float:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6
    except OSError:
        return 0


def children(pid: int) -> list[str]:
    try:
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return [child for each in lists for child in each.read_text().split()]
    except OSError:
        return []


def run(*args: str, may_fail: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as out:
        result, began = Run(0, {}, [], []), time.monotonic()
        with subprocess.Popen([PLIMSOLL, "run", *args], cwd=out, stdout=subprocess.PIPE) as child:
            while True:
                try:
                    output, _ = child.communicate(timeout=SAMPLING_SECONDS)
                    break
                except subprocess.TimeoutExpired:
                    result.harness_megabytes.append(megabytes(str(child.pid)))
                    result.children_megabytes.append(sum(map(megabytes, children(child.pid))))
        result.seconds = time.monotonic() - began
        if child.returncode != 0 and not may_fail:
            sys.exit(output.decode())
        result.summary = output.decode().splitlines()[-1].partition(" in ")[0]
        lines = Path(out, "plimsoll-report/results.jsonl").read_text().splitlines()
    head, *attempts, _ = map(json.loads, lines)
    for attempt in (line["attempt"] for line in attempts):
        name = head["plan"]["scenarios"][attempt["scenario"]]["scenario"]
        result.scenario_seconds.setdefault(name, []).append(attempt["result"]["wallSeconds"])
    return result


def seconds(*args: str) -> float:
    began = time.monotonic()
    subprocess.run([PLIMSOLL, *args], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def show(what: str, times: Iterable[float]) -> None:
    times = sorted(times)
    print(f"{what}: {times[0]:.2f}, {statistics.median(times):.2f}, {times[-1]:.2f} s", flush=True)


def own(name: str, *args: str) -> Run:
    return run(str(FEATURES / f"{name}.feature"), "--jobs", "1", *args)


def suite() -> None:
    show("the bundled suite", [run().seconds])


def metrics() -> None:
    runs = (run("--tags", "@profile:resource-metrics") for _ in range(3))
    show("the resource-metrics profile", (each.seconds for each in runs))


def founding() -> None:
    # In turns, so that both are timed while the machine is equally fast.
    turns = [(run("--tags", "@founding"), own("pods")) for _ in range(5)]
    runs, starts = [each for each, _ in turns], [each.seconds for _, each in turns]
    show("the founding features", (each.seconds for each in runs))
    slow_host = "With a 60-minute limit, a 40-minute host joins"
    show("their 40-minute scenario", (each.scenario_seconds[slow_host][0] for each in runs))
    show("one scenario from a cold start", starts)
    ratio = statistics.median(each.seconds for each in runs) / statistics.median(starts)
    print(f"  the founding features take {ratio:.1f} times as long")


def reset() -> None:
    def one_more(name: str) -> tuple[float, float]:
        """What a repeat adds to a run, and how much of that is the scenario's own time."""
        many, one = own(name, "--repeat", "21"), own(name)
        own_time = sum(map(sum, many.scenario_seconds.values()))
        own_time -= sum(map(sum, one.scenario_seconds.values()))
        return (many.seconds - one.seconds) / 20, own_time / 20

    plain = [one_more("pods") for _ in range(3)]
    show("a reset", (added - own_time for added, own_time in plain))
    # It is the next scenario that waits for the controller-manager, so its delay counts.
    show("one with a restart", (one_more("kind")[0] - own_time for _, own_time in plain))


def peaks(samples: list[float]) -> str:
    fifths = (samples[len(samples) * n // 5 : len(samples) * (n + 1) // 5] for n in range(5))
    return ", ".join(f"{max(fifth):.0f}" for fifth in fifths)


def repeat(times: int) -> None:
    each = own("pods", "--repeat", str(times))
    show(f"{times} scenarios", [each.seconds])
    print(f"  the harness's peak in each fifth: {peaks(each.harness_megabytes)} MB")
    print(f"  the control plane's: {peaks(each.children_megabytes)} MB")


def growth() -> None:
    repeat(30)
    repeat(300)


def memory() -> None:
    # Long enough for the scheduler to forget its first events, which takes 12 minutes.
    repeat(1800)


def on_both_clocks(what: str, *args: str) -> None:
    stepped, scaled = (run(*args, "--clock", it, may_fail=True) for it in ["auto", "scaled"])
    for clock, each in [("stepped", stepped), ("scaled", scaled)]:
        print(f"{what}, {clock}: {each.seconds:.0f} s; {each.summary}", flush=True)
    print(f"  the stepped clock is {scaled.seconds / stepped.seconds:.1f} times as fast")


def clocks() -> None:
    """With $SUBJECT, the node-scaling profile runs on that subject file's autoscaler."""
    on_both_clocks("the resource-metrics profile", "--tags", "@profile:resource-metrics", "-j1")
    file = os.environ.get("SUBJECT")
    subject = ["--subject", str(Path(file).resolve())] if file else []
    on_both_clocks("the node-scaling profile", "--tags", "@profile:node-scaling", *subject)


def large() -> None:
    show("1,000 nodes and 10,000 pods", [own("large", "--timeout", "15m").seconds])


def lint() -> None:
    head, _, scenario = (FEATURES / "pods.feature").read_text().partition("  Scenario")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(100):
            Path(folder, f"{number}.feature").write_text(head + f"  Scenario{scenario}" * 10)
        show("lint of 1,000 scenarios", (seconds("lint", folder) for _ in range(5)))


FIGURES: list[Callable[[], None]]
FIGURES = [suite, metrics, founding, reset, growth, memory, clocks, large, lint]
by_name = {figure.__name__: figure for figure in FIGURES}
if unknown := set(sys.argv[2:]) - by_name.keys():
    sys.exit(f"There is no figure {', '.join(unknown)}; choose among {', '.join(by_name)}.")
# So that no figure includes a download.
seconds("setup")
print("Least, median and most")
for chosen in sys.argv[2:] or by_name:
    by_name[chosen]()
