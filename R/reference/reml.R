# One gene's mixed model by lmerTest, and its moderation in plain R.

# A model for any gene. Term k is written as a slope along z<k>, which is 1 for an intercept, times its scale.
mixed_model <- function(formula, table, scales) {
  X <- model.matrix(lme4::nobars(formula), table)
  table$X. <- X[, sort(qr(X)$pivot[seq_len(qr(X)$rank)]), drop = FALSE]
  colnames(table$X.) <- seq_len(ncol(table$X.))
  bars <- lme4::findbars(formula)
  z <- sprintf("z%d.", seq_along(bars))
  for (k in seq_along(bars)) {
    table[[z[k]]] <- model.matrix(reformulate(deparse(bars[[k]][[2]])), table)[, 1] * scales[, k]
  }
  groups <- vapply(bars, function(bar) deparse(bar[[3]]), "")
  terms <- c("0", "X.", sprintf("(0 + %s | %s)", z, groups))
  list(formula = reformulate(terms, "y"), table = table, z = z, groups = groups)
}

# lmer's fit from its own start or, if that ends no better, from `ratios` (variances over the residual's).
# With `nearest` it is the latter in any case.
lmer_fit <- function(model, rows, ratios, nearest) {
  control <- lme4::lmerControl(
    optimizer = "bobyqa", optCtrl = list(rhoend = 1e-8), calc.derivs = FALSE, check.conv.singular = "ignore",
    check.rankX = "silent.drop.cols", check.scaleX = "ignore", check.nobs.vs.nRE = "ignore",
    check.nobs.vs.nlev = "ignore", check.nlev.gtr.1 = "ignore"
  )
  given <- list(model$formula, rows, weights = rows$w., control = control)
  own <- do.call(lme4::lmer, given)
  given$control$optCtrl$rhobeg <- 1e-3
  other <- do.call(lme4::lmer, c(given, list(start = sqrt(ratios[term_order(own, model)]))))
  best <- if (!nearest && lme4::REMLcrit(own) < lme4::REMLcrit(other) - 1e-6) own else other
  lmerTest::as_lmerModLmerTest(best)
}

# lme4 sorts the terms by their numbers of levels.
term_order <- function(fit, model) match(unlist(lme4::getME(fit, "cnms")), model$z)

# The expected information of the restricted likelihood, for log(residual variance) and each term's ratio.
expected_information <- function(fit, ratios) {
  term <- lme4::getME(fit, "Lind")
  Z <- lme4::getME(fit, "Z") * sqrt(weights(fit))
  C <- cbind(Z %*% Matrix::Diagonal(x = sqrt(ratios)[term]), lme4::getME(fit, "X") * sqrt(weights(fit)))
  equations <- Matrix::crossprod(C) + Matrix::Diagonal(x = as.numeric(seq_len(ncol(C)) <= ncol(Z)))
  CZ <- as.matrix(Matrix::crossprod(C, Z))
  ZPZ <- as.matrix(Matrix::crossprod(Z) - Matrix::crossprod(Z, C) %*% Matrix::solve(equations, CZ))
  traces <- rowsum(diag(ZPZ), term)
  rbind(c(nobs(fit) - length(fit@beta), traces), cbind(traces, rowsum(t(rowsum(ZPZ^2, term)), term))) / 2
}

# The fit at the posterior mode, in lmerTest's slots, so that lmerTest tests it. The size of the variance,
# residual * (1 + sum(in_size * ratios)), has limma's prior. Each log(1 + level_weight * ratio) is normal.
# The prior has a `hold` on each term, which is less than 1 where a first fit finds its variance too large.
# That fit looks at the terms that are `scored`. Both fits are returned, in a list.
at_posterior_mode <- function(fit, prior, level_weight, in_size, scored, hold = 1) {
  deviance <- update(fit, devFunOnly = TRUE)
  state <- environment(deviance)
  df <- nobs(fit) - length(fit@beta)
  solved <- function(ratios) {
    deviance(sqrt(ratios))
    squares <- state$resp$wrss() + state$pp$sqrL(1)
    multiple <- 1 + sum(hold * in_size * ratios)
    residual <- (squares + prior$df * prior$variance / multiple) / (df + prior$df)
    excess <- log(residual * multiple / prior$variance)
    log_det <- state$pp$ldL2() + state$pp$ldRX2()
    likelihood <- function(variance) log_det + df * log(variance) + squares / variance
    splits <- sum(hold * prior$precision * (log1p(level_weight * ratios) - prior$centre)^2)
    list(
      criterion = likelihood(residual) + prior$df * (excess + expm1(-excess)) + splits,
      likelihood = likelihood, residual = residual, multiple = multiple,
      beta = state$pp$beta(1), unscaled = state$pp$unsc()
    )
  }
  start <- pmax(log1p(level_weight * fit@theta^2) + prior$centre, 0) / 2
  splits <- nlminb(start, function(x) solved(expm1(x) / level_weight)$criterion, lower = 0, upper = 16)$par
  ratios <- expm1(splits) / level_weight
  at <- solved(ratios)
  # From here on the parameters are log(residual variance) and the splits.
  stretch <- c(1, ratios + 1 / level_weight)
  of_values <- expected_information(fit, ratios) * tcrossprod(stretch)
  of_size <- c(1, hold * in_size / at$multiple) * stretch
  of_prior <- prior$df / 2 * tcrossprod(of_size) + diag(c(0, hold * prior$precision))
  fit@vcov_varpar <- solve(of_values + of_prior)
  freed <- NULL
  if (any(scored)) {
    likelihood <- function(x) solved(expm1(x) / level_weight)$likelihood(at$residual)
    score <- -numDeriv::grad(likelihood, splits, "simple", method.args = list(eps = 1e-6)) / 2
    z <- score / sqrt(pmax(diag(of_values %*% fit@vcov_varpar %*% of_prior)[-1], 1e-7))
    new_hold <- ifelse(scored, pmin(sum(scored) * pnorm(-z) / 0.1, 1)^2, 1)
    if (any(new_hold < 1)) freed <- at_posterior_mode(fit, prior, level_weight, in_size, FALSE, new_hold)
  }
  fit@beta <- at$beta
  fit@vcov_beta <- at$residual * at$unscaled
  slope <- function(k) {
    moved <- solved(ratios + 1e-5 * stretch[-1] * (seq_along(ratios) == k))
    at$residual * (moved$unscaled - at$unscaled) / 1e-5
  }
  fit@Jac_list <- c(list(fit@vcov_beta), lapply(seq_along(ratios), slope))
  c(list(fit), freed)
}

# Each contrast's estimate, error and df, the joint test, the components, and the variance's size with its df.
reference_mixed <- function(model, rows, vectors, joint, ratios, prior) {
  fit <- lmer_fit(model, rows, ratios, nearest = !is.null(prior))
  terms <- term_order(fit, model)
  groups <- model$groups[terms]
  weighted <- rows$w. * as.matrix(rows[model$z[terms]])^2
  n_levels <- mapply(function(x, used) length(unique(x[used])), rows[groups], asplit(weighted > 0, 2))
  repeated <- vapply(groups, function(group) anyDuplicated(model$table[[group]]) > 0, TRUE)
  in_size <- colMeans(weighted) / ifelse(repeated, 3, 1)
  size <- function(x) x[length(x)]^2 * (1 + sum(in_size * x[-length(x)]^2))
  at <- c(fit@theta, fit@sigma)
  slope <- numDeriv::grad(size, at)
  found <- list(
    variance = fit@sigma^2 * c(fit@theta[order(terms)]^2, 1 / mean(rows$w.)),
    size = size(at), size_df = max(2 * size(at)^2 / drop(slope %*% fit@vcov_varpar %*% slope), 1)
  )
  fits <- list(fit)
  if (!is.null(prior)) {
    prior[c("centre", "precision")] <- list(prior$centre[terms], prior$precision[terms])
    fits <- at_posterior_mode(fit, prior, colSums(weighted) / n_levels, in_size, repeated)
  }
  kept <- setdiff(seq_len(ncol(rows$X.)), attr(lme4::getME(fit, "X"), "col.dropped"))
  # Each test is from the fit that gives it the larger error.
  contrast <- function(k) {
    tests <- do.call(rbind, lapply(fits, lmerTest::contest1D, vectors[kept, k]))
    tests[which.max(tests$`Std. Error`), ]
  }
  each <- do.call(rbind, lapply(seq_len(ncol(vectors)), contrast))
  together <- if (!is.null(joint)) {
    tests <- do.call(rbind, lapply(fits, lmerTest::contestMD, t(joint[kept, ])))
    tests[which.min(tests$`F value`), ]
  }
  c(found, list(
    log2fc = each$Estimate, se = each$`Std. Error`, df = each$df,
    joint_F = together$`F value`, joint_df = together$DenDF
  ))
}

# The same without random terms, by lm.
reference_fixed <- function(model, rows, vectors, joint, ratios, prior) {
  fit <- lm(model$formula, rows, weights = w.)
  kept <- !is.na(coef(fit))
  df <- fit$df.residual + if (is.null(prior)) 0 else prior$df
  variance <- (deviance(fit) + sum(prior$df * prior$variance)) / df
  covariance <- function(L) variance * t(L[kept, , drop = FALSE]) %*% summary(fit)$cov.unscaled %*% L[kept, ]
  estimate <- function(L) drop(coef(fit)[kept] %*% L[kept, , drop = FALSE])
  list(
    variance = sigma(fit)^2 / mean(rows$w.), size = sigma(fit)^2, size_df = fit$df.residual,
    log2fc = estimate(vectors), se = sqrt(diag(covariance(vectors))), df = rep(df, ncol(vectors)),
    joint_F = if (!is.null(joint)) mean(estimate(joint) * solve(covariance(joint), estimate(joint))),
    joint_df = if (!is.null(joint)) df
  )
}

# `ratios` are a second start. `prior` is NULL, or has the gene's df, variance, centre and precision.
reference_reml <- function(model, y, weights, vectors, joint, ratios, prior = NULL) {
  rows <- cbind(model$table, y = y, w. = weights)[is.finite(y) & weights > 0, ]
  reference <- if (length(model$z)) reference_mixed else reference_fixed
  reference(model, rows, vectors, joint, ratios, prior)
}
