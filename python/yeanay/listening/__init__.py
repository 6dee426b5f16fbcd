"""Python interface to the C++ core: models, streams, events, features and reservoirs."""
