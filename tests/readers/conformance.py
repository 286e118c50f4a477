"""Usage: conformance.py SCHEMA REPORT..."""

import json
import sys
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator

schema = json.loads(Path(sys.argv[1]).read_text())
Draft202012Validator.check_schema(schema)
validator = Draft202012Validator(schema)
for path in sys.argv[2:]:
    report = yaml.safe_load(Path(path).read_text())
    validator.validate(report)
    assert not validator.is_valid(report | {"result": "fine"})
