from missdiag_core.dashboard.frame import show_findings
from missdiag_core.findings.published import SECTIONS

show_findings("published", without_results=SECTIONS)
