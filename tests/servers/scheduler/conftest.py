from tests.sources.live.conftest import proxy

__all__ = ["proxy"]
