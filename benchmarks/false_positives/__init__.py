"""The error rates and power of the tests, on independent made-up studies."""
