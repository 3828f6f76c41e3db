"""`podplan explain`: one scheduling decision, node by node, and the smallest change that would let the pod fit."""
