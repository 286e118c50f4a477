"""Validates a run's junit.xml, and prints what junitparser finds in it."""

import sys

import xmlschema
from junitparser import Error, Failure, JUnitXml

path = "plimsoll-report/junit.xml"
xmlschema.XMLSchema(sys.argv[1]).validate(path)
report = JUnitXml.fromfile(path)
results = [result for suite in report for case in suite for result in case.result]
assert report.failures == sum(isinstance(result, Failure) for result in results)
assert report.errors == sum(isinstance(result, Error) for result in results)
assert all(result.message for result in results)
sys.stdout.reconfigure(encoding="utf-8")
print(*(type(result).__name__ for result in results))
print(*(result.text for result in results))
