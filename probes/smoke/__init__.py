"""A smoke test runs one of envdoctor's own tiny models on one runtime, and checks the result."""
