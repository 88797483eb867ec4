source("common.R")
suppressMessages(library(lme4))

exact <- glmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), tolPwrss = 1e-13)
cbpp <- example_data("cbpp")
toenail <- example_data("toenail")
herds <- cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)
counts <- incidence ~ factor(period) + offset(log(size)) + (1 | herd)

described <- function(model) {
  effects <- ranef(model)[[1]]
  list(coef = unname(fixef(model)), se = unname(sqrt(diag(vcov(model)))), sd = unname(getME(model, "theta")),
       modes = head(effects[[1]], 15), mode_sds = head(sqrt(c(attr(effects, "postVar"))), 15),
       fitted = head(unname(fitted(model)), 20))
}

save_answers(list(
  herds = described(glmer(herds, cbpp, binomial, exact, nAGQ = 100)),
  counts = described(glmer(counts, cbpp, poisson, exact, nAGQ = 100)),
  five_points = described(glmer(outcome ~ treatment * month + (1 | ID), toenail, binomial, exact, nAGQ = 5))
), "mixed.json")
