source("common.R")
library(survival)
strict <- coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 100)
exact <- function(formula, data) clogit(as.formula(formula), data, method = "exact", control = strict)
summarised <- function(model) c(estimates(model), list(log_likelihood = model$loglik))

# Unsorted sets of 1 to 150 rows, with any number of cases; some have one outcome.
set.seed(4)
sizes <- c(sample(1:9, 60, TRUE), 23, 40, 150)
set <- rep(seq_along(sizes), sizes)
n <- length(set)
d <- data.frame(set, x = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE), o = round(runif(n), 1),
                w = sample(1:3, n, TRUE), age = sample(20:70, length(sizes), TRUE)[set])
d$y <- rbinom(n, 1, plogis(d$x + (d$g == "b") + rnorm(length(sizes))[set]))
d <- d[sample(n), ]
answers <- list(data = as.list(d), fits = list(
  plain = summarised(exact("y ~ x + g + strata(set)", d)),
  offset = summarised(exact("y ~ x + g + offset(o) + strata(set)", d)),
  interaction = summarised(exact("y ~ x + x:age + strata(set)", d)),
  weights = summarised(exact("y ~ x + g + strata(set)", d[rep(seq_len(n), d$w), ]))
))

infert <- example_data("infert")
both <- exact("case ~ spontaneous + induced + strata(stratum)", infert)
excess <- function(value) {
  infert$known <- value * infert$spontaneous
  2 * (both$loglik[2] - exact("case ~ induced + offset(known) + strata(stratum)", infert)$loglik[2]) - qchisq(0.95, 1)
}
answers$profile <- c(uniroot(excess, c(0, 2), tol = 1e-11)$root, uniroot(excess, c(2, 4), tol = 1e-11)$root)
answers$dropped <- excess(0) + qchisq(0.95, 1)
answers$concordance <- unname(both$concordance["concordance"])
quick <- clogit(case ~ spontaneous + induced + strata(stratum), infert, method = "breslow", control = strict)
answers$martingale <- unname(residuals(quick))
answers$dfbeta <- unname(residuals(quick, "dfbeta", collapse = infert$stratum))

counts <- table(infert$spontaneous == 0, 1 - infert$case, infert$stratum)
table <- mantelhaen.test(counts, exact = TRUE)
rough <- mantelhaen.test(counts)
answers$table <- list(exact = unname(c(table$estimate, table$conf.int)), p_value = table$p.value,
                      common = unname(c(rough$estimate, rough$conf.int)), statistic = unname(rough$statistic))
save_answers(answers, "matched.json")
