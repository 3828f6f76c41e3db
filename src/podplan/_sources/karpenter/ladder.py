"""The general ladder: instance types for a pool whose machines nobody has described."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from podplan._kube.controllers.karpenter.pools import named_values
from podplan._kube.objects.karpenter import INSTANCE_TYPE, InstanceType, InstanceTypeSpec
from podplan._kube.objects.labels import ARCH
from podplan._kube.objects.meta import ObjectMeta, Requirement
from podplan._kube.objects.quantity import Quantity, amounts

CPUS = (2, 4, 8, 16, 32, 48, 64, 96)
_GIB_PER_CPU = {"c": 2, "F": 2, "r": 8, "E": 8, "i": 8, "z": 8, "x": 16, "p": 8, "M": 16, "L": 8}
"""By category: AWS's are in lower case, and Azure's in upper case. Any other has four."""
_ACCELERATED = ("g", "p", "N")
_ACCELERATOR = re.compile(r"gpu|neuron|tpu|gaudi")
_GCP_CATEGORIES = {"highcpu": "c", "highmem": "r"}
_SMALL_SIZES = {"nano": (2, 0.5), "micro": (2, 1.0), "small": (2, 2.0), "medium": (2, 4.0)}
"""The cpus and GiB of AWS's burstable types."""
_AWS_NAME = re.compile(r"([a-z][a-z0-9-]*)\.(nano|micro|small|medium|large|([0-9]{0,3})xlarge)")
_AZURE_NAME = re.compile(r"Standard_([A-Z])[A-Z]*([0-9]{1,3})([a-z]*)(_.*)?")
_GCP_NAME = re.compile(r"([a-z][0-9][a-z]?)-([a-z]+)-([0-9]{1,3})")
_CLOUD_KEY = re.compile(r"(karpenter\.[a-z0-9.]+|eks\.amazonaws\.com)/(?:instance|sku)-(.+)")


class _Rung(NamedTuple):
    name: str
    family: str
    category: str
    cpus: int
    gib: float
    arch: str


def cloud_trait(key: str) -> str | None:
    """What a cloud's label says about a machine, such as `cpu` for karpenter.k8s.aws/instance-cpu."""
    found = _CLOUD_KEY.fullmatch(key)
    return found[2] if found else None


def estimated_price(size: Mapping[str, Quantity], arch: str | None) -> float:
    """Roughly what a large cloud asks for an hour, in dollars."""
    has = amounts(size)
    devices = sum(amount for name, amount in has.items() if name.endswith("/gpu"))
    price = has.get("cpu", 0) * 0.034e-3 + has.get("memory", 0) / 2**30 * 0.0035
    return round(price * (0.8 if arch == "arm64" else 1) + devices / 2, 4)


def ladder(
    requirements: Collection[Requirement], asked: Mapping[str, Collection[str]], devices: Collection[str]
) -> list[InstanceType]:
    """`asked` has the label values that pods name, and `devices` the extended resources that they request."""
    keys = {key: trait for key in (*(one.key for one in requirements), *asked) if (trait := cloud_trait(key))}

    def named(*traits: str) -> tuple[list[str], list[str]]:
        own = [key for key in sorted(keys) if keys[key] in traits]
        by_pool = [value for key in own for value in named_values(requirements, key) or ()]
        return by_pool, [value for key in own for value in sorted(asked.get(key, ()))]

    categories = [
        *(named("category")[0] or ("c", "m", "r", *["g"] * any(map(_ACCELERATOR.search, devices)))),
        *named("category")[1],
    ]
    families = [*(named("family")[0] or categories), *named("family")[1]]
    cpus = {*CPUS, *(int(one) for part in named("cpu") for one in part if one.isdecimal() and 0 < int(one) < 1000)}
    names = [*(named_values(requirements, INSTANCE_TYPE) or ()), *sorted(asked.get(INSTANCE_TYPE, ()))]
    names += (one for part in named("name") for one in part)
    general = (rung for family in families if family for rung in _family(family, sorted(cpus)))
    sizes = [one for part in named("size") for one in part]
    sized = (f"{family}.{size}" for family in families for size in sizes)
    rungs = {rung.name: rung for rung in (*general, *filter(None, map(_from_name, (*sized, *names))))}
    return [_instance_type(rung, keys, devices) for rung in rungs.values()]


def _family(family: str, cpus: Iterable[int]) -> Iterator[_Rung]:
    category = family[0]
    archs = ("amd64", "arm64") if len(family) == 1 and category not in _ACCELERATED else (_aws_arch(family),)
    for arch in archs:
        for count in cpus:
            name = f"{family}{'-arm' * (arch == 'arm64' and len(family) == 1)}.{_size_name(count)}"
            yield _Rung(name, family, category, count, count * _GIB_PER_CPU.get(category, 4), arch)


def _aws_arch(family: str) -> str:
    return "arm64" if re.fullmatch(r"[a-z]+[0-9]g.*|a1", family) else "amd64"


def _size_name(cpus: int) -> str:
    return {1: "medium", 2: "large", 4: "xlarge"}.get(cpus, f"{cpus}cpu" if cpus % 4 else f"{cpus // 4}xlarge")


def _from_name(name: str) -> _Rung | None:
    """The machine that a cloud's name for it suggests."""
    if found := _AWS_NAME.fullmatch(name):
        family, category, arch = found[1], found[1][0], _aws_arch(found[1])
        if category == "t" and found[2] in _SMALL_SIZES:
            return _Rung(name, family, category, *_SMALL_SIZES[found[2]], arch)
        cpus = 4 * int(found[3] or 1) if found[3] is not None else 2 if found[2] == "large" else 1
    elif found := _AZURE_NAME.fullmatch(name):
        family, category, cpus, arch = found[1], found[1], int(found[2]), "arm64" if "p" in found[3] else "amd64"
    elif found := _GCP_NAME.fullmatch(name):
        family, category, cpus = found[1], _GCP_CATEGORIES.get(found[2], "m"), int(found[3])
        arch = "arm64" if family.endswith("a") else "amd64"
    else:
        return None
    return _Rung(name, family, category, cpus, cpus * _GIB_PER_CPU.get(category, 4), arch) if cpus else None


def _instance_type(rung: _Rung, keys: Mapping[str, str], devices: Collection[str]) -> InstanceType:
    mebibytes = int(rung.gib * 1024)
    traits = {
        "cpu": str(rung.cpus),
        "memory": str(mebibytes),
        "category": rung.category,
        "size": rung.name.rpartition(".")[2],
        "name": rung.name,
    }
    if len(rung.family) > 1 or rung.family.isupper():
        traits["family"] = rung.family
    if generation := re.search(r"[0-9]+", rung.family):
        traits["generation"] = generation[0]
    shared: dict[str, Quantity] = {"pods": 110}
    shared |= {name: shared["pods"] for name in devices if not _ACCELERATOR.search(name)}
    if rung.category in _ACCELERATED:
        shared |= dict.fromkeys(filter(_ACCELERATOR.search, devices), max(1, rung.cpus // 12))
    capacity = {"cpu": rung.cpus, "memory": f"{mebibytes}Mi", **shared}
    size = {"cpu": f"{rung.cpus * 1000 - 100}m", "memory": f"{mebibytes * 9 // 10}Mi", **shared}
    labels = {ARCH: rung.arch, **{key: traits[trait] for key, trait in keys.items() if trait in traits}}
    spec = InstanceTypeSpec(size=size, capacity=capacity, labels=labels, price=estimated_price(capacity, rung.arch))
    return InstanceType(metadata=ObjectMeta(name=rung.name), spec=spec)
