"""The live page: a picture of the sandbox that moves as the cluster does."""
