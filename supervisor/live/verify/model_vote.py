"""One yes-or-no vote from an OpenAI-compatible endpoint."""

from __future__ import annotations

import re

import trio

from guardrun.drivers.common.shapes import obj, objs, text
from guardrun.supervisor.live.spec import RunSpec

_SECONDS = 20


class VoteFailed(Exception):
    pass


async def vote(spec: RunSpec, question: str) -> bool:
    """True for a plain yes, False for a plain no. The question must be redacted already."""
    import httpx  # Slow to import, and off by default.

    settings = spec.settings
    key = spec.env.get(settings.veto_key_env, "")
    endpoint = settings.veto_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    body = {"model": settings.veto_model, "messages": [{"role": "user", "content": question}]}
    try:
        with trio.fail_after(_SECONDS):
            async with httpx.AsyncClient(timeout=_SECONDS) as client:
                reply = await client.post(
                    endpoint, json=body, headers={"Authorization": f"Bearer {key}"} if key else {}
                )
        choices = objs(obj(reply.raise_for_status().json()).get("choices"))
    except httpx.HTTPStatusError as error:
        raise VoteFailed(f"HTTP {error.response.status_code}") from None
    except (httpx.HTTPError, httpx.InvalidURL, trio.TooSlowError, ValueError, OSError) as error:
        raise VoteFailed(type(error).__name__) from None
    answer = re.fullmatch(r"(?i)\W*(yes|no)\W*", text(obj(choices[0].get("message")).get("content")) if choices else "")
    if answer is None:
        raise VoteFailed("the answer was neither yes nor no")
    return answer[1].lower() == "yes"
