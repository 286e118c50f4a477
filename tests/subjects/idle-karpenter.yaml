# It meets the scenarios of node-scaling that the idle cluster autoscaler does not claim.
apiVersion: plimsoll.dev/v1
kind: Subject
implementation: {organization: Plimsoll, project: idle-karpenter, version: current}
capabilities:
  - consolidation
  - disruption-budgets
  - do-not-disrupt
  - drift
  - expiry
  - instance-prices
  - node-replacement
  - pool-limits
autoscaler:
  command: [python3, ./idle.py]
  providers: {karpenter: {}}
  ready: {log: alive}
  heartbeat: {log: alive}
