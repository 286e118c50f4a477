# It claims every capability, so that it meets every scenario of its profile.
apiVersion: plimsoll.dev/v1
kind: Subject
extends: openshift-operator
implementation: {organization: Plimsoll, project: idle-operator, version: current}
operator:
  command: [python3, ./idle.py]
  ready: {log: alive}
  heartbeat: {log: alive}
  webhooks: {args: ["--webhook-port=${WEBHOOK_PORT}"]}
