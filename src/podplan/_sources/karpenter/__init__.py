"""Reads Karpenter's NodePools and the InstanceTypes, and works out which nodes each pool can buy."""
