"""What reading is told besides the paths."""

from dataclasses import dataclass, field

from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.options import InputOptions


@dataclass(frozen=True, kw_only=True)
class ReadSettings:
    options: InputOptions = field(default_factory=InputOptions)
    namespace: str = DEFAULT_NAMESPACE
    version: KubeVersion = field(default_factory=KubeVersion.default)
    cluster: Inventory = field(default_factory=Inventory)
    """What runs already."""
    api_versions: tuple[str, ...] | None = None
    """What the cluster serves, if it said so."""
