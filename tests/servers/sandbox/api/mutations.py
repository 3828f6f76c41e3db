"""Valid objects of every kind, and small random changes to them that mostly keep to their types."""

from podplan._servers.sandbox.api.resources import BUILT_IN
from podplan._servers.sandbox.api.schema import shape_of_kind
from tests.servers.sandbox.api.conversations import everyday_kinds
from tests.servers.sandbox.api.samples import CORE, DEFINITIONS, WIDGETS, of_kind, service, widget, widget_definition

DIRECTIVES = ["$patch", "$retainKeys", "$setElementOrder/containers", "$deleteFromPrimitiveList/finalizers"]
_WORDS = ["", "a", "web", "name", "delete", "replace", "1", "25%", "Update", "k:{", "cpu", "None", "Ready", "True"]
_TIMES = ["2026-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
_SCALARS = {
    "bool": [True, False],
    "int32": [0, 1, 2, -1],
    "int64": [0, 1, -1, 2**62],
    "int-or-string": [0, 1, "25%", "a"],
    "quantity": ["1", "0", "-1", "1Gi", "1e99"],
    "time": _TIMES,
    "microtime": _TIMES,
    "bytes": ["YQ=="],
}
_ANYTHING = [
    None,
    True,
    0,
    -1,
    0.5,
    2**70,
    "",
    "delete",
    "replace",
    [],
    {},
    [None],
    [{}],
    ["a"],
    {"a": None},
    {"k:{": {}},
]


def _samples():
    posted = [(request.path, request.body) for request in everyday_kinds() if request.method == "POST"]
    posted += [
        (f"{CORE}/services", service("web")),
        (DEFINITIONS, widget_definition()),
        (WIDGETS, widget("a", spec={})),
    ]
    covered = {(obj["apiVersion"], obj["kind"]) for _, obj in posted}
    return posted + [
        (f"/{one.path}{'/namespaces/default' * one.namespaced}/{one.plural}", of_kind(one.api_version, one.kind, "a"))
        for one in BUILT_IN
        if (one.api_version, one.kind) not in covered
    ]


SAMPLES = _samples()
"""Each with the collection that it is posted to."""


def mutated(dice, obj, directives=()):
    changed = obj
    for _ in range(dice.randint(1, 3)):
        changed = _changed(dice, changed, shape_of_kind(obj["apiVersion"], obj["kind"]), directives)
    return changed


def _changed(dice, value, shape, directives):
    if dice.random() < 0.03:
        return dice.choice(_ANYTHING)
    if shape.kind in ("struct", "map") or isinstance(value, dict):
        value = value if isinstance(value, dict) else {}
        present = [key for key in value if key not in ("apiVersion", "kind")]
        key = dice.choice(present if present and dice.random() < 0.6 else [*(shape.fields or _WORDS), *directives])
        return value | {key: _changed(dice, value.get(key), shape.child(key), directives)}
    if shape.kind == "list" or isinstance(value, list):
        items = list(value) if isinstance(value, list) else []
        kept = items.pop() if items and dice.random() < 0.7 else {shape.merge_key: "a"} if shape.merge_key else None
        return [*items, _changed(dice, kept, shape.child(), directives)]
    return dice.choice(_ANYTHING if shape.kind == "any" else _SCALARS.get(shape.kind, _WORDS))
