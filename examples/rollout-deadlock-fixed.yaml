# rollout-deadlock.yaml with one line added: matchLabelKeys makes the spread count each revision's pods apart.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sessions
spec:
  replicas: 2
  serviceName: sessions
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app: sessions}
      containers:
      - name: valkey
        image: valkey/valkey:8
        resources:
          requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: topology.kubernetes.io/zone
            labelSelector:
              matchLabels: {app: sessions}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app: checkout}
        matchLabelKeys: [pod-template-hash]
      containers:
      - name: checkout
        image: registry.example/checkout:1.4
        resources:
          requests: {cpu: 500m, memory: 256Mi}
