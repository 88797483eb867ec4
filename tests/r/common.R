invisible(Sys.setlocale("LC_COLLATE", "C"))
library(splines)

example_data <- function(name) {
  path <- file.path("../../src/oddsmith/datasets", paste0(name, ".csv"))
  read.csv(path, na.strings = "", stringsAsFactors = TRUE)
}

# One row for each person in the oesophageal cancer study.
esoph_subjects <- function() {
  groups <- example_data("esoph")
  each <- rep(seq_len(nrow(groups)), 2)
  sizes <- c(groups$ncases, groups$ncontrols)
  cbind(groups[rep(each, sizes), 1:3], case = rep(rep(1:0, each = nrow(groups)), sizes))
}

strict <- glm.control(epsilon = 1e-13, maxit = 100)

# glm takes its standard errors from the step before the last, so it is run again from its answer.
converged <- function(formula, data, family = "binomial", ...) {
  call <- list(as.formula(formula), family, data, control = strict, ...)
  first <- suppressWarnings(do.call("glm", call))
  suppressWarnings(do.call("glm", c(call, list(start = coef(first)))))
}

estimates <- function(model, covariance = vcov(model)) {
  list(names = I(names(coef(model))), coef = I(unname(coef(model))), se = I(unname(sqrt(diag(covariance)))))
}

# The deviance of the best fit in which sum(contrast * coefficients) equals value.
deviance_at <- function(model, contrast, value) {
  x <- model.matrix(model)
  j <- which.max(abs(contrast))
  fixed <- x[, j] / contrast[j]
  known <- if (is.null(model$offset)) 0 else model$offset
  # Far from the estimate glm.fit can diverge from its own start, so the way there is walked.
  ridge <- drop(vcov(model) %*% contrast)[-j] / drop(contrast %*% vcov(model) %*% contrast)
  start <- coef(model)[-j]
  targets <- seq(sum(contrast * coef(model)), value, length.out = 5)
  for (target in targets[-1]) {
    start <- start + ridge * diff(targets[1:2])
    fit <- suppressWarnings(glm.fit(x[, -j, drop = FALSE] - outer(fixed, contrast[-j]), model$y, model$prior.weights,
                                    start = start, offset = known + target * fixed, family = family(model), control = strict))
    start <- fit$coefficients
  }
  fit$deviance
}

profile_of <- function(model, contrast) {
  centre <- sum(contrast * coef(model))
  se <- sqrt(drop(contrast %*% vcov(model) %*% contrast))
  excess <- function(value) deviance_at(model, contrast, value) - deviance(model) - qchisq(0.95, 1)
  list(estimate = centre,
       low = uniroot(excess, centre - c(4 * se, 0), tol = 1e-12 * se)$root,
       high = uniroot(excess, centre + c(0, 4 * se), tol = 1e-12 * se)$root,
       p = pchisq(deviance_at(model, contrast, 0) - deviance(model), 1, lower.tail = FALSE))
}

save_answers <- function(answers, file) {
  jsonlite::write_json(answers, file, auto_unbox = TRUE, digits = I(14), na = "null", null = "null")
}
