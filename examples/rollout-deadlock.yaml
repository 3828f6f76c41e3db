# Deploys without trouble, and can never be updated.
#
# Each checkout pod must run in a zone that has a sessions pod, and the checkout pods must be spread evenly over zones.
# Only two of the three zones have a sessions pod. The empty zone holds the spread's minimum at zero, so an update's
# first new pod fits nowhere, and no old pod leaves until a new one is ready.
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
      containers:
      - name: checkout
        image: registry.example/checkout:1.4
        resources:
          requests: {cpu: 500m, memory: 256Mi}
