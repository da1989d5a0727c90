"""`review --prove`: a model writes a test for a finding, and the engine decides by running it."""
