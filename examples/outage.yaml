# Three services that fare differently when a zone is lost.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          matchLabelKeys: [pod-template-hash]
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: {app: web}}
      containers: [{name: web, image: nginx}]
---
# Each disk stays in its zone, so a lost replica waits for the zone to return.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations: {podplan.io/quorum: majority}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: db}}
      containers: [{name: db, image: etcd}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# Two StatefulSets share the work behind this Service, and zone-a has two of their three replicas.
apiVersion: v1
kind: Service
metadata:
  name: search
  annotations: {podplan.io/quorum: majority}
spec:
  selector: {app: search}
  ports: [{port: 9200}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: search-a}
spec:
  replicas: 2
  selector: {matchLabels: {app: search, zone: a}}
  template:
    metadata: {labels: {app: search, zone: a}}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: zone-a}
      containers: [{name: search, image: opensearch}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: search-b}
spec:
  replicas: 1
  selector: {matchLabels: {app: search, zone: b}}
  template:
    metadata: {labels: {app: search, zone: b}}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: zone-b}
      containers: [{name: search, image: opensearch}]
