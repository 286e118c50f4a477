# What generated scenarios may also have on NodePools.

- id: pool-budget
  of: group
  words: a budget of one node
  requires: [disruption-budgets]
  is: [starts-empty]
  not-beside: [needs-node, bounds]
  patience: 10
  before: |-
    NodePool "<group>" is patched with:
      """
      spec: {disruption: {budgets: [{nodes: "1"}]}}
      """
- id: weight
  of: group
  words: a weight
  requires: [instance-prices]
  before: |-
    NodePool "<group>" is patched with:
      """
      spec: {weight: 50}
      """
- id: drift
  of: event
  words: drift
  weight: 4
  requires: [drift]
  is: [replacement]
  patience: 20
  steps: |-
    NodePool "<group>" is patched with:
      """
      spec: {template: {metadata: {annotations: {revision: "2"}}}}
      """
