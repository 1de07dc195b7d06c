# The marker method of Huang et al. 2008 in stock quantreg. Matrices have a row for each spot.

# M and A of `group` against each of `others`. One-colour data have no `array`.
stock_compare <- function(values, groups, group, others, array = NULL, reference = NULL, weights = NULL) {
  average <- function(x) rowMeans(x, na.rm = TRUE)
  on_shared_slides <- function(first, second) {
    mine <- which(groups == first & array %in% array[which(groups == second)])
    theirs <- which(groups == second)[match(array[mine], array[which(groups == second)])]
    ratio <- values[, mine, drop = FALSE] - values[, theirs, drop = FALSE]
    w <- if (is.null(weights)) 1 else 1 / (1 / weights[, mine] + 1 / weights[, theirs])
    weighted <- function(x) average(w * x) / average(w + 0 * ratio)
    list(n = length(mine), M = weighted(ratio), level = weighted(values[, mine, drop = FALSE] + 0 * ratio))
  }
  at_floor <- function(x) {
    lowest <- x <= min(x, na.rm = TRUE) + 1e-9 & !is.na(x)
    lowest & sum(lowest) > 1
  }
  pair <- function(other) {
    if (is.null(array)) {
      means <- lapply(c(group, other), function(name) average(values[, which(groups == name), drop = FALSE]))
      floor <- at_floor(means[[1]]) & at_floor(means[[2]])
      return(list(M = means[[1]] - means[[2]], A = (means[[1]] + means[[2]]) / 2, floor = floor))
    }
    direct <- on_shared_slides(group, other)
    floor <- logical(nrow(values))
    if (direct$n > 0) {
      return(list(M = direct$M, A = direct$level - direct$M / 2, floor = floor))
    }
    first <- on_shared_slides(group, reference)
    second <- on_shared_slides(other, reference)
    list(M = first$M - second$M, A = (first$level + second$level) / 2, floor = floor)
  }
  pairs <- lapply(others, pair)
  sapply(c("M", "A", "floor"), function(part) sapply(pairs, `[[`, part), simplify = FALSE)
}

# A, or its natural spline in the terms that pyquantbio reports: the rise at each knot after the first.
stock_terms <- function(A, spline_df) {
  if (is.null(spline_df)) {
    return(A)
  }
  basis <- splines::ns(A, df = spline_df)
  basis %*% solve(predict(basis, c(attr(basis, "knots"), max(A))))
}

# One comparison's lines, with their nid errors and the test of equal slopes where quantreg has them.
# With no A, they are flat.
# Where rq says that its solution is not unique, a row of `proposed` with the same objective is as good.
stock_lines <- function(M, A, quantiles, spline_df = NULL, errors = TRUE, proposed = NULL) {
  terms <- stock_terms(A, spline_df)
  formula <- if (length(A)) M ~ terms else M ~ 1
  X <- cbind(rep(1, length(M)), terms)
  one_line <- function(k) {
    unique <- TRUE
    fit <- withCallingHandlers(
      quantreg::rq(formula, tau = quantiles[k]),
      warning = function(condition) unique <<- FALSE
    )
    if (!unique && !is.null(proposed)) {
      line <- proposed[k, seq_len(ncol(X))]
      residual <- M - X %*% line
      objective <- sum(residual * (quantiles[k] - (residual < 0)))
      if (objective <= fit$rho * (1 + 1e-12)) fit$coefficients[] <- line
    }
    fit
  }
  fits <- lapply(seq_along(quantiles), one_line)
  or_missing <- function(value) if (errors) tryCatch(value, error = function(condition) NA) else NA
  nid <- function(fit) rep_len(or_missing(summary(fit, se = "nid")$coefficients[, 2]), length(coef(fit)))
  by_line <- function(f) do.call(rbind, lapply(fits, f))
  test <- function() unlist(do.call(anova, fits)$table[c("Tn", "ndf", "ddf", "pvalue")])
  slopes <- if (length(A)) or_missing(test()) else NA
  list(
    coefficients = cbind(by_line(coef), if (!length(A)) 0),
    standard_errors = cbind(by_line(nid), if (!length(A)) NA),
    slopes = rep_len(slopes, 4),
    objective = sapply(fits, `[[`, "rho"),
    heights = X %*% t(by_line(coef))
  )
}

stock_zscores <- function(M, heights, quantiles) {
  edges <- c(0, quantiles, 1)
  table <- qnorm(edges[-1] - diff(edges) / 2)
  if (isTRUE(all.equal(quantiles, c(1, 5, 10, 20, 50, 80, 90, 95, 99) / 100))) {
    table <- c(-2.57, -1.96, -1.44, -1.04, -0.39, 0.39, 1.04, 1.44, 1.96, 2.57)
  }
  reached <- rowSums(heights <= M + 1e-9)
  sorted <- matrix(heights[order(row(heights), heights)], nrow(heights), byrow = TRUE)
  last <- length(quantiles)
  segment <- pmin(pmax(reached, 1), last - 1)
  lower <- sorted[cbind(seq_along(M), segment)]
  gap <- sorted[cbind(seq_along(M), segment + 1)] - lower
  position <- pmin(pmax((M - lower) / pmax(gap, 1e-9), 0), 1)
  # Beyond the outer lines their gap sets the scale, but never below a quarter of its median.
  outer_gap <- function(gaps) {
    spread <- sqrt(mean((M - mean(M))^2))
    pmax(gaps, (if (median(gaps) > 1e-9) median(gaps) else if (spread > 0) spread else 1) / 4)
  }
  below <- (M - sorted[, 1]) / outer_gap(sorted[, 2] - sorted[, 1])
  above <- 1 + (M - sorted[, last]) / outer_gap(sorted[, last] - sorted[, last - 1])
  position <- ifelse(reached == 0, below, ifelse(reached == last, above, position))
  continuous <- qnorm(quantiles)[segment] + position * diff(qnorm(quantiles))[segment]
  list(z = table[reached + 1], continuous = continuous, sorted = sorted)
}

stock_markers <- function(comparisons, options, control = FALSE, proposed = NULL) {
  M <- comparisons$M
  fitted <- is.finite(M) & is.finite(comparisons$A) & !comparisons$floor
  z <- continuous <- M * NA
  bright <- high <- low <- array(FALSE, dim(M))
  lines <- list()
  n_crossing <- integer(ncol(M))
  for (j in seq_len(ncol(M))) {
    use <- fitted[, j]
    m <- M[use, j]
    a <- comparisons$A[use, j]
    errors <- identical(options$se, "nid")
    along <- if (!isTRUE(options$flat)) a
    lines[[j]] <- stock_lines(m, along, options$quantiles, options$spline_df, errors, proposed[[j]])
    n_crossing[j] <- sum(colSums(diff(t(lines[[j]]$heights)) < -1e-9) > 0)
    scores <- stock_zscores(m, lines[[j]]$heights, options$quantiles)
    z[use, j] <- scores$z
    continuous[use, j] <- scores$continuous
    line <- function(tau) scores$sorted[, match(round(tau, 9), round(options$quantiles, 9))]
    faintest <- if (options$min_intensity_quantile > 0) quantile(a, options$min_intensity_quantile) else -Inf
    bright[use, j] <- a > faintest + 1e-9
    high[use, j] <- (m >= line(options$quantile) - 1e-9) %in% TRUE
    low[use, j] <- (m <= line(1 - options$quantile) + 1e-9) %in% TRUE
  }
  if (!is.null(options$min_z_mean)) high <- low <- bright
  genes <- stock_consensus(M, z, bright, high & bright, low & bright, options, control)
  genes$score <- rowMeans(continuous, na.rm = TRUE)
  list(lines = lines, z = z, z_continuous = continuous, n_crossing = n_crossing, genes = genes)
}

# The name of the first of the `failures` that holds for each probe, or NA.
first_failure <- function(failures) {
  failures <- do.call(cbind, failures)
  colnames(failures)[apply(failures, 1, function(row) which(row)[1])]
}

stock_consensus <- function(M, z, bright, high, low, options, control) {
  by_probe <- function(x, f) apply(x, 1, function(row) if (all(is.na(row))) NA else f(row[!is.na(row)]))
  summaries <- list(z_mean = mean, z_sd = sd, z_min = min, z_max = max, z_median = median)
  genes <- data.frame(lapply(summaries, by_probe, x = z), m_min = by_probe(M, min), n_passed = rowSums(high))
  select <- function(passed, sign) {
    chosen <- !control & rowSums(!passed) <= options$max_misses & rowSums(sign * M <= 1e-9, na.rm = TRUE) == 0
    if (is.null(options$min_z_mean)) {
      return(chosen)
    }
    steady <- is.na(genes$z_sd) | round(genes$z_sd, 12) <= min(options$max_z_sd, Inf)
    chosen & steady & round(sign * genes$z_mean, 12) >= options$min_z_mean
  }
  misses <- function(passed) rowSums(!passed) > options$max_misses
  failed <- first_failure(list(
    "control" = control,
    "not measured" = misses(is.finite(M)),
    "not the highest" = genes$m_min <= 1e-9,
    "too faint" = misses(bright),
    "below the quantile line" = misses(high),
    "mean Z too low" = round(genes$z_mean, 12) < max(options$min_z_mean, -Inf),
    "Z too variable" = round(genes$z_sd, 12) > min(options$max_z_sd, Inf)
  ))
  depleted <- select(low, -1)
  closest <- apply(M * ifelse(depleted, -1, 1), 1, function(row) which.min(row)[1])
  why <- data.frame(failed, closest, log2fc_closest = M[cbind(seq_along(closest), closest)])
  cbind(genes, marker = select(high, 1), depleted, why)
}
