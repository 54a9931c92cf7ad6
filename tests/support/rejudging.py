"""A run's log, judged again under its own settings, must give exactly the decisions that were made live."""

from guardrun.drivers.events import Decision
from guardrun.reports.log.recording import Recording
from guardrun.supervisor.recorded import rejudge


def live_and_rejudged(folder):
    recording = Recording(folder)
    supervision = rejudge.supervision_of(recording, rejudge.own_settings(recording))
    both = (Recording(folder).entries(), rejudge.judged(recording, supervision))
    live, again = ([entry.item for entry in entries if isinstance(entry.item, Decision)] for entries in both)
    return live, again
