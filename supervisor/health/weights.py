"""The parts of health, and what each weighs unless `health_weights` says otherwise."""

BEHAVIOUR, EFFICIENCY, CONTEXT_HEALTH = "behaviour", "efficiency", "context_health"
PROGRESS, ERRORS, CONTEXT, GOAL = "progress", "errors", "context", "goal"
PARTS = {BEHAVIOUR: 40, EFFICIENCY: 30, CONTEXT_HEALTH: 30}
AREAS = {PROGRESS: 35, ERRORS: 30, CONTEXT: 20, GOAL: 15}  # Of behaviour.
WEIGHTS = PARTS | AREAS
