# Models (1) and (2) of Zou, Yang and Zhu 2006, gene by gene, with stock lm and anova.
#
# `values` is a matrix of samples by spots in log2, and `obs` and `var` are its data frames. Model (2) takes
# its terms from henderson_model.R. Names only index columns: in formulas, the terms are t1, t2 and so on.

term_levels <- function(table, columns) {
  factor(do.call(paste, c(unname(as.list(table[unlist(columns)])), sep = ":")))
}

# The lm of y on a list of factors, covariates and matrices, in their order.
fit_terms <- function(y, terms, w = rep(1, length(y))) {
  names(terms) <- sprintf("t%d", seq_along(terms))
  terms <- Filter(function(term) !is.factor(term) || length(unique(term)) > 1, terms)
  lm(reformulate(c("1", names(terms)), "y"), c(list(y = y, w = w), terms), weights = w)
}

# Model (1): the residuals, as a matrix like `values`.
reference_remove_effects <- function(values, obs, var, params, weights = NULL) {
  seen <- is.finite(values)
  rows <- row(values)[seen]
  terms <- c(
    lapply(params$obs_terms, function(columns) term_levels(obs, columns)[rows]),
    lapply(params$var_terms, function(columns) term_levels(var, columns)[col(values)[seen]]),
    if (isTRUE(params$each_row)) list(factor(rows))
  )
  y <- values[seen] - mean(values[seen])
  fit <- fit_terms(y, terms, if (is.null(weights)) 1 + 0 * y else weights[seen])
  # residuals() would gather the rounding of all spots in the first few.
  values[seen] <- y - model.matrix(fit) %*% replace(coef(fit), is.na(coef(fit)), 0)
  replace(values, !seen, NA)
}

# The mean squares and df of the terms at positions `at` and of the residual, from anova. `expected` has, for
# each of those rows, the coefficients of the variances of the terms at `random` and of the residual.
mean_squares <- function(y, terms, w, at, random) {
  fit <- fit_terms(y, terms, w)
  labels <- c(sprintf("t%d", at), "Residuals")
  table <- suppressWarnings(anova(fit))[labels, ]
  df <- ifelse(is.na(table$Df), 0, table$Df)
  # anova's sums of squares are those of Q'y, by term. Doing the same to Z gives their expectations.
  kept <- fit$qr$pivot[seq_len(fit$rank)]
  owner <- c(c("", attr(terms(fit), "term.labels"))[fit$assign[kept] + 1], rep("Residuals", fit$df.residual))
  coefficients <- vapply(terms[random], function(term) {
    rotated <- qr.qty(fit$qr, sqrt(w) * outer(term, unique(term), "=="))
    vapply(labels, function(label) sum(rotated[owner == label, ]^2), 0) / df
  }, numeric(length(df)))
  list(ms = table[["Mean Sq"]], df = df, expected = cbind(matrix(coefficients, length(df)), 1))
}

# The weights of the rows of `expected` that add up to `wanted`, or NA where none do.
matching_mix <- function(expected, df, wanted) {
  mix <- numeric(length(df))
  if (any(df > 0)) {
    fit <- lm.fit(t(expected[df > 0, , drop = FALSE]), wanted)
    mix[df > 0] <- ifelse(abs(fit$coefficients) < 1e-9, 0, fit$coefficients)
  }
  if (any(df > 0) && max(abs(fit$residuals)) < 1e-8) mix else mix * NA
}

# Each random term's variance, and then the residual's.
gene_components <- function(y, w, terms) {
  fixed <- c(terms$fixed, terms$treatment)
  at <- length(fixed) + seq_along(terms$random)
  found <- mean_squares(y, c(fixed, terms$random), w, at, at)
  apply(diag(length(at) + 1), 1, function(wanted) {
    sum(matching_mix(found$expected, found$df, wanted) * ifelse(found$df > 0, found$ms, 0))
  })
}

# Each tested group's effect, its difference from the rest, and its t for an error variance of 1. They are the
# shortest least-squares solution after the terms in `before`, and NA for a group that cannot be compared.
# Then, for a random treatment, the predictions from the mixed-model equations, and its variance.
group_effects <- function(y, w, before, member, ms, df, error) {
  left <- sqrt(w) * cbind(residuals(fit_terms(member, before, w)))
  parts <- svd(left)
  inverse <- parts$v %*% (t(parts$u) * ifelse(parts$d > 1e-7, 1 / parts$d, 0))
  estimable <- diag(inverse %*% left)
  effect <- ifelse(estimable > 1e-9, inverse %*% (sqrt(w) * y), NA)
  variance <- (ms - error) * df / sum(left^2)
  predicted <- effect * NA
  if (isTRUE(error > 1e-12 * mean(y^2))) {
    equations <- max(variance, 0) * crossprod(left) + diag(error, ncol(left))
    predicted <- max(variance, 0) * solve(equations, crossprod(left, sqrt(w) * y), tol = 0) + 0 * effect
  }
  c(effect, effect / estimable, effect / sqrt(rowSums(inverse^2)), predicted, variance)
}

# The treatment's mean square and df, those of its error, and the groups' effects. Where weights have `evened`
# the outermost units, what varies within them counts in the treatment's mean square as it does in theirs.
gene_test <- function(y, w, terms, is_unit, groups, evened) {
  group <- as.character(terms$treatment[[1]])
  untested <- factor(ifelse(group %in% groups, "", paste("untested", group)))
  before <- c(terms$fixed, terms$random[!is_unit], list(untested))
  at <- length(before) + 1 + c(0, seq_len(sum(is_unit)))
  found <- mean_squares(y, c(before, terms$treatment, terms$random[is_unit]), w, at, at[-1])
  if (found$df[1] == 0) {
    return(rep(NA, 5 + 4 * length(groups)))
  }
  df <- found$df[-1]
  wanted <- found$expected[1, ]
  if (df[1] > 0) wanted[evened] <- found$expected[2, evened]
  mix <- matching_mix(found$expected[-1, , drop = FALSE], df, wanted)
  parts <- (mix * found$ms[-1])[df > 0]
  error <- if (anyNA(mix)) NA else sum(parts)
  effects <- group_effects(y, w, before, outer(group, groups, "==") + 0, found$ms[1], found$df[1], error)
  c(found$ms[1], found$df[1], error, error^2 / sum(parts^2 / df[df > 0]), effects)
}

# The weighted means of the values that agree in every factor. Each counts once, unless it is of one row
# `alone`, whose mean weight it then keeps.
average_rows <- function(y, w, terms, pool, alone) {
  pool <- factor(pool)
  first <- match(levels(pool), pool)
  average <- function(x) drop(rowsum(x * w, pool) / rowsum(w, pool))
  terms <- lapply(terms, lapply, function(term) if (is.factor(term)) term[first] else average(term))
  list(y = average(y), w = if (alone) c(tapply(w, pool, mean)) else rep(1, length(first)), terms = terms)
}

# Model (2) for the tested `groups`: a row for each gene, in the order of the genes' first spots. `data` has
# `values`, their `gene`, and where they exist their `precision` and the `weights` of arrays or units.
henderson_genes <- function(data, model, groups, options) {
  values <- data$values[model$rows, , drop = FALSE]
  precision <- array(if (is.null(data$precision)) 1 else data$precision[model$rows, ], dim(values))
  precision[!is.finite(values) | is.na(precision) | precision <= 0] <- NA
  values[is.na(precision)] <- NA
  units <- model$terms$random[model$is_unit]
  ones <- rep(1, nrow(values))
  weights <- if (is.null(data$weights)) ones else data$weights[model$rows]
  of_units <- length(units) > 0 && !is.null(data$weights) && options$weights == "auto"
  evened <- if (of_units) which(vapply(units, is_nested, NA, units[[1]])) else integer(0)
  pool <- do.call(paste, lapply(Filter(is.factor, unlist(unname(model$terms), FALSE)), as.integer))
  alone <- !anyDuplicated(pool)

  numbered <- function(name, of) sprintf("%s_%d", name, seq_along(of))
  columns <- c(
    "ms", "df_num", "error", "df_den", sapply(c("effect", "rest", "t", "predicted"), numbered, groups),
    if (identical(options$treatment, "random")) "var_treatment" else "unused",
    numbered("var", model$terms$random), "var_residual", "mean", "rounding"
  )
  one_gene <- function(spots) {
    y <- values[, spots, drop = FALSE]
    p <- precision[, spots, drop = FALSE]
    if (!isTRUE(options$independent_spots)) {
      y <- cbind(rowSums(y * p, na.rm = TRUE) / rowSums(p, na.rm = TRUE))
      p <- cbind(rowMeans(p, na.rm = TRUE))
    }
    rows <- row(y)[!is.na(y)]
    if (length(rows) == 0) {
      return(rep(NA, length(columns)))
    }
    p <- p[!is.na(y)]
    all <- list(y = y[!is.na(y)], w = p * if (of_units) 1 else weights[rows])
    all$terms <- lapply(model$terms, lapply, function(term) term[rows])
    used <- if (length(units)) average_rows(all$y, all$w, all$terms, pool[rows], alone) else all
    if (of_units) used$w <- used$w * weights[match(levels(factor(pool[rows])), pool)]
    components <- gene_components(all$y, all$w, all$terms)
    # The residual variance is that of a value with the gene's mean precision.
    components[length(components)] <- components[length(components)] / mean(p)
    test <- gene_test(used$y, used$w, used$terms, model$is_unit, groups, evened)
    c(test, components, mean(all$y), 1e-12 * mean(all$y^2))
  }
  spots <- unname(split(seq_along(data$gene), match(data$gene, data$gene)))
  setNames(as.data.frame(t(vapply(spots, one_gene, numeric(length(columns))))), columns)
}

# F, p and q for the genes `found`, which are those at `checked` among `everyone`. An error no larger than
# rounding is zero, and gives no test.
f_table <- function(found, options, everyone, checked) {
  found[!(found$error > found$rounding) %in% TRUE, c("ms", "df_num", "error", "df_den")] <- NA
  everyone[checked, c("error", "df", "mean")] <- found[c("error", "df_den", "mean")]
  tested <- !is.na(everyone$error)
  if (isTRUE(options$moderate) && any(tested)) {
    df <- everyone$df[tested]
    # limma 3.62 changes its method where any two df differ, if only by rounding.
    if (diff(range(df)) < 1e-9) df[] <- df[1]
    squeezed <- limma::squeezeVar(everyone$error[tested], df, if (options$trend) everyone$mean[tested])
    everyone[tested, c("error", "df")] <- list(squeezed$var.post, pmin(df + squeezed$df.prior, sum(df)))
    found[c("error", "df_den")] <- everyone[checked, c("error", "df")]
  }
  found$F <- found$ms / found$error
  found$pvalue <- everyone$pvalue[checked] <- pf(found$F, found$df_num, found$df_den, lower.tail = FALSE)
  found$qvalue <- p.adjust(everyone$pvalue, "BH")[checked]
  is_t <- startsWith(names(found), "t_")
  found[is_t] <- found[is_t] / sqrt(found$error)
  found
}

# Of two groups, the difference of one from the rest is the fold change.
with_difference <- function(found, hypothesis) {
  if (is.null(hypothesis[["group"]])) {
    return(found)
  }
  place <- match(hypothesis[["group"]], hypothesis$groups)
  log2fc <- found[[paste0("rest_", place)]]
  t <- found[[paste0("t_", place)]]
  margin <- qt(0.975, found$df_den) * log2fc / t
  cbind(found, log2fc, se = log2fc / t, ci_low = log2fc - margin, ci_high = log2fc + margin, t)
}
