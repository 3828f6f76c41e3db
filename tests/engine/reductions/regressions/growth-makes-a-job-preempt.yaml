# Once web has grown, the Job finds no room and preempts db, whose replacement takes room that web needs later.
# The proof once asked whether the Job preempts only with web at its present size.
# options: {only: [scale-up-blocked]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "1", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, uid: "1"}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "2"}}}]
      nodeSelector: {kubernetes.io/hostname: node-2}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {app: web, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-2
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "2"}}}]
  nodeSelector: {kubernetes.io/hostname: node-2}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 1, maxReplicas: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, uid: "1"}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  labels: {app: db, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db-old, uid: "1", controller: true}]
spec:
  nodeName: node-1
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: task}
spec:
  schedule: 0 * * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
          priorityClassName: high
