# Plimsoll's own autoscaler, shipped as an image. ci/subject-image builds that.
apiVersion: plimsoll.dev/v1
kind: Subject
extends: upstream-autoscaler
implementation: {organization: Plimsoll, project: container, version: current}
autoscaler:
  image: plimsoll-subject
  latency: 0s
  fixedTimers: []
