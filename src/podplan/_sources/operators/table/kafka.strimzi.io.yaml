# Read from cluster-operator's model/{KafkaCluster,KafkaPool,ModelUtils,PodDisruptionBudgetUtils,VolumeUtils,WorkloadUtils}.java.
- group: kafka.strimzi.io
  kind: KafkaNodePool
  readFrom: Strimzi 1.2.0
  assumes: One budget covers all the pools of a Kafka, and the operator does nothing about a drain.
  parent: {kind: Kafka, name: "${metadata.labels.strimzi.io/cluster}"}
  podOwner: StrimziPodSet
  scales: false
  name: ${parent.metadata.name}-${metadata.name}
  replicas: ${spec.replicas}
  selector:
    <<: &all-pools
      strimzi.io/cluster: ${parent.metadata.name}
      strimzi.io/kind: Kafka
      strimzi.io/name: ${parent.metadata.name}-kafka
    strimzi.io/pool-name: ${metadata.name}
  settings: {podManagementPolicy: Parallel}
  pod:
    # A pool's own template takes the place of the Kafka's, whole.
    $with: {$first: ["${spec.template.pod}", "${parent.spec.kafka.template.pod}"]}
    as: pod
    make:
      metadata:
        labels:
          $merge:
          - app.kubernetes.io/name: kafka
            app.kubernetes.io/instance: ${parent.metadata.name}
            app.kubernetes.io/managed-by: strimzi-cluster-operator
            app.kubernetes.io/part-of: strimzi-${parent.metadata.name}
            strimzi.io/component-type: kafka
            strimzi.io/controller: strimzipodset
            strimzi.io/controller-name: ${name}
            strimzi.io/broker-role: {$if: {spec.roles: broker}, then: "true", else: "false"}
            strimzi.io/controller-role: {$if: {spec.roles: controller}, then: "true", else: "false"}
          - ${pod.metadata.labels}
        annotations: ${pod.metadata.annotations}
      spec:
        containers: [{name: kafka, resources: {$first: ["${spec.resources}", "${parent.spec.kafka.resources}"]}}]
        schedulerName: ${pod.schedulerName}
        priorityClassName: ${pod.priorityClassName}
        nodeSelector: ${pod.nodeSelector}
        tolerations: ${pod.tolerations}
        topologySpreadConstraints: ${pod.topologySpreadConstraints}
        volumes: ${pod.volumes}
        affinity:
          $if: {parent.spec.kafka.rack.topologyKey: "*", spec.roles: broker}
          then: {$require: ["${pod.affinity}", {key: "${parent.spec.kafka.rack.topologyKey}", operator: Exists}]}
          else: ${pod.affinity}
  disks:
    $each: {$if: {spec.storage.type: jbod}, then: "${spec.storage.volumes}", else: ["${spec.storage}"]}
    make:
      $if: {item.type: persistent-claim}
      then:
        metadata: {name: {$if: {spec.storage.type: jbod}, then: "data-${item.id}", else: data}}
        spec:
          accessModes: [ReadWriteOnce]
          storageClassName: ${item.class}
          selector: {$if: {item.selector: "*"}, then: {matchLabels: "${item.selector}"}}
          resources: {requests: {storage: "${item.size}"}}
  budget:
    name: ${parent.metadata.name}-kafka
    spec:
      selector: {matchLabels: *all-pools}
      minAvailable:
        $minus: ["${count.all}", {$first: ["${parent.spec.kafka.template.podDisruptionBudget.maxUnavailable}", 1]}]
  quorum: {$if: {spec.roles: controller}, then: majority}
  choices:
    spec.roles: [broker, controller]
    spec.storage.type: [ephemeral, persistent-claim, jbod]
  unmodelled:
  - {parent.metadata.annotations.strimzi.io/pause-reconciliation: "true"}
  - spec.storage.overrides
  otherPods:
  - parent.spec.zookeeper
  - parent.spec.entityOperator
  - parent.spec.cruiseControl
  - parent.spec.kafkaExporter
  fixes:
  - rules: [drain-blocked]
    when: {parent.spec.kafka.template.podDisruptionBudget.maxUnavailable: 0}
    set: {parent.spec.kafka.template.podDisruptionBudget.maxUnavailable: 1}
    summary: "Let the Kafka's budget allow one eviction, with maxUnavailable: 1."
    cost: One Kafka node is down during a drain. If Strimzi's Drain Cleaner runs, keep the 0 and waive the finding.
    givesUp: pace
