from missdiag_core.dashboard.navigation import navigate

navigate().run()
