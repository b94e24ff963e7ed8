from missdiag_core.dashboard.frame import show_findings

show_findings("compare", own_scope=True)
