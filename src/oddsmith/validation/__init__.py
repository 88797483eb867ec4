"""How well a model predicts: now, honestly, and as time goes on."""
