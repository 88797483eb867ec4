source("common.R")
set.seed(1)
answers <- list()

# Generated formulas: the name of each column, and its sum under fixed random weights.
made <- data.frame(y = rbinom(60, 1, 0.5), a = sample(c("p", "q"), 60, TRUE), b = sample(c("r", "s", "t"), 60, TRUE),
                   c = sample(c("u", "v", "w"), 60, TRUE), x = round(rnorm(60), 2), z = round(runif(60, 1, 9), 2),
                   probe = round(rnorm(60), 3))
write.csv(made, "formula_data.csv", row.names = FALSE, quote = FALSE)
piece <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(c("a", "b", "c", "x", "z", "log(z)", "poly(x, 2)", "I(x > 0)"), 1))
  if (runif(1) < 0.1) return(sprintf("(%s + %s)^%d", piece(depth - 1), piece(depth - 1), sample(2:3, 1)))
  operator <- sample(c("+", "*", ":", "/", "-", "%in%"), 1, prob = c(5, 3, 3, 1, 1, 0.5))
  made <- sprintf(sample(c("%s %s %s", "(%s %s %s)"), 1), piece(depth - 1), operator, piece(depth - 1))
  # R takes (a - a) * b to be empty, where b is surely meant, so parts that cancel are drawn again.
  if (length(labels(terms(as.formula(paste("~", made)))))) made else piece(depth)
}
formulas <- unique(replicate(400, paste0("y ~ ", piece(3), sample(c("", " - 1", " + 0"), 1, prob = c(6, 1, 1)))))
answers$formulas <- Filter(function(case) length(case$names) %in% 1:60, lapply(formulas, function(formula) {
  x <- model.matrix(as.formula(formula), made)
  list(formula = formula, names = I(colnames(x)), sums = I(signif(unname(drop(made$probe %*% x)), 10)))
}))

# Formula functions, on data with missing values, and their predictions for a few of the rows.
pima <- example_data("pima")
answers$functions <- lapply(c(
  "log(mass) + log2(glucose) + log10(pedigree) + sqrt(age) + exp(pedigree) + abs(pressure - 70) + log(age, base = 3)",
  "I(mass / age^2) + I(age > 30 & (mass >= 35 | !(pregnant < 3))) + I(-age^2 %% 7) + I(age %/% 10)",
  "ifelse(age > 40, mass, 0) + ifelse(glucose >= 126, 'high', 'normal') + I(pregnant %in% c(0, 1, 5:7))",
  "relevel(factor(pmin(pregnant, 4)), ref = '2') + factor(age > 30, labels = c('young', 'old'))",
  "cut(age, c(20, 24, 30, 50, Inf)) + cut(mass, 3) + cut(glucose, seq(0, 200, 100), right = FALSE)",
  "cut(age, quantile(age), include.lowest = TRUE) + cut(insulin, c(0, 99.5, 1000), labels = c('low', 'high'))",
  "scale(glucose) + scale(mass, scale = FALSE) + scale(age, center = FALSE) + triceps",
  "poly(age, 3) + poly(pedigree, 2, raw = TRUE) + insulin",
  "ns(glucose, df = 4) + ns(age, knots = c(30, 45), Boundary.knots = c(24, 60)) + ns(mass, 1) + triceps",
  "bs(glucose, df = 5) + bs(age, degree = 2, knots = 35) + insulin",
  "ns(age, 2):I(mass > 30) + cbind(glucose, pedigree) + offset(mass / 50)"
), function(right) {
  model <- converged(paste("diabetes ~", right), pima)
  rows <- c(4, 5, 7, 9, 14)
  link <- predict(model, se.fit = TRUE)
  picked <- match(rows, names(link$fit))
  c(estimates(model), list(formula = paste("diabetes ~", right), rows = rows, link = unname(link$fit[picked]),
                           link_se = unname(link$se.fit[picked]), null_deviance = model$null.deviance))
})

# Whole fits: statistics, type II and sequential tests, and profile limits.
whole <- function(name, formula, family = "binomial", data = example_data(name)) {
  linear <- family == "gaussian"
  model <- if (linear) lm(as.formula(formula), data) else converged(formula, data, family)
  marginal <- na.omit(as.data.frame(suppressWarnings(car::Anova(model))))
  sequential <- na.omit(as.data.frame(anova(model, test = if (linear) "F" else "LRT")))
  limits <- if (linear) unname(confint(model)) else t(apply(diag(length(coef(model))), 1, function(unit) {
    unlist(profile_of(model, unit)[c("low", "high")], use.names = FALSE)
  }))
  c(estimates(model), list(
    data = name, formula = formula, family = family, deviance = deviance(model), aic = AIC(model), bic = BIC(model),
    null_deviance = model$null.deviance, r_squared = if (linear) summary(model)$r.squared, limits = limits,
    marginal_df = I(marginal$Df), marginal_p = I(marginal[[ncol(marginal)]]), sequential_p = I(sequential[[ncol(sequential)]]),
    residuals = unname(head(residuals(model, "deviance"))), pearson = unname(head(residuals(model, "pearson")))))
}
answers$fits <- list(
  titanic = whole("titanic", "survived ~ sex * passengerClass * age"),
  birthwt = whole("birthwt", "low ~ age + lwt + factor(race) + smoke * ui + ht"),
  icu = whole("icu", "Survive ~ ns(Age, 2) + SysBP * Infection + Emergency"),
  no_intercept = whole("birthwt", "low ~ factor(race) + lwt - 1"),
  offset = whole("birthwt", "low ~ smoke + ht + offset(-lwt / 100)"),
  poisson = whole("birthwt", "ftv ~ factor(race) + age * smoke + offset(log(lwt))", "poisson"),
  gaussian = whole("birthwt", "bwt ~ factor(race) * smoke + lwt", "gaussian"),
  gaussian_origin = whole("birthwt", "bwt ~ age + lwt - 1", "gaussian")
)
answers$esoph <- list(
  subjects = whole("esoph", "case ~ agegp + alcgp + tobgp", data = esoph_subjects()),
  grouped = whole("esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp")
)

# Stepwise paths.
path <- function(name, formula, direction, criterion, keep = character(), family = "binomial") {
  data <- example_data(name)
  rows <<- na.omit(data[all.vars(terms(as.formula(formula), data = data))])
  upper <- formula(terms(as.formula(formula), data = rows))
  lower <- reformulate(c("1", keep), upper[[2]])
  start <- do.call("glm", list(if (direction == "forward") lower else upper, family, quote(rows)))
  found <- suppressWarnings(MASS::stepAIC(start, list(lower = lower, upper = upper), direction = direction, trace = 0,
                                          k = if (criterion == "aic") 2 else log(nrow(rows))))
  list(data = name, formula = formula, direction = direction, criterion = criterion, keep = I(keep), family = family,
       steps = I(as.character(found$anova$Step[-1])), deviance = deviance(found))
}
searches <- list(
  list("pima", "diabetes ~ ."), list("titanic", "survived ~ sex * age * passengerClass"),
  list("birthwt", "low ~ (age + lwt + factor(race) + smoke + ftv)^2 + ht + ui", keep = "age"),
  list("icu", "Survive ~ (Age + Sex + Infection + SysBP + Pulse)^2 + Emergency"), list("email", "spam ~ ."),
  list("birthwt", "low ~ age + lwt + I(age + lwt) + smoke + ht"),
  list("birthwt", "ftv ~ age + lwt + factor(race) + smoke + ht + ui", family = "poisson"),
  list("birthwt", "bwt ~ (age + lwt + factor(race) + smoke)^2 + ht + ui", family = "gaussian"))
for (search in searches) for (direction in c("both", "forward", "backward")) for (criterion in c("aic", "bic")) {
  answers$stepwise <- c(answers$stepwise, list(do.call(path, c(search, direction = direction, criterion = criterion))))
}

complete <- na.omit(pima)
x <- as.matrix(complete[c("glucose", "insulin", "mass", "triceps")])
for (scaled in c(TRUE, FALSE)) {
  principal <- prcomp(x, scale. = scaled)
  partial <- pls::plsr(I(as.numeric(complete$diabetes == "pos")) ~ x, ncomp = 3, scale = scaled)
  answers$components[[as.character(scaled)]] <- list(
    pca = list(scores = unname(principal$x[1:20, 1:3]), loadings = unname(principal$rotation[, 1:3]),
               share = (principal$sdev^2 / sum(principal$sdev^2))[1:3]),
    pls = list(scores = unname(unclass(partial$scores)[1:20, ]), loadings = unname(unclass(partial$loadings)[, ]),
               share = unname(pls::explvar(partial)) / 100))
}
save_answers(answers, "core.json")
