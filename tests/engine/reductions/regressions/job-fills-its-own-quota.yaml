# The Job's first pod still counts once it has finished, so its second is refused.
# The proof once left out the finished pods of the Job that it was asked about.
# options: {only: [unschedulable]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  completions: 2
  template:
    metadata: {labels: {app: task}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec: {hard: {count/pods: 1}}
