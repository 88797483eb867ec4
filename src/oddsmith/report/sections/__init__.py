"""The parts of a study's report. Each function turns results into blocks."""
