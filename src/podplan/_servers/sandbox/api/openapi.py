"""OpenAPI documents: enough for kubectl and Helm to leave validation to the server, compute patches, and `explain`."""

from podplan._servers.fields import dig
from podplan._servers.sandbox.api.descriptions import DESCRIPTIONS
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.schema import Shape, shape_of

V2: Json = {"swagger": "2.0", "info": {"title": "Kubernetes"}, "paths": {}, "definitions": {}}
V2_PROTOBUF = b"\x0a\x032.0\x12\x0c\x0a\x0aKubernetes\x42\x00\x4a\x00"
"""An empty Swagger 2.0 document. kubectl insists on one for `kind: List`, and then checks nothing."""

_REFERENCE = "The sandbox describes the fields that decide placement. For the rest, see the Kubernetes API reference."
_PATCH_TYPES = (
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
    "application/apply-patch+yaml",
)
_PARAMETERS = [{"name": name, "in": "query", "schema": {"type": "string"}} for name in ("dryRun", "fieldValidation")]
_GVK = "x-kubernetes-group-version-kind"
_SCALARS: dict[str, Json] = {
    "string": {"type": "string"},
    "bool": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "bytes": {"type": "string", "format": "byte"},
    "time": {"type": "string", "format": "date-time"},
    "microtime": {"type": "string", "format": "date-time"},
    "quantity": {"type": "string"},
    "int-or-string": {"type": "string", "format": "int-or-string"},
    "any": {"type": "object"},
}


def patch_types(*, strategic: bool) -> list[str]:
    return [media_type for media_type in _PATCH_TYPES if strategic or "strategic" not in media_type]


def index(resources: list[Resource]) -> Json:
    return {"paths": {one.path: {"serverRelativeURL": f"/openapi/v3/{one.path}"} for one in resources}}


def document(resources: list[Resource]) -> Json:
    """The document of one group version."""
    paths: Json = {}
    schemas: Json = {}
    for resource in resources:
        shape = shape_of(resource)
        kind = {"group": resource.group, "version": resource.version, "kind": resource.kind}
        scope = "/namespaces/{namespace}" if resource.namespaced else ""
        paths[f"/{resource.path}{scope}/{resource.plural}/{{name}}"] = {
            "patch": {
                _GVK: kind,
                "parameters": _PARAMETERS,
                "requestBody": {"content": {media_type: {} for media_type in patch_types(strategic=not shape.open)}},
                "responses": {"200": {"description": "OK"}},
            }
        }
        if resource.definition:
            own = dig(resource.definition, "schema.openAPIV3Schema", {})
        else:
            own = _struct(shape, schemas) | {"description": _REFERENCE}
        name = _name(shape) if shape.name else f"{resource.group}.{resource.version}.{resource.kind}"
        schemas[name] = {**own, _GVK: [kind]}
    info = {"title": "Kubernetes", "version": "unversioned"}
    return {"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": schemas}}


def _name(shape: Shape) -> str:
    module = "apimachinery.pkg.apis" if shape.name.startswith("meta/") else "api"
    return f"io.k8s.{module}.{shape.name.replace('/', '.')}"


def _struct(shape: Shape, schemas: Json) -> Json:
    properties = {name: _schema(field.shape, schemas) for name, field in shape.fields.items()}
    for name, text in DESCRIPTIONS.get(shape.name, {}).items():
        properties[name] = properties[name] | {"description": text}
    return {"type": "object", "properties": properties}


def _schema(shape: Shape, schemas: Json) -> Json:
    strategies = ["merge"] * (shape.merge_key is not None) + ["retainKeys"] * shape.retain_keys
    extensions = {"x-kubernetes-patch-strategy": ",".join(strategies), "x-kubernetes-patch-merge-key": shape.merge_key}
    extensions = {key: value for key, value in extensions.items() if value}
    if shape.kind == "struct":
        if _name(shape) not in schemas:
            schemas[_name(shape)] = _struct(shape, schemas)
        return {"allOf": [{"$ref": f"#/components/schemas/{_name(shape)}"}], **extensions}
    if shape.kind == "list":
        return {"type": "array", "items": _schema(shape.child(), schemas), **extensions}
    if shape.kind == "map":
        return {"type": "object", "additionalProperties": _schema(shape.child(), schemas)}
    return _SCALARS[shape.kind]
