source("common.R")
suppressMessages({library(survey); library(ordinal)})
study <- function(name) read.csv(file.path("../designs", paste0(name, ".csv")), na.strings = "", stringsAsFactors = TRUE)
tight <- glm.control(epsilon = 1e-14, maxit = 200)
answers <- list()

# The adjusted F test that the coefficients `own` are zero, on `df` design df.
adjusted_f <- function(b, v, own, df) {
  q <- length(own)
  statistic <- drop(b[own] %*% solve(v[own, own], b[own])) * (df - q + 1) / (df * q)
  list(statistic = statistic, p = pf(statistic, q, df - q + 1, lower.tail = FALSE))
}
clustered <- function(model, v, df) {
  b <- coef(model)
  c(estimates(model, v), list(df = df, interaction = adjusted_f(b, v, grep(":", names(b)), df)))
}

# One scoring step from the estimate, without each cluster in turn.
jackknife <- function(model, cluster) {
  x <- model.matrix(model)
  moves <- sapply(unique(cluster), function(g) {
    kept <- cluster != g
    step <- suppressWarnings(glm.fit(x[kept, ], model$y[kept], start = coef(model), family = family(model), control = list(maxit = 1)))
    step$coefficients - coef(model)
  })
  tcrossprod(moves) * (ncol(moves) - 1) / ncol(moves)
}

birthwt <- transform(example_data("birthwt"), site = seq_len(189) %% 31, ward = seq_len(189) %% 63, weight = 1 + (seq_len(189) %% 7) / 3)
right <- "~ age + factor(race) * smoke + ui"
models <- list(binomial = converged(paste("low", right), birthwt), poisson = converged(paste("ftv", right), birthwt, "poisson"),
               gaussian = converged(paste("bwt", right), birthwt, "gaussian"), probit = converged(paste("low", right), birthwt, binomial("probit")))
for (name in names(models)) answers$clusters[[name]] <- list(
  site = clustered(models[[name]], jackknife(models[[name]], birthwt$site), 30),
  ward = clustered(models[[name]], sandwich::vcovCL(models[[name]], birthwt$ward), 62))
weighted <- svyglm(as.formula(paste("low", right)), svydesign(~1, weights = ~weight, data = birthwt), family = quasibinomial, control = tight)
answers$sampling_weights <- clustered(weighted, vcov(weighted), 188)

nhanes <- study("nhanes")
design_of <- function(d) svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, data = d, nest = TRUE)
design <- subset(design_of(nhanes), !is.na(HI_CHOL))
prevalence <- function(d) {
  p <- svyciprop(~HI_CHOL, d, df = degf(design), control = tight)
  c(unname(coef(p)), confint(p))
}
answers$prevalence <- c(lapply(1:4, function(k) prevalence(subset(design, race == k))), list(prevalence(design)))
by_race <- svyglm(HI_CHOL ~ factor(race), design, family = quasibinomial, control = tight)
answers$by_race <- c(estimates(by_race), adjusted_f(coef(by_race), vcov(by_race), 2:4, 16))
answers$survey_risks <- estimates(svyglm(HI_CHOL ~ agecat + factor(RIAGENDR), design, family = quasipoisson, control = tight))
answers$survey_mean <- estimates(svyglm(RIAGENDR ~ factor(race), design_of(nhanes)))
options(survey.lonely.psu = "adjust")
lonely <- design_of(subset(nhanes, !(SDMVSTRA == 75 & SDMVPSU == 2)))
answers$lonely <- estimates(svyglm(HI_CHOL ~ factor(RIAGENDR), lonely, family = quasibinomial, control = tight))
schools <- svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = example_data("apistrat"))
answers$schools <- estimates(svyglm(I(sch.wide == "Yes") ~ ell, subset(schools, meals > 30), family = quasibinomial, control = tight))
ages <- svyolr(agecat ~ factor(race) + factor(RIAGENDR), design_of(nhanes), control = list(reltol = 1e-15, maxit = 1000))
order <- c(5:7, 1:4)
answers$survey_ordinal <- list(coef = unname(coef(ages)[order]), se = unname(sqrt(diag(vcov(ages)))[order]))

wine <- transform(study("wine"), rating = factor(rating, ordered = TRUE))
housing <- transform(example_data("housing"), Sat = factor(Sat, c("Low", "Medium", "High"), ordered = TRUE))
exact <- list(gradTol = 1e-10)
taste <- clm(rating ~ temp + contact, data = wine, control = exact)
profile_limits <- function(name, other) {
  x <- as.numeric(wine[[name]]) - 1
  excess <- function(b) 2 * (logLik(taste) - logLik(clm(reformulate(c(other, "offset(held)"), "rating"), data = transform(wine, held = b * x), control = exact))) - qchisq(0.95, 1)
  centre <- coef(taste)[[grep(name, names(coef(taste)))]]
  c(uniroot(excess, centre - c(3, 0), tol = 1e-11)$root, uniroot(excess, centre + c(0, 3), tol = 1e-11)$root)
}
predicted <- predict(taste, wine[c(1, 8), c("temp", "contact")], interval = TRUE)
homes <- clm(Sat ~ Infl + Type + Cont, data = housing, weights = Freq, control = exact)
answers$ordinal <- list(
  limits = list(profile_limits("temp", "contact"), profile_limits("contact", "temp")),
  term_tests = drop1(taste, test = "Chi")$LRT[-1],
  predicted = lapply(predicted, unname),
  nominal = nominal_test(homes)$LRT[-1], nominal_wine = nominal_test(taste)$LRT[3],
  contact_by_cut = sapply(c("Low", "Medium"), function(k) exp(coef(converged("above ~ Infl + Type + Cont", transform(housing, above = Sat > k), weights = housing$Freq))[["ContLow"]]), USE.NAMES = FALSE),
  concordance = survival::concordance(as.numeric(wine$rating) ~ drop(model.matrix(~temp + contact, wine)[, -1] %*% taste$beta))$concordance)

nhefs <- study("nhefs")
for (link in c("probit", "cloglog")) {
  model <- converged("death ~ qsmk + sex + age", nhefs, binomial(link))
  x <- model.matrix(model)
  change <- function(b, high, low) mean(family(model)$linkinv(high %*% b) - family(model)$linkinv(low %*% b))
  set <- function(name, value) `[<-`(x, , name, value)
  average <- function(high, low) {
    slope <- numDeriv::grad(change, coef(model), high = high, low = low)
    c(change(coef(model), high, low), sqrt(drop(slope %*% vcov(model) %*% slope)))
  }
  answers[[link]] <- list(profile = profile_of(model, c(0, 0, 1, 0)), deviance = deviance(model), aic = AIC(model), first = unname(fitted(model)[1:5]),
                          sex = average(set("sex", 1), set("sex", 0)), age = average(set("age", x[, "age"] + 10), x))
}

clean <- converged("ill ~ site + age", read.csv("../inputs/clean.csv", stringsAsFactors = TRUE))
r <- cov2cor(vcov(clean)[-1, -1])
answers$gvif <- det(r[1:2, 1:2]) / det(r)
save_answers(answers, "designs.json")
