apiVersion: podplan.io/v1
kind: NodePool
metadata:
  name: node
spec:
  zones: [zone-a, zone-b, zone-c]
  min: 3
  size: {cpu: 4, memory: 16Gi}
