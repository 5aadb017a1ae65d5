"""One module for each kind of fault. Its `judge(context)` yields findings."""
