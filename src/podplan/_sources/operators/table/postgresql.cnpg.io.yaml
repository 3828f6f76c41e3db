# Read from pkg/specs/{pods,poddisruptionbudget}.go and internal/controller/{cluster_create,replicas}.go.
- group: postgresql.cnpg.io
  kind: Cluster
  readFrom: CloudNativePG v1.30.0
  assumes: It switches over from a primary on a cordoned node, so its budgets let one instance go at a time, but not the only one.
  podOwner: Cluster
  firstNumber: 1
  replicas: {$first: ["${spec.instances}", 1]}
  selector: {cnpg.io/cluster: "${metadata.name}", cnpg.io/podRole: instance}
  settings: {podManagementPolicy: Parallel}
  pod:
    metadata:
      labels:
        $merge:
        - ${spec.inheritedMetadata.labels}
        - app.kubernetes.io/name: postgresql
          app.kubernetes.io/instance: ${metadata.name}
          app.kubernetes.io/component: database
          app.kubernetes.io/managed-by: cloudnative-pg
      annotations: ${spec.inheritedMetadata.annotations}
    spec:
      initContainers: [{name: bootstrap-controller, resources: "${spec.resources}"}]
      containers: [{name: postgres, image: "${spec.imageName}", resources: "${spec.resources}"}]
      schedulerName: ${spec.schedulerName}
      priorityClassName: ${spec.priorityClassName}
      nodeSelector: ${spec.affinity.nodeSelector}
      tolerations: ${spec.affinity.tolerations}
      topologySpreadConstraints: ${spec.topologySpreadConstraints}
      affinity:
        nodeAffinity: ${spec.affinity.nodeAffinity}
        podAffinity: ${spec.affinity.additionalPodAffinity}
        podAntiAffinity:
          $merge:
          - $if: {spec.affinity.enablePodAntiAffinity: [null, true]}
            then:
              $if: {spec.affinity.podAntiAffinityType: required}
              then:
                requiredDuringSchedulingIgnoredDuringExecution:
                - &apart
                  topologyKey: {$if: {spec.affinity.topologyKey: "*"}, then: "${spec.affinity.topologyKey}", else: kubernetes.io/hostname}
                  labelSelector:
                    matchExpressions:
                    - {key: cnpg.io/cluster, operator: In, values: ["${metadata.name}"]}
                    - {key: cnpg.io/podRole, operator: In, values: [instance]}
              else:
                preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: *apart}]
          - ${spec.affinity.additionalPodAntiAffinity}
  disks:
    $each:
      $merge:
      - - {name: pgdata, claim: "{pod}", storage: "${spec.storage}"}
        - $if: {spec.walStorage: "*"}
          then: {name: pg-wal, claim: "{pod}-wal", storage: "${spec.walStorage}"}
      - $each: ${spec.tablespaces}
        make:
          name: {$name: [tbs-, "${item.name}"]}
          claim: {$name: ["{pod}-tbs-", "${item.name}"]}
          storage: ${item.storage}
    make:
      metadata: {name: "${item.name}", annotations: {podplan.io/claim-name: "${item.claim}"}}
      spec:
        $merge:
        - accessModes: [ReadWriteOnce]
        - ${item.storage.pvcTemplate}
        - storageClassName: ${item.storage.storageClass}
          resources: {requests: {storage: "${item.storage.size}"}}
  # One budget keeps the primary. From three instances up, another keeps all the replicas but one.
  switchover:
    roleLabels: [cnpg.io/instanceRole, role]
    replaces: ["${name}-primary", "${name}"]
  budget:
    when: {spec.enablePDB: [null, true]}
    name: {$if: {count.all: [1, 2]}, then: "${name}-primary", else: "${name}"}
    spec:
      selector: {matchLabels: {cnpg.io/cluster: "${name}", cnpg.io/podRole: instance}}
      minAvailable:
        $if: {spec.nodeMaintenanceWindow.inProgress: true, spec.nodeMaintenanceWindow.reusePVC: [null, true]}
        then: {$if: {count.all: 1}, then: 0, else: 1}
        else: {$max: [1, {$minus: ["${count.all}", 1]}]}
  # Writes wait for the synchronous replicas. The operator gives up the older minSyncReplicas when too few are ready.
  quorum:
    $if: {spec.postgresql.synchronous.number: "*", spec.postgresql.synchronous.dataDurability: [null, required]}
    then: {$sum: [1, "${spec.postgresql.synchronous.number}"]}
    else: 1
  choices:
    spec.affinity.podAntiAffinityType: [preferred, required]
    spec.affinity.enablePodAntiAffinity: [true, false]
    spec.enablePDB: [true, false]
  unmodelled:
  - spec.plugins
  - spec.ephemeralVolumeSource
  - metadata.annotations.cnpg.io/podPatch
  - {metadata.annotations.cnpg.io/hibernation: "on"}
  - {spec.primaryUpdateStrategy: supervised}
  - {spec.nodeMaintenanceWindow.inProgress: true}
  fixes:
  - rules: [drain-blocked]
    when: {spec.instances: [null, 1]}
    set: {spec.instances: 2}
    summary: Run 2 instances, so that the operator can switch over before a drain.
    cost: One more instance runs, with disks of its own.
    givesUp: money
  - rules: [drain-blocked]
    when: {spec.instances: [null, 1]}
    set: {spec.enablePDB: false}
    summary: "Set enablePDB: false, so that the only instance can be evicted."
    cost: The database is down during a drain.
    givesUp: uptime
  - rules: [node-outage]
    set: {spec.affinity.podAntiAffinityType: required}
    summary: "Set podAntiAffinityType: required, so that no two instances share a node."
    cost: An instance waits if no other node has room for it.
    givesUp: pace
  - rules: [unschedulable, rollout-deadlock, drain-blocked, zone-recovery]
    when: {spec.affinity.podAntiAffinityType: required}
    set: {spec.affinity.podAntiAffinityType: preferred}
    summary: "Set podAntiAffinityType: preferred."
    cost: Only scores keep the instances apart.
    givesUp: guarantee
