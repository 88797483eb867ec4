"""The kinds of model. Nothing else imports one: analyses ask a `Kind` what it can do."""

# For each family=, its module here and its class. They load on first use.
FAMILIES = {
    "binomial": "glm.binomial:Binomial",
    "ordinal": "ordinal:Ordinal",
    "poisson": "glm.poisson:Poisson",
    "gaussian": "glm.gaussian:Gaussian",
}
