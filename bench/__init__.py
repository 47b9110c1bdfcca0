"""The application: command line, runner, result store, tuning and tracking."""
