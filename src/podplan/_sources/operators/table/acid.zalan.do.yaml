# Read from pkg/cluster/{k8sres,pod,util}.go, pkg/controller/node.go and manifests/configmap.yaml.
- group: acid.zalan.do
  kind: postgresql
  readFrom: Zalando's postgres-operator v2.0.1
  assumes: >-
    It has the settings that it ships with, so no anti-affinity. It switches over from a primary on a cordoned node.
    Its budget refuses to evict an only instance, and podplan does not count on the operator to delete that pod itself.
  replicas: ${spec.numberOfInstances}
  selector: {application: spilo, cluster-name: "${metadata.name}"}
  pod:
    metadata:
      labels: {team: "${spec.teamId}"}
      annotations: ${spec.podAnnotations}
    spec:
      initContainers: ${spec.initContainers}
      containers:
        $each:
          $merge:
          - [{name: postgres, image: "${spec.dockerImage}", resources: "${spec.resources}"}]
          - ${spec.sidecars}
        make:
          name: ${item.name}
          image: ${item.image}
          ports: ${item.ports}
          # The operator takes "0" as unset, and raises a limit that is below the request.
          resources:
            requests:
              cpu: &cpu {$if: {item.resources.requests.cpu: &unset [null, "0"]}, then: 100m, else: "${item.resources.requests.cpu}"}
              memory: &memory {$if: {item.resources.requests.memory: *unset}, then: 100Mi, else: "${item.resources.requests.memory}"}
              hugepages-2Mi: ${item.resources.requests.hugepages-2Mi}
              hugepages-1Gi: ${item.resources.requests.hugepages-1Gi}
            limits:
              cpu: {$max: [{$if: {item.resources.limits.cpu: *unset}, then: "1", else: "${item.resources.limits.cpu}"}, *cpu]}
              memory: {$max: [{$if: {item.resources.limits.memory: *unset}, then: 500Mi, else: "${item.resources.limits.memory}"}, *memory]}
              hugepages-2Mi: ${item.resources.limits.hugepages-2Mi}
              hugepages-1Gi: ${item.resources.limits.hugepages-1Gi}
      schedulerName: ${spec.schedulerName}
      priorityClassName: ${spec.podPriorityClassName}
      tolerations: ${spec.tolerations}
      topologySpreadConstraints: ${spec.topologySpreadConstraints}
      affinity: {nodeAffinity: "${spec.nodeAffinity}"}
  disks:
  - metadata: {name: pgdata}
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: {$if: {spec.volume.storageClass: "*"}, then: "${spec.volume.storageClass}"}
      selector: ${spec.volume.selector}
      resources: {requests: {storage: "${spec.volume.size}"}}
  # The real budget keeps only the primary.
  switchover:
    roleLabels: [spilo-role]
    replaces: ["postgres-${name}-pdb"]
  budget:
    name: postgres-${name}-pdb
    spec:
      selector: {matchLabels: {application: spilo, cluster-name: "${name}"}}
      minAvailable: {$if: {spec.numberOfInstances: "*"}, then: 1}
  quorum:
    $if: {spec.patroni.synchronous_mode: true, spec.patroni.synchronous_mode_strict: true}
    then: {$sum: [1, {$first: ["${spec.patroni.synchronous_node_count}", 1]}]}
    else: 1
  unmodelled: [spec.additionalVolumes, spec.maintenanceWindows, spec.init_containers, spec.pod_priority_class_name]
  otherPods:
  - {spec.enableConnectionPooler: true}
  - {spec.enableReplicaConnectionPooler: true}
  - {spec.connectionPooler: "*", spec.enableConnectionPooler: null}
  - {spec.enableLogicalBackup: true}
  fixes:
  - rules: [drain-blocked]
    when: {spec.numberOfInstances: 1}
    set: {spec.numberOfInstances: 2}
    summary: Run 2 instances, so that the operator can switch over before a drain.
    cost: One more instance runs, with a disk of its own.
    givesUp: money
