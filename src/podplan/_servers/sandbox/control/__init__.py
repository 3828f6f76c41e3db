"""What moves in the sandbox: controllers, the scheduler and stand-in kubelets, reconciling over the store."""
