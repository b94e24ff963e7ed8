from missdiag_core.dashboard.frame import show_findings

show_findings("metrics")
