# The budget allows no eviction, but the Job's pod finishes and then needs none.
# The proof once held that this drain is always blocked.
# options: {only: [drain-blocked]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  completions: 1
  template:
    metadata: {labels: {app: task}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: task}
spec: {minAvailable: 1, selector: {matchLabels: {app: task}}}
