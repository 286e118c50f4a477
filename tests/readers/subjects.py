"""Checks the schema of subject files against the repository's subjects, and against the loader.

Usage: subjects.py REPOSITORY PLIMSOLL
"""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import yaml
from jsonschema import Draft7Validator

HEAD = "apiVersion: plimsoll.dev/v1\nkind: Subject\n"
NAMED = HEAD + "implementation: {organization: o, project: p, version: 1.2}\n"
EXTENDING = NAMED + "extends: upstream-autoscaler\n"
COMPONENT = EXTENDING + "components: [{name: %s, role: %s, program: {command: [a]}}]"

ACCEPTED = [
    NAMED + "extends: [upstream-autoscaler, metrics-server]",
    EXTENDING + "capabilities: [gpus, our-own]",
    EXTENDING + "autoscaler:\n  command:",
    EXTENDING + "autoscaler: {args: [1, true], env: {A: 1.5, B: null}, providers: {aws: null}}",
    EXTENDING + "autoscaler: {latency: 0, startTimeout: 1m30.5s, fixedTimers: [gpu-pod-age]}",
    COMPONENT % ("helper", "autoscaler"),
]
REFUSED = [
    HEAD + "extends: upstream-autoscaler",
    EXTENDING.replace("/v1", "/v2"),
    EXTENDING.replace("project", "vendor: v, project"),
    NAMED + "extends: upstream",
    EXTENDING + "manifests:",
    EXTENDING + "autoscalr: {}",
    EXTENDING + "autoscaler: {comand: [a]}",
    EXTENDING + "autoscaler: {command: a}",
    EXTENDING + "autoscaler: {statedDurations: []}",
    EXTENDING + "autoscaler: {latency: 5}",
    EXTENDING + "autoscaler: {latency: 5 seconds}",
    EXTENDING + "autoscaler: {maxTimeScale: 0}",
    EXTENDING + "autoscaler: {fixedTimers: [none]}",
    EXTENDING + "autoscaler: {deployment: autoscaler}",
    EXTENDING + "autoscaler: {files: {a/b: c}}",
    EXTENDING + "autoscaler: {providers: {gce: {}}}",
    EXTENDING + "autoscaler: {providers: {aws: {arg: []}}}",
    EXTENDING + "autoscaler: {ready: {}}",
    EXTENDING + "autoscaler: {ready: {log: a, matches: b}}",
    EXTENDING + "autoscaler: {ready: {log: a, timeout: 1s}}",
    COMPONENT % ("harness", "autoscaler"),
    COMPONENT % ("Helper", "autoscaler"),
    COMPONENT % ("helper", "scheduler"),
]

repository, plimsoll = Path(sys.argv[1]), sys.argv[2]
schema = json.loads((repository / "docs/subject-v1.schema.json").read_text())
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)

folders = ["fixtures", "tests", "ci"]
files = [path.read_text() for it in folders for path in repository.glob(f"{it}/subjects/*.yaml")]
subjects = [yaml.safe_load(text) for text in files if "kind: Subject" in text]
assert len(subjects) >= 12
program_fields = schema["definitions"]["Program"]["properties"].keys()
for page in repository.glob("docs/**/*.md"):
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL):
        # The docs also show parts of a subject, and parts of a program.
        part = yaml.safe_load(textwrap.dedent(block)) or {}
        if part.keys() <= program_fields:
            subjects.append(yaml.safe_load(NAMED) | {"autoscaler": part})
        elif part.get("kind", "Subject") == "Subject" and part.keys() & schema["properties"].keys():
            subjects.append(yaml.safe_load(NAMED) | part)
for subject in subjects:
    validator.validate(subject)

Path("t.feature").write_text('Feature: f\nScenario: s\nThen Node "control-plane" exists\n')
for text in ACCEPTED + REFUSED:
    Path("subject.yaml").write_text(text)
    command = [plimsoll, "lint", "t.feature", "--subject", "subject.yaml"]
    lint = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (lint.returncode == 0) == (text in ACCEPTED), f"the loader on:\n{text}\n{lint.stderr}"
    assert validator.is_valid(yaml.safe_load(text)) == (text in ACCEPTED), f"the schema on:\n{text}"
print(f"{len(subjects)} subjects are valid. Schema and loader agree on {len(ACCEPTED + REFUSED)}.")
