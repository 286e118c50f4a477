# It claims every capability, setting and timer, so that it meets every scenario of its profile.
apiVersion: plimsoll.dev/v1
kind: Subject
extends: upstream-autoscaler
implementation: {organization: Plimsoll, project: idle-autoscaler, version: current}
autoscaler:
  command: [python3, ./idle.py]
  help: []
  ready: {log: alive}
  heartbeat: {log: alive}
  latency: 0s
  fixedTimers: []
  settings:
    max-node-startup-time: max-node-startup-time
    blocking-system-pod-distruption-timeout: blocking-system-pod-distruption-timeout
    allowed-scheduler-names: allowed-scheduler-names
    capacity-quotas-enabled: capacity-quotas-enabled
    enable-csi-node-aware-scheduling: enable-csi-node-aware-scheduling
    fastpath-binpacking-enabled: fastpath-binpacking-enabled
    max-node-skip-eval-time-tracker-enabled: max-node-skip-eval-time-tracker-enabled
    node-removal-latency-tracking-enabled: node-removal-latency-tracking-enabled
    salvo-scale-up: salvo-scale-up
    scale-from-unschedulable: scale-from-unschedulable
    startup-taint-prefix: startup-taint-prefix
  durations:
    max-node-startup-time: 15m
    blocking-system-pod-distruption-timeout: 1h
