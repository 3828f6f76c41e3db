replicas: 3
image: registry.example/storefront:5.2
# On three nodes an update hangs; try --set maxUnavailable=1.
maxUnavailable: 0
