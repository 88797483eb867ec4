"""How estimates vary from sample to sample, for any kind of model; and resamples that do too."""
