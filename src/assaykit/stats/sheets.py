"""Sums a run's trials up by suite, variant and case."""

from collections.abc import Iterable

from assaykit.core.results import Mark
from assaykit.core.run import Run
from assaykit.core.sheet import Column, Sheet, Sheets, Standing

_NOT_OF_THE_SYSTEM = ("project", "apiKey", "budget", "min-pass-rate")


def sheets_of(run: Run, marks: Iterable[Mark], with_controls: bool = False) -> Sheets:
    columns, tokens = run.setup.columns, run.progress.spend.tokens
    sheets = {name: Sheet(run.id, {}, unfinished=planned, tokens=tokens) for name, planned in run.setup.planned.items()}
    fresh_cost = None if run.setup.options.rescores else 0.0  # a rescored trial's cost leaves out its reply's
    for seq, suite, case, variant, status, score, cost_usd, latency_ms, digest in marks:
        sheet, name = sheets[suite], variant if variant in columns.get(suite, ()) else ""
        sheet.unfinished -= 1
        if name in run.setup.controls and not with_controls:
            continue
        column = sheet.columns.get(name) or sheet.columns.setdefault(name, Column({}, settings_of(run, suite, name)))
        if (standing := column.cases.get(case)) is None:
            standing = column.cases[case] = Standing(digest, cost_usd=fresh_cost)
        if status == "pass":
            standing.passed, standing.passing = standing.passed + 1, seq
        elif status == "fail":
            standing.failed, standing.failing = standing.failed + 1, seq
        elif status == "error":
            standing.errors, standing.erring = standing.errors + 1, seq
        else:
            sheet.skipped += 1
        standing.score_sum += score or 0.0
        standing.cost_usd = None if cost_usd is None or standing.cost_usd is None else standing.cost_usd + cost_usd
        if standing.latency_ms is None:
            standing.latency_ms = latency_ms
    for suite, sheet in sheets.items():
        for name in columns.get(suite, ()) if sheet.unfinished else ():  # a variant that was never reached
            if with_controls or name not in run.setup.controls:
                sheet.columns.setdefault(name, Column())
    return sheets


def settings_of(run: Run, suite: str, variant: str) -> dict[str, str]:
    setup = run.setup
    scopes = (None, suite, f"{suite} / {setup.columns.get(suite, {}).get(variant)}")
    own = [each for each in setup.settings if each.scope in scopes]
    providers = {each.value for each in own if each.name.endswith(".provider")}
    found: dict[str, dict[str, None]] = {}
    for each in setup.settings:
        if (each.scope in scopes or each.scope in providers) and each.name not in _NOT_OF_THE_SYSTEM:
            value = f"{each.value:g}" if isinstance(each.value, float) else str(each.value)
            found.setdefault(each.name, {})[value] = None
    apps = [info.model for info in setup.models if info.role == "target" and info.is_app]
    others = {
        "target": None if variant else ", ".join(apps),
        "target's code and settings": None if variant else ", ".join(each[:12] for each in setup.apps.values()),
        "custom checks' code": ", ".join(sorted(each[:12] for each in setup.evaluators.get(suite, ()))),
        "git commit": setup.git and (setup.git.commit or "none")[:12] + (", with changes" if setup.git.dirty else ""),
        "assaykit": setup.environment.get("assaykit"),
    }
    return {name: ", ".join(values) for name, values in found.items()} | {
        name: value for name, value in others.items() if isinstance(value, str) and value
    }
