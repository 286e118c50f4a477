"""Usage: report.py RESULTS PLIMSOLL"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chromium

SCENARIOS = 500
RUNS = 5
PAINTED = "const done = arguments[0]; requestAnimationFrame(() => setTimeout(done))"


def enlarge(results: Path) -> str:
    head, *lines, end = (json.loads(line) for line in results.read_text().splitlines())
    planned = head["plan"]["scenarios"]
    attempts = {line["attempt"]["scenario"]: line["attempt"]["result"] for line in lines}
    sources = [index % len(planned) for index in range(SCENARIOS)]
    head["plan"]["scenarios"] = [planned[source] for source in sources]
    copies = [
        {"attempt": {"scenario": index, "result": attempts[source]}}
        for index, source in enumerate(sources)
    ]
    return "".join(json.dumps(line) + "\n" for line in [head, *copies, end])


def seconds_to_open(page: Path) -> float:
    with chromium.start() as browser:
        began = time.monotonic()
        browser.get(page.as_uri())
        browser.execute_async_script(PAINTED)
        return time.monotonic() - began


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "results.jsonl").write_text(enlarge(Path(sys.argv[1])))
    subprocess.run([sys.argv[2], "merge", folder, "--out", folder], check=False)
    html = Path(folder, "report.html")
    times = [seconds_to_open(html) for _ in range(RUNS)]
    print(f"{html.stat().st_size / 1e6:.1f} MB; least, median and most seconds:")
    print(f"{min(times):.2f} {statistics.median(times):.2f} {max(times):.2f}")
