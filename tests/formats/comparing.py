"""A later release may add keys, and nothing else."""


def lost(released, today, path=()):
    """The places where today's data no longer holds what the released data did."""
    if not isinstance(released, dict) or not isinstance(today, dict):
        return [] if released == today else [path]
    missing = [(*path, key) for key in released if key not in today]
    return missing + [
        place for key in released if key in today for place in lost(released[key], today[key], (*path, key))
    ]
