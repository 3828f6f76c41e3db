version: 1
paths: [k8s]
cluster: zones=3,nodes=6
values: []
set: []
namespace: shop
kubeVersion: "1.33"
schedulerConfig:
failOn: possible
strict: true
baseline: .podplan-baseline.json
waivers:
  - workload: Deployment/*/tool-*
    rule: no-spread
    reason: Internal tools may be down.
