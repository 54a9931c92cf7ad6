from tests.support.command import guard

__all__ = ["guard"]
