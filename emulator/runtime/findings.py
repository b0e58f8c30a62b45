"""Gathers what the stages find, once for each set of source lines, and turns it into diagnostics."""

from collections.abc import Callable, Set

from ascemu.engine.finding import Finding
from ascemu.errors import Diagnostic, Location
from ascemu.lang.sites import Sites


class Findings:
    def __init__(self, sites: Sites, silenced: Set[str], reword: Callable[[str], str] = str) -> None:
        self._reword = reword
        self._sites = sites
        self._silenced = silenced
        self.first_error: Finding | None = None
        self._seen_sites: set[tuple[object, ...]] = set()
        self._diagnostics: dict[tuple[str, frozenset[tuple[str, int]]], Diagnostic] = {}

    def add(self, finding: Finding) -> None:
        key = (finding.code, finding.harmless, *(site for site, _ in finding.sites))
        if finding.code not in self._silenced and key not in self._seen_sites:
            self._seen_sites.add(key)
            self.add_fatal(finding)

    def silences(self, code: str) -> bool:
        return code in self._silenced

    def add_fatal(self, finding: Finding) -> None:
        """A finding that ends the launch cannot be silenced."""
        self.first_error = self.first_error or (None if finding.harmless else finding)
        diagnostic = self.resolve(finding)
        key = (finding.code, frozenset((each.file, each.line) for each in diagnostic.locations))
        known = self._diagnostics.get(key)
        if known is None or (known.severity == "warning" and not finding.harmless):
            self._diagnostics[key] = diagnostic

    def resolve(self, finding: Finding) -> Diagnostic:
        return Diagnostic(
            finding.code,
            "warning" if finding.harmless else "error",
            self._reword(finding.message),
            None if finding.core_id is None else str(finding.core_id),
            None if finding.pipe is None else finding.pipe.name,
            tuple(Location.read(*self._sites.resolve(site), self._reword(label)) for site, label in finding.sites),
        )

    @property
    def failed(self) -> bool:
        return self.first_error is not None

    def diagnostics(self) -> list[Diagnostic]:
        """Errors first, each kind in the order found."""
        return sorted(self._diagnostics.values(), key=lambda each: each.severity != "error")
