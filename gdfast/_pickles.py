"""The version of the format in which results and estimators are pickled."""

from typing import Any

FORMAT_VERSION = 1


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    """An object's attributes as they are pickled: with the format's version."""
    return {**state, "format_version": FORMAT_VERSION}


def unstamp(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes in a pickle, which must not come from a later format."""
    state = dict(state)
    version = state.pop("format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"this pickle has format version {version}, and this gdfast reads up to "
            f"{FORMAT_VERSION}; upgrade gdfast to open it"
        )
    return state
