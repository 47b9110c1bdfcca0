"""The report's figures. Only this package imports matplotlib."""
