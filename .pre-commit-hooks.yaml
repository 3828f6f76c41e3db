# Workloads bear on each other, so the hooks read the paths in `args` or in .podplan.yaml, not just the changed files.
- id: podplan-check
  name: podplan check
  description: Find rollouts, drains and outages that go wrong.
  entry: podplan check
  language: python
  files: \.(ya?ml|json|tpl)$
  pass_filenames: false
- id: podplan-audit
  name: podplan audit
  description: Find placement mistakes that need no search.
  entry: podplan audit --strict
  language: python
  files: \.(ya?ml|json|tpl)$
  pass_filenames: false
