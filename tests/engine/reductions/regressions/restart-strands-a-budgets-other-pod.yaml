# After a restart, web can hold the room that db's replacement needs, and their shared budget then holds web's pod.
# The proof once asked about db with web's pods where they run now.
# options: {only: [drain-blocked]}
apiVersion: v1
kind: Node
metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "3", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-a}}
status: {allocatable: {cpu: "2", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: zone-b}}
status: {allocatable: {cpu: "2", memory: 16Gi, pods: "110"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, uid: "1"}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, team: shop}}
    spec:
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {app: web, team: shop, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-3
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  labels: {app: web, team: shop, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: "1", controller: true}]
spec:
  nodeName: node-3
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "1"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, uid: "1"}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, team: shop}}
    spec:
      containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "2"}}}]
      nodeSelector: {topology.kubernetes.io/zone: zone-a}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  labels: {app: db, team: shop, pod-template-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: db-old, uid: "1", controller: true}]
spec:
  nodeName: node-1
  containers: [{name: main, image: registry.example/app:1, resources: {requests: {cpu: "2"}}}]
  nodeSelector: {topology.kubernetes.io/zone: zone-a}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {team: shop}}}
