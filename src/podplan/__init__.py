"""podplan: terraform plan for Kubernetes pod placement."""
