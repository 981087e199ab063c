"""A search's trials as a table. A log file gets a line as each one starts and ends instead."""

from collections.abc import Sequence
from datetime import timedelta

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from kpa_ray.cli import terminal
from kpa_ray.errors import counted
from kpa_ray.tune.progress import Progress, Trial, best_of, count_ended, shown

_SETTING_LENGTH = 40
_LINES_AROUND_TABLE = 6


def trial_table(trials: Sequence[Trial], metric: str) -> Table:
    table, best = terminal.new_table(), best_of(trials)
    table.add_column("Trial", justify="right")
    for name in trials[0].settings:
        table.add_column(name, overflow="fold")
    for title in (metric, "Time"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("State", no_wrap=True)
    for trial in trials:
        table.add_row(
            str(trial.number),
            *(terminal.printable(shown(v)[-_SETTING_LENGTH:]) for v in trial.settings.values()),
            "" if trial.value is None else f"{trial.value:.4f}",
            str(timedelta(seconds=round(trial.seconds))).removeprefix("0:")
            if trial.seconds
            else "",
            "best" if trial is best else _state(trial),
            style="bold" if trial is best else "red" if trial.state == "failed" else None,
        )
    return table


class LiveTrials:
    def __init__(self) -> None:
        self._live = Live(
            console=terminal.notes, transient=True, auto_refresh=False, redirect_stdout=False
        )
        self._states: dict[int, str] = {}
        self._has_estimated = False

    @property
    def has_begun(self) -> bool:
        return bool(self._states)

    def __enter__(self) -> "LiveTrials":
        if terminal.notes.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def show(self, progress: Progress) -> None:
        if progress.seconds_left and not self._has_estimated:
            self._has_estimated = True
            terminal.note(f"At this pace the search takes {_about(progress.seconds_left)} more.")
        for trial in progress.trials:
            before, self._states[trial.number] = self._states.get(trial.number), trial.state
            is_news = trial.state != before and "running" in (before, trial.state)
            if is_news and (trial.state == "failed" or not terminal.notes.is_terminal):
                terminal.note(_news(trial, progress))
        if terminal.notes.is_terminal and progress.trials:
            table = trial_table(_on_screen(progress), progress.metric)
            self._live.update(Group(table, Text(_summary(progress))), refresh=True)


def _on_screen(progress: Progress) -> list[Trial]:
    """The best trial, the running ones, and as many of the latest as there is room for."""
    best, room = progress.best, max(1, terminal.notes.height - _LINES_AROUND_TABLE)
    ranked = sorted(progress.trials, key=lambda t: (t is best, t.state == "running", t.number))
    return sorted(ranked[-room:], key=lambda trial: trial.number)


def _state(trial: Trial) -> str:
    if trial.state != "running":
        return trial.state
    return "starting" if trial.done is None else f"{trial.done:.0%}"


def _news(trial: Trial, progress: Progress) -> str:
    name = f"Trial {trial.number}"
    match trial.state:
        case "running":
            settings = ", ".join(f"{key} {shown(value)}" for key, value in trial.settings.items())
            return f"{name} starts: {settings}."
        case "finished":
            return f"{name}: {progress.metric} {trial.value:.4f}. {_summary(progress)}"
        case "failed":
            return f"{name} failed. {trial.cause} {_summary(progress)}"
        case "unfinished":
            return f"{name} was stopped."


def _summary(progress: Progress) -> str:
    left = f", {_about(progress.seconds_left)} left" if progress.seconds_left else ""
    return f"{count_ended(progress.trials)} of {counted(progress.total, 'trial')} ended{left}."


def _about(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"about {counted(minutes, 'minute') if minutes < 120 else f'{minutes / 60:.1f} hours'}"
