"""Qwen Code's token counts, which it spells in four ways."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, count, text
from guardrun.drivers.events import Usage

IN_MESSAGE = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "totalTokenCount")
IN_TELEMETRY = ("input_token_count", "cached_content_token_count", "output_token_count", "total_token_count")
IN_STREAM = ("input_tokens", "cache_read_input_tokens", "output_tokens", "total_tokens")
IN_UPDATE = ("inputTokens", "cachedReadTokens", "outputTokens", "totalTokens")


def usage_in(counts: Json, names: tuple[str, ...], model: object = None) -> Usage:
    """Its input includes the cache, and only its total is sure to include thinking."""
    whole, cached, output, total = (count(counts.get(name)) for name in names)
    return Usage(max(whole - cached, 0), max(total - whole, output), cached, 0, text(model) or None)
