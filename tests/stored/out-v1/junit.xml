<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="1" errors="0" time="0.105">
  <testsuite name="f" timestamp="2026-12-29T23:31:26Z" file="features/t.feature" tests="2" failures="1" errors="0" skipped="0" time="0.105">
    <testcase name="good" classname="f" time="0.040"/>
    <testcase name="bad" classname="f" time="0.065">
      <failure type="failed" message="expected Node &quot;control-plane&quot; does not exist (within 5m, and then for 30s); seen it exists">features/t.feature:5: Then Node &quot;control-plane&quot; does not exist
expected: Node &quot;control-plane&quot; does not exist (within 5m, and then for 30s)
seen:     it exists
history:
        0s  it does not exist
        0s  it exists
repeat:   plimsoll run features/t.feature:4</failure>
    </testcase>
  </testsuite>
</testsuites>