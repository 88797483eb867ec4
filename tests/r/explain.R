source("common.R")
answers <- list()
birthwt <- transform(example_data("birthwt"), site = seq_len(189) %% 31, weight = 1 + (seq_len(189) %% 7) / 3)
sets <- list(titanic = na.omit(example_data("titanic")), birthwt = birthwt, icu = example_data("icu"), esoph = esoph_subjects())

wald_rows <- function(contrasts) with(as.data.frame(summary(contrasts)), list(estimate = I(estimate), se = I(SE), p = I(p.value)))
titanic <- converged("survived ~ sex * passengerClass + sex * age", sets$titanic)
curved <- converged("Survive ~ ns(Age, 3) + SysBP + Emergency", sets$icu)
alcohol <- converged("case ~ agegp + alcgp", sets$esoph)
grid <- emmeans::emmeans(titanic, ~ age | passengerClass * sex, at = list(age = c(20, 60)), type = "response")
answers$emmeans <- list(
  sex_within = wald_rows(pairs(emmeans::emmeans(titanic, ~ sex | age * passengerClass, at = list(age = c(10, 50))), reverse = TRUE)),
  age_slopes = with(as.data.frame(emmeans::emtrends(titanic, ~ sex, "age")), list(estimate = age.trend, se = SE)),
  curve = wald_rows(emmeans::contrast(emmeans::emmeans(curved, ~ Age, at = list(Age = c(40, 60, 80))), "trt.vs.ctrl", adjust = "none")),
  curve_profile = profile_of(curved, apply(model.matrix(delete.response(terms(curved)), data.frame(Age = c(40, 80), SysBP = 0, Emergency = 0)), 2, diff)),
  pairs = c(wald_rows(pairs(emmeans::emmeans(alcohol, ~ alcgp), adjust = "holm")), list(levels = levels(sets$esoph$alcgp))),
  predictions = with(as.data.frame(grid), list(probability = prob, low = asymp.LCL, high = asymp.UCL)),
  joint = car::linearHypothesis(titanic, c("age = 0", "passengerClass2nd = passengerClass3rd"))$Chisq[2]
)

# Robust errors, with type II Wald tests under them.
robust <- function(model, covariance) {
  tests <- na.omit(as.data.frame(suppressMessages(
    if (inherits(model, "glm")) car::Anova(model, vcov. = covariance, test.statistic = "Wald") else car::Anova(model, vcov. = covariance))))
  c(estimates(model, covariance), list(p = tests[[ncol(tests)]]))
}
right <- "~ age + factor(race) * smoke + ui"
models <- list(binomial = converged(paste("low", right), birthwt), poisson = converged(paste("ftv", right), birthwt, "poisson"),
               gaussian = lm(as.formula(paste("bwt", right)), birthwt))
for (family in names(models)) answers$robust[[family]] <- list(
  sandwich = robust(models[[family]], sandwich::sandwich(models[[family]])))

stratified <- function(exposure, outcome, stratum) {
  test <- mantelhaen.test(table(exposure, outcome, stratum))
  list(odds_ratio = unname(test$estimate), limits = as.numeric(test$conf.int), statistic = unname(test$statistic), p = test$p.value,
       pearson = unname(chisq.test(table(exposure, outcome), correct = FALSE)$statistic))
}
answers$mantel_haenszel <- list(
  titanic = with(example_data("titanic"), stratified(sex, survived, passengerClass)),
  birthwt = with(birthwt, stratified(smoke, low, race)),
  icu = with(sets$icu, stratified(Infection, Survive, interaction(Sex, AgeGroup))),
  esoph = with(sets$esoph, stratified(alcgp %in% c("80-119", "120+"), case, agegp)))
answers$wilson <- as.numeric(prop.test(54, 366, correct = FALSE)$conf.int)

diagnosed <- function(name, formula) {
  model <- converged(formula, sets[[name]])
  eta <- predict(model)
  groups <- cut(fitted(model), unique(quantile(fitted(model), 0:10 / 10)), include.lowest = TRUE)
  sums <- na.omit(sapply(list(model$y, fitted(model), 1 + 0 * eta), tapply, groups, sum))
  inflation <- as.matrix(suppressMessages(car::vif(model)))
  list(data = name, formula = formula, gvif = unname(inflation[, 1]),
       link = coef(summary(converged("y ~ eta + I(eta^2)", data.frame(y = model$y, eta))))[3, 4],
       hosmer_lemeshow = sum((sums[, 1] - sums[, 2])^2 / (sums[, 2] * (1 - sums[, 2] / sums[, 3]))), groups = nrow(sums),
       leverage = unname(head(hatvalues(model), 15)), cook = unname(head(cooks.distance(model), 15)), dfbetas = unname(head(dfbetas(model), 15)))
}
answers$checks <- list(diagnosed("titanic", "survived ~ sex * passengerClass + age"), diagnosed("icu", "Survive ~ Age + SysBP + Emergency"),
                       diagnosed("birthwt", "low ~ poly(age, 2) + lwt + factor(race) + smoke + ht"))
straight <- converged("Survive ~ Age + SysBP + Pulse", sets$icu)
answers$linearity <- sapply(c("Age", "SysBP", "Pulse"), function(x) {
  deviance(straight) - deviance(converged(sub(x, sprintf("ns(%s, 3)", x), "Survive ~ Age + SysBP + Pulse"), sets$icu))
}, USE.NAMES = FALSE)
grouped <- converged("cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp", example_data("esoph"))
answers$grouped <- list(pearson = sum(residuals(grouped, "pearson")^2), df = grouped$df.residual, leverage = unname(hatvalues(grouped)),
                        residuals = unname(residuals(grouped, "pearson")), deviances = unname(residuals(grouped)))

sets$endometrial <- example_data("endometrial")
firth <- c(endometrial = "HG ~ NV + PI + EH", birthwt = "low ~ age + factor(race) + smoke + ht", esoph = "case ~ agegp + tobgp")
for (name in names(firth)) answers$firth[[name]] <- c(list(formula = firth[[name]]), estimates(
  glm(as.formula(firth[[name]]), binomial, sets[[name]], method = brglm2::brglmFit, type = "AS_mean", epsilon = 1e-13, maxit = 1000)))
save_answers(answers, "explain.json")
