source("common.R")
library(logistf)
control <- logistf.control(maxit = 1000, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10)
cases <- list(endometrial = "HG ~ NV + PI + EH", birthwt = "low ~ age + factor(race) + smoke + ht", icu = "Survive ~ Age + Emergency + SysBP")
save_answers(Map(function(name, formula) {
  model <- do.call(logistf, list(as.formula(formula), example_data(name), control = control,
                                 plcontrol = logistpl.control(maxit = 5000, lconv = 1e-11, xconv = 1e-10)))
  list(formula = formula, coef = unname(coef(model)), low = unname(model$ci.lower), high = unname(model$ci.upper), p = unname(model$prob),
       race = if (name == "birthwt") 2 * unname(diff(sort(logistftest(model, test = 3:4, control = control)$loglik))))
}, names(cases), cases), "firth.json")
