# For: podplan explain pending-pod.yaml --pod default/api-3
# Two nodes have plenty of room, and the pod fits on neither, because the third zone still counts for the spread.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a
    labels: {kubernetes.io/hostname: node-a, topology.kubernetes.io/zone: zone-a}
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b
    labels: {kubernetes.io/hostname: node-b, topology.kubernetes.io/zone: zone-b}
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-c
    labels: {kubernetes.io/hostname: node-c, topology.kubernetes.io/zone: zone-c}
  spec:
    taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-1
    labels: {app: api}
  spec:
    nodeName: node-a
    containers:
    - {name: api, image: registry.example/api:3.1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-2
    labels: {app: api}
  spec:
    nodeName: node-b
    containers:
    - {name: api, image: registry.example/api:3.1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-3
    labels: {app: api}
  spec:
    topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
      labelSelector:
        matchLabels: {app: api}
    containers:
    - {name: api, image: registry.example/api:3.1}
