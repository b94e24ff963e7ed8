from missdiag_core.dashboard.brief import show_decision
from missdiag_core.dashboard.frame import show_findings
from missdiag_core.dashboard.primer import show_primer

show_findings("profiles", below_chart=show_primer, above=show_decision)
