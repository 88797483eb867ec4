"""Effects of predictors, on scales that readers can use."""
