"""The worker process that answers the dashboard's what-ifs. It only ever reads the results file."""
