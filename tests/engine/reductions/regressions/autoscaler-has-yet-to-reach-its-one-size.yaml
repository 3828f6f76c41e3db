# The autoscaler allows only two replicas, at which a rollout hangs, and one runs now.
# With a single size allowed, only the present size was once tried.
# options: {only: [rollout-deadlock]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "2", memory: 16Gi, pods: "110"}}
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
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {app: web, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-1
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 2}
