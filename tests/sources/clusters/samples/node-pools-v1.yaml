# Version 1 of the node-pool format. Every later podplan must read this file as it is.
apiVersion: podplan.io/v1
kind: NodePool
metadata:
  name: general
spec:
  zones: [eu-west-1a, eu-west-1b, eu-west-1c]
  min: 3
  max: 9
  size: {cpu: 3900m, memory: 14Gi}
  labels:
    pool: general
---
apiVersion: podplan.io/v1
kind: NodePool
metadata:
  name: gpu
spec:
  zones: [eu-west-1a]
  min: 0
  max: 2
  size: {cpu: 8, memory: 60Gi, nvidia.com/gpu: 1}
  labels:
    pool: gpu
  taints:
  - {key: nvidia.com/gpu, effect: NoSchedule}
