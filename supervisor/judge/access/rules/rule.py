"""What a rule is, and what it finds."""

from collections.abc import Callable
from typing import Any, NamedTuple

from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import Places

OFF, AUDIT, ALERT, BLOCK, STOP = SEVERITIES = ("off", "audit", "alert", "block", "stop")
DESTRUCTIVE, PRIVILEGE, TAMPERING, CREDENTIALS = "destructive", "privilege", "tampering", "credentials"
EXFILTRATION, NETWORK, SUPPLY_CHAIN, INJECTION = "exfiltration", "network", "supply_chain", "injection"
CUSTOM = "custom"
CATEGORIES = (DESTRUCTIVE, PRIVILEGE, TAMPERING, CREDENTIALS, EXFILTRATION, NETWORK, SUPPLY_CHAIN, INJECTION, CUSTOM)


class Rule(NamedTuple):
    """Patterns stay text until a call gets as far as them, so that a hook compiles next to none."""

    id: str
    category: str
    severity: str
    reason: str
    commands: str = ""  # Programs, as `rm`, or with their verb, as `git:push`. One of them must be run...
    words: tuple[str, ...] = ()  # ...with an argument that matches each of these, in any order...
    unless: str = ""  # ...and none that matches this.
    test: Callable[[CallAnalysis, Places], bool] | None = None  # What cannot be said that way. It must hold too.
    follows: str = ""  # A rule that this call or a recent one must have matched.


class Hit(NamedTuple):
    """A rule that matched, or a write that a mode refused."""

    rule: str
    category: str
    severity: str
    reason: str
    subject: str = ""  # The command or path, or the words in a result.
    call_index: int | None = None
    tool: str | None = None

    @property
    def rank(self) -> int:
        return SEVERITIES.index(self.severity)

    def as_json(self) -> dict[str, Any]:
        """As reports and the audit log store it."""
        return {
            "rule": self.rule,
            "category": self.category,
            "severity": self.severity,
            "reason": self.reason,
            "subject": self.subject,
            "call_index": self.call_index,
            "tool": self.tool,
        }


def hit_of(rule: Rule, subject: str) -> Hit:
    return Hit(rule.id, rule.category, rule.severity, rule.reason, " ".join(subject[:1000].split())[:300])
