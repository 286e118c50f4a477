# Plimsoll's own components as separate programs, run just as a vendor's are.
apiVersion: plimsoll.dev/v1
kind: Subject
extends: [upstream-autoscaler, openshift-operator]
implementation: {organization: Plimsoll, project: standalone, version: current}
# Those that ci/standalone's scenarios need.
capabilities: [admission-webhooks, external-metrics, finished-init-containers, upstream-logs]
autoscaler:
  command: [plimsoll, autoscaler]
  latency: 0s
  fixedTimers: []
operator:
  command: [plimsoll, operator]
metrics:
  command: [plimsoll, metrics]
  args:
    - --secure-port=${PORT}
    - --tls-cert-file=${TLS_CERT}
    - --tls-private-key-file=${TLS_KEY}
    - --kubelet-certificate-authority=${CA_CERT}
    - --kubelet-address=${HOST_ADDRESS}
    - --exporter-url=${EXPORTER_URL}
  durations:
    metric-resolution: 15s
    rate-window: 15s
