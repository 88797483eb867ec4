source("common.R")
answers <- list()
pima <- na.omit(example_data("pima"))
birthwt <- example_data("birthwt")

path <- function(name, data, formula, family, alpha, keep = character()) {
  frame <- model.frame(as.formula(formula), data)
  x <- model.matrix(terms(frame), frame)[, -1]
  y <- model.response(frame)
  fit <- glmnet::glmnet(x, y, family, alpha = alpha, penalty.factor = 1 * !(colnames(x) %in% keep), thresh = 1e-20, maxit = 1e7)
  some <- unique(round(seq(2, length(fit$lambda), length.out = 8)))
  list(data = name, formula = formula, family = family, l1_ratio = alpha, keep = I(keep), steps = some, lambda = fit$lambda[some],
       coef = unname(t(as.matrix(coef(fit)))[some, ]))
}
right <- "~ age + lwt + factor(race) + smoke + ht + ui"
answers$paths <- list(
  path("pima", pima, "diabetes ~ .", "binomial", 1), path("pima", pima, "diabetes ~ .", "binomial", 0),
  path("pima", pima, "diabetes ~ .", "binomial", 0.4, c("age", "mass")), path("birthwt", birthwt, paste("low", right), "binomial", 1, "smoke"),
  path("birthwt", birthwt, paste("ftv", right), "poisson", 0.7), path("birthwt", birthwt, paste("bwt", right), "gaussian", 1),
  path("birthwt", birthwt, paste("bwt", right), "gaussian", 0.3))

titanic <- na.omit(example_data("titanic"))
curve <- function(formula, data) {
  model <- converged(formula, data)
  pROC::roc(model$y, round(predict(model), 10), direction = "<", levels = 0:1)
}
compared <- function(name, data, first, second) {
  curves <- lapply(c(first, second), curve, data)
  test <- pROC::roc.test(curves[[1]], curves[[2]], method = "delong")
  best <- pROC::coords(curves[[2]], "best")
  list(data = name, formulas = c(first, second), auc = t(sapply(curves, function(one) as.numeric(pROC::ci.auc(one)))), p = test$p.value,
       youden = c(best$sensitivity[1], best$specificity[1]))
}
answers$roc <- list(compared("pima", pima, "diabetes ~ mass + age", "diabetes ~ glucose + mass + age"),
                    compared("titanic", titanic, "survived ~ sex + passengerClass", "survived ~ sex * passengerClass + age"))

set.seed(1)
checked <- rms::validate(rms::lrm(low ~ age + lwt + race + smoke + ptl + ht + ui + ftv, birthwt, x = TRUE, y = TRUE), B = 4000)
answers$optimism <- list(apparent = checked[c("Dxy", "B"), "index.orig"], corrected = checked[c("Dxy", "B", "Slope"), "index.corrected"])
save_answers(answers, "predict.json")
