"""Karpenter as an actor."""
