"""How much input podplan takes. Each limit is above what the largest supported cluster needs."""

MAX_JSON_BYTES = 2 * 2**30
MAX_YAML_BYTES = 256 * 2**20
MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"
MAX_ALIASED_VALUES = 1_000_000
"""How many values the aliases of one file may stand for."""
MAX_REPLICAS = 150_000
MAX_NODES = 20_000
MAX_PROBLEMS = 1_000
