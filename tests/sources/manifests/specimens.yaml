# One valid object of each kind, with every field that bears on placement. Tests damage them one field at a time.
apiVersion: v1
kind: Pod
metadata:
  name: full
  labels: {app: web, tier: front, rev: "1"}
  annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}
spec:
  initContainers:
    - name: proxy
      image: proxy
      restartPolicy: Always
      ports: [{containerPort: 81, hostPort: 81}]
      resources: {requests: {cpu: 100m}}
  containers:
    - name: main
      image: web
      ports:
        - {containerPort: 80, hostPort: 80, protocol: TCP}
        - {containerPort: 53, hostPort: 53, protocol: UDP}
      resources:
        requests: {cpu: 500m, memory: 1Gi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
        limits: {cpu: 1, memory: 1Gi, ephemeral-storage: 1Gi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
  resources:
    requests: {cpu: 1}
    limits: {cpu: 2, memory: 2Gi}
  hostNetwork: true
  restartPolicy: Always
  activeDeadlineSeconds: 60
  priorityClassName: system-node-critical
  preemptionPolicy: PreemptLowerPriority
  schedulerName: default-scheduler
  schedulingGates: [{name: example.com/wait}]
  nodeSelector: {disk: ssd}
  tolerations:
    - {key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}
    - {operator: Exists}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data}}
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [a]}, {key: cores, operator: Gt, values: ["4"]}]
            matchFields: [{key: metadata.name, operator: In, values: [node-1]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference: {matchExpressions: [{key: zone, operator: NotIn, values: [b]}]}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          labelSelector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [front]}]}
          namespaces: [default]
          namespaceSelector: {matchLabels: {team: a}}
          matchLabelKeys: [rev]
          mismatchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: web}}, mismatchLabelKeys: [rev]}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
      minDomains: 2
      nodeAffinityPolicy: Honor
      nodeTaintsPolicy: Ignore
      labelSelector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: Exists}]}
      matchLabelKeys: [rev]
    - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  minReadySeconds: 5
  progressDeadlineSeconds: 60
  revisionHistoryLimit: 1
  paused: false
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}
  selector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: Exists}]}
  template:
    metadata:
      labels: {app: web, tier: front}
      annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}
    spec:
      restartPolicy: Always
      hostNetwork: true
      nodeName: node-1
      runtimeClassName: sandboxed
      priorityClassName: high
      overhead: {cpu: 10m}
      resources: {limits: {cpu: 2}}
      containers:
        - name: main
          image: web
          ports: [{containerPort: 80, hostPort: 80}]
          resources: {requests: {cpu: 1}, limits: {cpu: 1, example.com/gpu: 1}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
          matchLabelKeys: [pod-template-hash]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  replicas: 2
  minReadySeconds: 1
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: web}
spec:
  replicas: 2
  selector: {app: web}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      restartPolicy: Always
      containers: [{name: main, image: db, resources: {requests: {cpu: 1}}}]
      tolerations: [{key: a, operator: Exists}]
      volumes: [{name: other, persistentVolumeClaim: {claimName: other}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: agent}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  parallelism: 2
  completions: 4
  completionMode: Indexed
  suspend: false
  manualSelector: true
  selector: {matchLabels: {app: once}}
  template: {metadata: {labels: {app: once}}, spec: {restartPolicy: Never, containers: [{name: main, image: job}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 0 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      parallelism: 1
      template: {spec: {restartPolicy: OnFailure, containers: [{name: main, image: job}]}}
---
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {topology.kubernetes.io/zone: a}}
spec:
  unschedulable: true
  taints: [{key: a, value: b, effect: NoSchedule}, {key: a, effect: NoExecute}]
status:
  capacity: {cpu: 4, pods: 110}
  allocatable: {cpu: 4, memory: 1Gi, pods: 110, example.com/gpu: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 50%
  maxUnavailable: null
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: web}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  minReplicas: 2
  maxReplicas: 4
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: None, selector: {app: web}}
---
apiVersion: v1
kind: Namespace
metadata: {name: team, labels: {team: a}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec:
  hard: {pods: 4, requests.cpu: 2, requests.example.com/gpu: 1}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: range}
spec:
  limits:
    - type: Container
      min: {cpu: 500m}
      defaultRequest: {cpu: 1, example.com/gpu: 1}
      default: {cpu: 2, example.com/gpu: 1}
      max: {cpu: 4}
      maxLimitRequestRatio: {cpu: 4}
    - {type: Pod, max: {memory: 1Gi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
globalDefault: false
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: runsc
overhead: {podFixed: {cpu: 10m}}
scheduling: {nodeSelector: {runtime: runsc}, tolerations: [{key: a, operator: Exists}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: fast
  volumeMode: Block
  selector: {matchLabels: {disk: ssd}}
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOncePod]
  capacity: {storage: 1Gi}
  storageClassName: fast
  local: {path: /mnt}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-1}
spec:
  drivers: [{name: disk.example.com, nodeID: one, allocatable: {count: 2}}]
