"""The rows that a model is fitted to: its options, subjects, sampling design and complete rows."""
