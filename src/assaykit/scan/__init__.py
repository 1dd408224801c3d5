"""Scans, which write their own suites. Each is loaded when it is first used."""

from typing import TYPE_CHECKING

from assaykit.core.lazy import exports

if TYPE_CHECKING:
    from assaykit.reports.kinds.redteam_findings import Finding as Finding
    from assaykit.scan.rag.api import QualityResult as QualityResult
    from assaykit.scan.rag.api import Testset as Testset
    from assaykit.scan.rag.api import generate_testset as generate_testset
    from assaykit.scan.rag.api import quality_scan as quality_scan
    from assaykit.scan.rag.api import quality_scan_sync as quality_scan_sync
    from assaykit.scan.rag.knowledge import Document as Document
    from assaykit.scan.rag.knowledge import KnowledgeBase as KnowledgeBase
    from assaykit.scan.redteam.api import AttackSuite as AttackSuite
    from assaykit.scan.redteam.api import ScanResult as ScanResult
    from assaykit.scan.redteam.api import generate_suite as generate_suite
    from assaykit.scan.redteam.api import vulnerability_scan as vulnerability_scan
    from assaykit.scan.redteam.api import vulnerability_scan_sync as vulnerability_scan_sync
    from assaykit.scan.tabular.api import TabularResult as TabularResult
    from assaykit.scan.tabular.api import tabular_scan as tabular_scan
else:
    _HOMES = {
        "assaykit.reports.kinds.redteam_findings": ["Finding"],
        ".rag.api": ["QualityResult", "Testset", "generate_testset", "quality_scan", "quality_scan_sync"],
        ".rag.knowledge": ["Document", "KnowledgeBase"],
        ".redteam.api": [
            "AttackSuite",
            "ScanResult",
            "generate_suite",
            "vulnerability_scan",
            "vulnerability_scan_sync",
        ],
        ".tabular.api": ["TabularResult", "tabular_scan"],
    }
    __all__, __getattr__, __dir__ = exports(__name__, _HOMES)
