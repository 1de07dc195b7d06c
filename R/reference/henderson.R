# Models (1) and (2) of Zou, Yang and Zhu 2006, gene by gene, with stock lm and anova.
#
# `values` is a matrix of samples by spots in log2, and `obs` and `var` are its data frames. `params` are
# those that the step recorded. Names only index columns: in formulas, the terms are t1, t2 and so on.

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
gene_components <- function(y, w, terms, params) {
  fixed <- c(params$covariates, params$fixed, params$groupby)
  at <- length(fixed) + seq_along(params$random)
  found <- mean_squares(y, terms[c(fixed, params$random)], w, at, at)
  apply(diag(length(at) + 1), 1, function(wanted) {
    sum(matching_mix(found$expected, found$df, wanted) * ifelse(found$df > 0, found$ms, 0))
  })
}

# Each tested group's effect, its difference from the rest, and its t for an error variance of 1. They are the
# shortest least-squares solution after the terms in `before`, and NA for a group that cannot be compared.
group_effects <- function(y, w, before, group, tested) {
  member <- outer(group, tested, "==") + 0
  left <- sqrt(w) * cbind(residuals(fit_terms(member, before, w)))
  parts <- svd(left)
  inverse <- parts$v %*% (t(parts$u) * ifelse(parts$d > 1e-7, 1 / parts$d, 0))
  estimable <- diag(inverse %*% left)
  effect <- ifelse(estimable > 1e-9, inverse %*% (sqrt(w) * y), NA)
  c(effect, effect / estimable, effect / sqrt(rowSums(inverse^2)))
}

# The treatment's mean square and df, those of its error, and the groups' effects.
gene_test <- function(y, w, terms, params) {
  group <- as.character(terms[[params$groupby]])
  before <- c(
    terms[c(params$covariates, params$fixed, setdiff(params$random, params$units))],
    list(factor(ifelse(group %in% params$groups, "", paste("untested", group))))
  )
  at <- length(before) + 1 + c(0, seq_along(params$units))
  found <- mean_squares(y, c(before, terms[c(params$groupby, params$units)]), w, at, at[-1])
  if (found$df[1] == 0) {
    return(rep(NA, 4 + 3 * length(params$groups)))
  }
  df <- found$df[-1]
  mix <- matching_mix(found$expected[-1, , drop = FALSE], df, found$expected[1, ])
  parts <- (mix * found$ms[-1])[df > 0]
  effects <- group_effects(y, w, before, group, params$groups)
  c(found$ms[1], found$df[1], sum(parts), sum(parts)^2 / sum(parts^2 / df[df > 0]), effects)
}

# The rows that agree in every categorical term, averaged. `alone` says that no two rows agree.
average_rows <- function(y, w, terms, cell, alone) {
  cell <- factor(cell)
  first <- match(levels(cell), cell)
  average <- function(x) drop(rowsum(x * w, cell) / rowsum(w, cell))
  terms <- lapply(terms, function(term) if (is.factor(term)) term[first] else average(term))
  list(y = average(y), w = if (alone) w[first] else rep(1, length(first)), terms = terms)
}

# The model's terms, NA in rows that lack a label. The common reference needs none.
model_terms <- function(obs, params) {
  is_reference <- term_levels(obs, params$columns[[params$groupby]]) %in% params$reference
  labelled <- complete.cases(obs[unique(unlist(params$columns))]) | is_reference
  Map(function(name, columns) {
    term <- if (name %in% params$covariates) obs[[name]] else term_levels(obs, columns)
    if (is.numeric(term)) term[is.na(term)] <- mean(term[labelled], na.rm = TRUE)
    replace(term, !labelled, NA)
  }, names(params$columns), params$columns)
}

# Model (2): a row for each gene, in the order of the genes' first spots. `gene` is equal for the spots of one
# gene, and `weights` has each row's weight. The variance columns follow `params$random`.
reference_henderson <- function(values, obs, params, gene = seq_len(ncol(values)),
                                weights = rep(1, nrow(obs))) {
  lists <- c("groups", "fixed", "covariates", "random", "units")
  params[lists] <- lapply(params[lists], function(names) as.character(unlist(names)))
  terms <- model_terms(obs, params)
  labelled <- !is.na(terms[[params$groupby]])
  cell <- do.call(paste, lapply(unname(Filter(is.factor, terms)), as.integer))
  alone <- !anyDuplicated(cell[labelled])
  values[!is.finite(values)] <- NA
  numbered <- function(name, of) sprintf("%s_%d", name, seq_along(of))
  by_group <- sapply(c("effect", "rest", "t"), numbered, params$groups)
  columns <- c("ms", "df_num", "error", "df_den", by_group, numbered("var", params$random), "var_residual")

  one_gene <- function(spots) {
    y <- values[, spots, drop = FALSE]
    if (!isTRUE(params$independent_spots)) y <- cbind(rowMeans(y, na.rm = TRUE))
    seen <- !is.na(y) & labelled
    rows <- row(y)[seen]
    if (length(rows) == 0) {
      return(rep(NA, length(columns)))
    }
    all <- list(y = y[seen], w = weights[rows], terms = lapply(terms, function(term) term[rows]))
    used <- if (length(params$units)) average_rows(all$y, all$w, all$terms, cell[rows], alone) else all
    c(gene_test(used$y, used$w, used$terms, params), gene_components(all$y, all$w, all$terms, params))
  }
  spots <- unname(split(seq_along(gene), match(gene, gene)))
  found <- t(vapply(spots, one_gene, numeric(length(columns))))
  colnames(found) <- columns
  rounding <- 1e-12 * vapply(spots, function(own) mean(values[labelled, own]^2, na.rm = TRUE), 0)
  f_table(found, isTRUE(params$moderate), rounding)
}

# An error no larger than `rounding` is zero, and gives no test.
f_table <- function(found, moderate, rounding) {
  tested <- which(found[, 3] > rounding)
  found[setdiff(seq_len(nrow(found)), tested), 1:4] <- NA
  error <- found[, 3]
  df_den <- found[, 4]
  if (moderate && length(tested)) {
    squeezed <- limma::squeezeVar(error[tested], df_den[tested])
    error[tested] <- squeezed$var.post
    df_den[tested] <- pmin(df_den[tested] + squeezed$df.prior, sum(df_den[tested]))
  }
  f <- found[, 1] / error
  pvalue <- pf(f, found[, 2], df_den, lower.tail = FALSE)
  is_t <- startsWith(colnames(found), "t_")
  found[, is_t] <- found[, is_t] / sqrt(error)
  test <- data.frame(F = f, df_num = found[, 2], df_den, pvalue, qvalue = p.adjust(pvalue, "BH"))
  cbind(test, found[, -(1:4), drop = FALSE])
}
