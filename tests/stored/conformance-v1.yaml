apiVersion: plimsoll.dev/v1
kind: ConformanceReport
date: "2026-12-28T08:07:17Z"
implementation:
  organization: Example
  project: operator
  version: "1.0.0"
result: failure
run:
  command: plimsoll certify --jobs 2 --subject subject.yaml
  plimsollVersion: "0.1.0"
  suiteDigest: sha256:55f65e362eb58028e5e57ec841eecc12816cc94485ad3d750e018be967099a32
  kubernetesVersion: "1.34"
  cluster: local
  provider: machine-api
  timeScale: 60
  subjectFile:
    name: subject.yaml
    digest: sha256:8b9e345bbb4cb02a3253d6516a78606b463681fd3db69250f2ff6b7e12448b3d
  roles:
  - role: autoscaler
    builtIn: true
  - role: operator
    builtIn: false
    artifacts:
    - name: plimsoll
      digest: sha256:98a2fe8d5e139978a88a5930aababf6c2735b9ee76348ae1e018ab4fe0b048d2
  - role: metrics
    builtIn: true
profiles:
- name: operator
  result: failure
  core:
    result: failure
    counts:
      passed: 15
      failed: 1
  capabilities:
    platform-labels:
      result: success
      counts:
        passed: 5
  unsupportedCapabilities:
  - admission-webhooks
  - capacity-annotations
  - cluster-operator
  - operator-events
  - upstream-arguments
  scenarios:
  - id: operator-provision-time
    verdict: failed
    reason: "expected machines of \"worker\" deleted: none (in the whole scenario); seen at 15m50s: Machine worker-9l9p7 was deleted in phase Provisioning"
    attempts:
    - timeScale: 60
      verdict: failed
      reason: "expected machines of \"worker\" deleted: none (in the whole scenario); seen at 18m10s: Machine worker-6h9td was deleted in phase Provisioning"
    - timeScale: 10
      verdict: failed
      reason: "expected machines of \"worker\" deleted: none (in the whole scenario); seen at 15m50s: Machine worker-9l9p7 was deleted in phase Provisioning"
  - id: operator-deploys
    verdict: passed
  - id: operator-general-fields
    requires:
    - upstream-arguments
    verdict: unsupported
    reason: the subject does not claim the capability upstream-arguments
  - id: operator-scale-up-fields
    requires:
    - upstream-arguments
    verdict: unsupported
    reason: the subject does not claim the capability upstream-arguments
  - id: operator-scale-down-fields
    requires:
    - upstream-arguments
    verdict: unsupported
    reason: the subject does not claim the capability upstream-arguments
  - id: operator-update
    verdict: passed
  - id: operator-repairs-drift
    verdict: passed
  - id: operator-recreates
    verdict: passed
  - id: operator-deletion
    verdict: passed
  - id: operator-foreground-deletion
    verdict: passed
  - id: operator-keeps-last-valid
    verdict: passed
  - id: bounds-annotated
    verdict: passed
  - id: bounds-repaired
    verdict: passed
  - id: bounds-invalid
    verdict: passed
  - id: bounds-target-changed
    verdict: passed
  - id: bounds-finalizer
    verdict: passed
  - id: bounds-missing-target
    verdict: passed
  - id: bounds-unknown-target
    requires:
    - operator-events
    verdict: unsupported
    reason: the subject does not claim the capability operator-events
  - id: bounds-capacity-keys
    requires:
    - capacity-annotations
    verdict: unsupported
    reason: the subject does not claim the capability capacity-annotations
  - id: bounds-one-owner
    verdict: passed
  - id: bounds-second-owner-reported
    requires:
    - operator-events
    verdict: unsupported
    reason: the subject does not claim the capability operator-events
  - id: platform-aws
    requires:
    - platform-labels
    verdict: passed
  - id: platform-azure
    requires:
    - platform-labels
    verdict: passed
  - id: platform-gcp
    requires:
    - platform-labels
    verdict: passed
  - id: platform-ibm
    requires:
    - platform-labels
    verdict: passed
  - id: platform-nutanix
    requires:
    - platform-labels
    verdict: passed
  - id: operator-available
    requires:
    - cluster-operator
    verdict: unsupported
    reason: the subject does not claim the capability cluster-operator
  - id: webhook-name
    requires:
    - admission-webhooks
    verdict: unsupported
    reason: the subject does not claim the capability admission-webhooks
  - id: webhook-limits
    requires:
    - admission-webhooks
    verdict: unsupported
    reason: the subject does not claim the capability admission-webhooks
  - id: webhook-bounds
    requires:
    - admission-webhooks
    verdict: unsupported
    reason: the subject does not claim the capability admission-webhooks
  - id: invalid-name
    verdict: passed
  - id: invalid-scale-down-time
    requires:
    - operator-events
    verdict: unsupported
    reason: the subject does not claim the capability operator-events
  - id: invalid-scale-up-time
    requires:
    - operator-events
    verdict: unsupported
    reason: the subject does not claim the capability operator-events
  - id: invalid-threshold
    requires:
    - operator-events
    verdict: unsupported
    reason: the subject does not claim the capability operator-events
