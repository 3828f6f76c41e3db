apiVersion: apps/v1
kind: Deployment
metadata:
  name: sessions
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions}
    spec:
      containers:
      - name: valkey
        image: valkey/valkey:8
        resources:
          requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sessions
  namespace: shop
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: sessions}
