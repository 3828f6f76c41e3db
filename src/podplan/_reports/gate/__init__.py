"""What a project keeps beside its manifests to decide which findings fail: config, waivers and baseline."""
