# It claims every capability, so that it meets every scenario of its profile.
apiVersion: plimsoll.dev/v1
kind: Subject
implementation: {organization: Plimsoll, project: idle-metrics, version: current}
capabilities: [custom-metrics, external-metrics, finished-init-containers, withheld-samples]
metrics:
  command: [python3, ./idle.py]
  args: ["--metrics-port=${PORT}"]
