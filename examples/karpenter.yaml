# Karpenter buys three nodes for web. Once web is scaled down, the api's pods decide which nodes can go.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: main}
spec:
  template:
    spec:
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  limits: {cpu: 100}
---
apiVersion: podplan.io/v1
kind: InstanceType
metadata: {name: small}
spec: {size: {cpu: 1900m, memory: 7Gi, pods: 29}, price: 0.1}
---
apiVersion: podplan.io/v1
kind: InstanceType
metadata: {name: medium}
spec: {size: {cpu: 3900m, memory: 15Gi, pods: 58}, price: 0.19}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: nginx, resources: {requests: {cpu: 2500m}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app: api}}
      containers:
        - {name: api, image: nginx, resources: {requests: {cpu: 400m}}}
