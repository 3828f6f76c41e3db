"""The API server's refusal to create a pod."""

from podplan._kube.objects.meta import FieldPath


class Refused(Exception):
    """`message` is the server's, and `path` leads to the pod's field that it is about."""

    def __init__(self, message: str, path: FieldPath = (), *, invalid: bool = False) -> None:
        super().__init__(message)
        self.message, self.path = message, path
        self.invalid = invalid
        """The server answers 422 Invalid, and not 403 Forbidden."""


class Forbidden(Exception):
    """One admission plugin's objection."""

    def __init__(self, cause: str, *path: str | int) -> None:
        self.cause, self.path = cause, path
