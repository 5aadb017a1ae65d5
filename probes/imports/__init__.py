"""Really imports other people's packages, in a process that has no network and a home of its own."""
