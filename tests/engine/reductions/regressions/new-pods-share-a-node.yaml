# In a restart, two new pods can share a node and leave the other node of their zone empty, which then draws a third.
# The proof from scores once assumed that the two take a node each, and so ruled out three pods in one zone.
# options: {only: [zone-outage]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-b}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: zone-c}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-4, labels: {kubernetes.io/hostname: node-4, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-5, labels: {kubernetes.io/hostname: node-5, topology.kubernetes.io/zone: zone-b}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-6, labels: {kubernetes.io/hostname: node-6, topology.kubernetes.io/zone: zone-c}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: web}}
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
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  labels: {app: web, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-2
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-3
  labels: {app: web, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-3
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-4
  labels: {app: web, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-4
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
