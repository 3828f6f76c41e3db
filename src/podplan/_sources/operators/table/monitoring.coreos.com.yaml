# Read from pkg/prometheus/{common,server/statefulset}.go, pkg/alertmanager/statefulset.go and cmd/operator/main.go.
# The operator makes no budget, and does nothing about a drain.
- group: monitoring.coreos.com
  kind: Prometheus
  readFrom: &version prometheus-operator v0.93.0
  assumes: &assumes Its config reloader has the default requests, 10m and 50Mi.
  each: {$max: [1, {$first: ["${spec.shards}", 1]}]}
  part: {$if: {item: "*"}, then: "shard-${item}"}
  name: {$if: {item: "*"}, then: "prometheus-${metadata.name}-shard-${item}", else: "prometheus-${metadata.name}"}
  replicas: &replicas {$first: ["${spec.replicas}", 1]}
  selector:
    <<: &all-shards
      app.kubernetes.io/name: prometheus
      app.kubernetes.io/managed-by: prometheus-operator
      app.kubernetes.io/instance: ${metadata.name}
      operator.prometheus.io/name: ${metadata.name}
      prometheus: ${metadata.name}
    operator.prometheus.io/shard: &shard {$name: ["${item}"]}
  settings: &settings
    podManagementPolicy: {$first: ["${spec.podManagementPolicy}", Parallel]}
    updateStrategy: ${spec.updateStrategy}
    persistentVolumeClaimRetentionPolicy: ${spec.persistentVolumeClaimRetentionPolicy}
  pod:
    metadata: &metadata {labels: "${spec.podMetadata.labels}", annotations: "${spec.podMetadata.annotations}"}
    spec:
      <<: &common
        initContainers:
          $merge:
          - - name: init-config-reloader
              resources: &reloader {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
          - ${spec.initContainers}
        schedulerName: ${spec.schedulerName}
        priorityClassName: ${spec.priorityClassName}
        nodeSelector: ${spec.nodeSelector}
        tolerations: ${spec.tolerations}
        affinity: ${spec.affinity}
        hostNetwork: ${spec.hostNetwork}
        volumes:
          $merge:
          - - $if: {spec.storage.emptyDir: null, spec.storage.ephemeral: "*"}
              then: {name: db, ephemeral: "${spec.storage.ephemeral}"}
              else: {$if: [{spec.storage: null}, {spec.storage.emptyDir: ["*", {}]}], then: {name: db, emptyDir: {}}}
          - ${spec.volumes}
      containers:
        $merge:
        - - name: prometheus
            image: ${spec.image}
            resources: ${spec.resources}
            ports: {$if: {spec.listenLocal: [null, false]}, then: [{containerPort: 9090}]}
          - {name: config-reloader, resources: *reloader}
          - $if: {spec.thanos: ["*", {}]}
            then: {name: thanos-sidecar, resources: "${spec.thanos.resources}"}
        - ${spec.containers}
      topologySpreadConstraints:
        $each: ${spec.topologySpreadConstraints}
        as: spread
        make:
          maxSkew: ${spread.maxSkew}
          minDomains: ${spread.minDomains}
          topologyKey: ${spread.topologyKey}
          whenUnsatisfiable: ${spread.whenUnsatisfiable}
          nodeAffinityPolicy: ${spread.nodeAffinityPolicy}
          nodeTaintsPolicy: ${spread.nodeTaintsPolicy}
          matchLabelKeys: ${spread.matchLabelKeys}
          labelSelector:
            $if: {spread.additionalLabelSelectors: null}
            then: ${spread.labelSelector}
            else:
              $merge:
              - ${spread.labelSelector}
              - matchLabels:
                  <<: *all-shards
                  operator.prometheus.io/shard: {$if: {spread.additionalLabelSelectors: OnShard}, then: *shard}
  disks:
  - $if: &has-disk {spec.storage.volumeClaimTemplate: "*", spec.storage.emptyDir: null, spec.storage.ephemeral: null}
    then:
      metadata: {name: {$first: ["${spec.storage.volumeClaimTemplate.metadata.name}", "prometheus-${metadata.name}-db"]}}
      spec: &claim
        $merge:
        - ${spec.storage.volumeClaimTemplate.spec}
        - {$if: {spec.storage.volumeClaimTemplate.spec.accessModes: null}, then: {accessModes: [ReadWriteOnce]}}
  quorum: 1
  unmodelled: [spec.shardingStrategy, {spec.paused: true}, {spec.hostNetwork: true}]

- group: monitoring.coreos.com
  kind: Alertmanager
  readFrom: *version
  assumes: *assumes
  name: alertmanager-${metadata.name}
  replicas: *replicas
  selector:
    app.kubernetes.io/name: alertmanager
    app.kubernetes.io/managed-by: prometheus-operator
    app.kubernetes.io/instance: ${metadata.name}
    alertmanager: ${metadata.name}
  settings: *settings
  pod:
    metadata: *metadata
    spec:
      <<: *common
      containers:
        $merge:
        - - name: alertmanager
            image: ${spec.image}
            resources: {$merge: [{requests: {memory: 200Mi}}, "${spec.resources}"]}
            ports: [{containerPort: 9094}]
          - {name: config-reloader, resources: *reloader}
        - ${spec.containers}
      topologySpreadConstraints: ${spec.topologySpreadConstraints}
  disks:
  - $if: *has-disk
    then:
      metadata: {name: {$first: ["${spec.storage.volumeClaimTemplate.metadata.name}", "${name}-db"]}}
      spec: *claim
  quorum: 1
  unmodelled: [{spec.paused: true}, {spec.hostNetwork: true}]
