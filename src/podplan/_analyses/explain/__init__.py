"""One scheduling decision, node by node, and the smallest change that would turn a refusal round."""
