# Read from pkg/controller/elasticsearch/{initcontainer,nodespec,pdb,volume,label} and pkg/controller/common/defaults.
- group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  readFrom: ECK v3.5.0
  assumes: >-
    It has a basic licence, so one budget covers all the node sets, and the cluster's health is green.
    The operator does nothing about a drain.
  each: ${spec.nodeSets}
  part: {$if: {item.name: default}, else: "${item.name}"}
  name: ${metadata.name}-es-${item.name}
  replicas: {$first: ["${item.count}", 0]}
  selector:
    common.k8s.elastic.co/type: elasticsearch
    elasticsearch.k8s.elastic.co/cluster-name: ${metadata.name}
    elasticsearch.k8s.elastic.co/statefulset-name: ${name}
  settings: {podManagementPolicy: Parallel}
  pod:
    $merge:
    - metadata:
        labels:
          elasticsearch.k8s.elastic.co/node-master:
            $if: &is-master
            - {item.config.node.roles: master}
            - {item.config.node.roles: null, item.config.node.master: [null, true]}
            then: "true"
            else: "false"
          elasticsearch.k8s.elastic.co/node-ingest:
            $if:
            - {item.config.node.roles: ingest}
            - {item.config.node.roles: null, item.config.node.ingest: [null, true]}
            then: "true"
            else: "false"
          elasticsearch.k8s.elastic.co/node-data:
            $if:
            - {item.config.node.roles: data}
            - &unrestricted {item.config.node.roles: null, item.config.node.data: [null, true]}
            then: "true"
            else: "false"
          # The operator has a label for each tier, and its budget counts them together.
          podplan.io/holds-data:
            $if:
            - {item.config.node.roles: [data, data_hot, data_warm, data_cold, data_content]}
            - *unrestricted
            then: "true"
      spec:
        initContainers:
        - name: elastic-internal-init-filesystem
          resources: {requests: &small {cpu: 100m, memory: 50Mi}, limits: *small}
        - $if: {spec.secureSettings: "*"}
          then:
            name: elastic-internal-init-keystore
            resources: {requests: &keystore {cpu: 500m, memory: 196Mi}, limits: *keystore}
        containers:
        - name: elasticsearch
          ports:
          - name: {$if: {spec.http.tls.selfSignedCertificate.disabled: true}, then: http, else: https}
            containerPort: 9200
          - {name: transport, containerPort: 9300}
        affinity:
          $if: {item.podTemplate.spec.affinity: null}
          then:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  topologyKey: kubernetes.io/hostname
                  labelSelector: &whole {matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: "${metadata.name}"}}
    - ${item.podTemplate}
    - spec:
        containers:
        - name: elasticsearch
          resources: &resources
            $if:
              item.resources: [null, {}]
              item.podTemplate.spec.containers.elasticsearch.resources: [null, {}]
            then: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
            else: ${item.resources}
        # An init container that has no resources gets those of the main container.
        initContainers:
          $each: ${item.podTemplate.spec.initContainers}
          as: init
          make:
            $if: {init.resources: [null, {}], init.name: "*"}
            then:
              name: ${init.name}
              resources: {$merge: ["${item.podTemplate.spec.containers.elasticsearch.resources}", *resources]}
    - $if: {item.zoneAwareness: ["*", {}]}
      then:
        $with: {$first: ["${item.zoneAwareness.topologyKey}", topology.kubernetes.io/zone]}
        as: key
        make:
          spec:
            topologySpreadConstraints:
            - $if: {item.podTemplate.spec.topologySpreadConstraints: null}
              then:
                maxSkew: 1
                topologyKey: ${key}
                whenUnsatisfiable: DoNotSchedule
                labelSelector:
                  matchLabels:
                    elasticsearch.k8s.elastic.co/cluster-name: ${metadata.name}
                    elasticsearch.k8s.elastic.co/statefulset-name: ${name}
            affinity:
              $if: {item.podTemplate.spec.affinity.nodeAffinity: null}
              then:
                $require:
                - {}
                - key: ${key}
                  operator: {$if: {item.zoneAwareness.zones: "*"}, then: In, else: Exists}
                  values: ${item.zoneAwareness.zones}
  disks:
    $if: [{item.volumeClaimTemplates: "*"}, {item.podTemplate.spec.volumes: elasticsearch-data}]
    then: ${item.volumeClaimTemplates}
    else:
    - metadata: {name: elasticsearch-data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  budget:
    when: {spec.podDisruptionBudget: [null, "*"]}
    name: ${metadata.name}-es-default
    spec:
      $if: {spec.podDisruptionBudget.spec: "*"}
      then: ${spec.podDisruptionBudget.spec}
      else:
        selector: *whole
        # No pod may go if one is the only master, data or ingest node, unless it is the only node of all.
        minAvailable:
          $if: {count.all: 1}
          then: 0
          else:
            $if:
            - {count.elasticsearch.k8s.elastic.co/node-master: 1}
            - {count.elasticsearch.k8s.elastic.co/node-ingest: 1}
            - {count.podplan.io/holds-data: 1}
            then: ${count.all}
            else: {$minus: ["${count.all}", 1]}
  quorum: {$if: *is-master, then: majority}
  unmodelled:
  - spec.monitoring
  - spec.updateStrategy.changeBudget
  - {item.zoneAwareness: ["*", {}], item.podTemplate.spec.topologySpreadConstraints: "*"}
  - {item.zoneAwareness: ["*", {}], item.podTemplate.spec.affinity.nodeAffinity: "*"}
  fixes:
  - rules: [drain-blocked]
    when: {spec.podDisruptionBudget: null}
    set: {spec.podDisruptionBudget: {spec: {maxUnavailable: 1, selector: *whole}}}
    summary: "Give it a budget of its own, with maxUnavailable: 1."
    cost: A drain no longer waits for green health, and takes down a role that only one node has.
    givesUp: uptime
