@profile:operator
Feature: The operator knows its platform, and reports its health

  Each platform gives groups labels that differ from zone to zone. Unless they
  are ignored, no two groups are similar.

  @requires:platform-labels
  Scenario Outline: Balancing ignores the platform's own labels, and no others
    Given the cluster's platform is "<platform>"
    When a ClusterAutoscaler with:
      """
      balanceSimilarNodeGroups: true
      """
    Then the autoscaler has the argument "--balancing-ignore-label=<own>"
    And the autoscaler does not have the argument "--balancing-ignore-label=<foreign>"

    @id:platform-aws
    Examples: AWS
      | platform | own                           | foreign   |
      | AWS      | topology.ebs.csi.aws.com/zone | agentpool |

    @id:platform-azure
    Examples: Azure
      | platform | own                              | foreign   |
      | Azure    | topology.disk.csi.azure.com/zone | lifecycle |

    @id:platform-gcp
    Examples: GCP
      | platform | own                  | foreign   |
      | GCP      | topology.gke.io/zone | lifecycle |

    @id:platform-ibm
    Examples: IBM Cloud
      | platform | own                               | foreign   |
      | IBMCloud | ibm-cloud.kubernetes.io/worker-id | lifecycle |

    @id:platform-nutanix
    Examples: Nutanix
      | platform | own                         | foreign   |
      | Nutanix  | nutanix.com/prism-host-name | lifecycle |

  @requires:cluster-operator @id:operator-available
  Scenario: The operator reports that it is available
    When the operator is running
    Then ClusterOperator "cluster-autoscaler" matches:
      """
      status:
        conditions:
          - {type: Available, status: "True"}
          - {type: Progressing, status: "False"}
          - {type: Degraded, status: "False"}
      """
