from missdiag.cli import main

main()
