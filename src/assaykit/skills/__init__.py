"""Agent skills: reading, linting, importing, versions and evals."""

from typing import TYPE_CHECKING

from assaykit.core.lazy import exports

if TYPE_CHECKING:
    from assaykit.skills.diffs import FileDiff as FileDiff
    from assaykit.skills.diffs import diff as diff
    from assaykit.skills.library import EditConflict as EditConflict
    from assaykit.skills.library import Imported as Imported
    from assaykit.skills.library import Library as Library
    from assaykit.skills.linting import lint as lint
    from assaykit.skills.listing import discover as discover
    from assaykit.skills.model import Skill as Skill
    from assaykit.skills.running import SkillEval as SkillEval
    from assaykit.skills.running import SkillEvalResult as SkillEvalResult
    from assaykit.skills.sources import resolve as resolve
    from assaykit.skills.versions import History as History
    from assaykit.skills.versions import NoSkill as NoSkill
    from assaykit.skills.versions import Version as Version
else:
    _HOMES = {
        ".diffs": ["FileDiff", "diff"],
        ".library": ["EditConflict", "Imported", "Library"],
        ".linting": ["lint"],
        ".listing": ["discover"],
        ".model": ["Skill"],
        ".running": ["SkillEval", "SkillEvalResult"],
        ".sources": ["resolve"],
        ".versions": ["History", "NoSkill", "Version"],
    }
    __all__, __getattr__, __dir__ = exports(__name__, _HOMES)
