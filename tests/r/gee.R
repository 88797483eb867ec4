source("common.R")
library(geepack)

# Clusters of 1 to 12 rows, whose outcomes share much or nothing.
set.seed(6)
study <- function(spread, sizes) {
  id <- rep(seq_along(sizes), sizes)
  n <- length(id)
  d <- data.frame(id, x = round(rnorm(n), 2), arm = id %% 2, t = round(runif(n, 1, 3), 1))
  linear <- -0.8 + 0.6 * d$x + 0.4 * d$arm + spread * rnorm(length(sizes))[id]
  transform(d, y = rbinom(n, 1, plogis(linear)), count = rpois(n, t * exp(linear / 3)), amount = round(linear + rnorm(n), 2))
}
models <- list(
  logit = list(y ~ x + arm, binomial()), probit = list(y ~ x + arm, binomial("probit")),
  risks = list(y ~ arm, poisson()), counts = list(count ~ x + arm + offset(log(t)), poisson()),
  linear = list(amount ~ x + arm, gaussian()))
answers <- lapply(list(study(2, sample(1:12, 70, TRUE)), study(0, sample(c(1, 1, 2, 4), 90, TRUE))), function(d) {
  fits <- lapply(models, function(m) {
    fit <- geeglm(m[[1]], m[[2]], d, id = id, corstr = "exchangeable", control = geese.control(epsilon = 1e-12, maxit = 200))
    list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), correlation = unname(fit$geese$alpha))
  })
  list(data = as.list(d), fits = fits)
})
save_answers(answers, "gee.json")
