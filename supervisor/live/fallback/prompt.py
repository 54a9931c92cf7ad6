"""What an agent is told when it takes a task over."""

from __future__ import annotations

from guardrun.reports.checkpoint import resume_prompt


def taking_over(task: str, checkpoint: str, objection: str) -> str:
    """The checkpoint stays redacted, as it may quote one provider's key and goes to another. The task is whole."""
    told = objection and f"guard checked the earlier agent's work, and found this.\n\n{objection}"
    prompt = resume_prompt(checkpoint, told)
    return prompt if task.strip() in checkpoint else f"{prompt}\n## The task as it was given\n\n{task}\n"
