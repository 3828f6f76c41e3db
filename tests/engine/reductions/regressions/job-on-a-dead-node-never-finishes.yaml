# The Job tolerates the dead node, where its pod never finishes and keeps web out of the zone.
# The proofs once held that each of its pods that is placed also finishes.
# options: {only: [unschedulable]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-a}}
spec:
  taints:
    - {key: node.kubernetes.io/unreachable, effect: NoSchedule}
    - {key: node.kubernetes.io/unreachable, effect: NoExecute}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  template:
    metadata: {labels: {app: task}}
    spec:
      restartPolicy: Never
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: task}}}
