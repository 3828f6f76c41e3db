# With --cluster node-pools.yaml: the gpu pool grows from zero to its two nodes, and then has no GPU for an update.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  replicas: 2
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      nodeSelector:
        pool: gpu
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
      - name: server
        image: registry.example/inference:2.0
        resources:
          requests: {cpu: 4, memory: 24Gi}
          limits: {nvidia.com/gpu: 1}
