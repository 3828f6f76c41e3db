"""What Karpenter decides: which nodes to buy for pending pods, and which to consolidate."""
