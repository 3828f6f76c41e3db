"""Puts the certificates and keys that a kubeconfig embeds into files, since `ssl` loads a key only from one.

lightkube keeps such a file open while `ssl` reads it, which Windows forbids.
"""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lightkube import SingleConfig
from msgspec.structs import replace


@contextmanager
def with_files(config: SingleConfig) -> Iterator[SingleConfig]:
    """The files are private, and gone afterwards. A config that embeds nothing needs no folder to write to."""
    with ExitStack() as stack:

        def saved(data: str | None) -> str | None:
            if not data:
                return None
            file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podplan-")), "embedded.pem")
            file.write_bytes(base64.b64decode(data))
            return str(file)

        cluster, user = config.cluster, config.user
        authority = cluster.certificate_auth or saved(cluster.certificate_auth_data)
        if user:
            certificate = saved(user.client_cert_data) or user.client_cert
            key = saved(user.client_key_data) or user.client_key
            user = replace(user, client_cert=certificate, client_key=key, client_cert_data=None, client_key_data=None)
        yield config._replace(cluster=replace(cluster, certificate_auth=authority), user=user)
