# limma's steps, on matrices of genes by arrays. `weights` is NULL, one row of array weights, or a matrix.

# As in the User's Guide, a block takes two rounds: the weights and the correlation depend on each other.
limma_voom <- function(counts, sizes, design, block, weigh_arrays, span) {
  need("limma")
  voom <- at_span(if (weigh_arrays) limma::voomWithQualityWeights else limma::voom, span)
  v <- voom(counts, design, lib.size = sizes)
  correlation <- if (!is.null(block)) limma_correlation(v$E, design, v$weights, block)
  if (isTRUE(is.finite(correlation))) {
    v <- voom(counts, design, lib.size = sizes, block = block, correlation = correlation)
    correlation <- limma_correlation(v$E, design, v$weights, block)
  }
  list(values = v$E, weights = v$weights, array_weights = v$targets$sample.weights, correlation = correlation)
}

# It fits the model too, as it takes the zeros that the model explains out of the residuals.
limma_voom_fit <- function(counts, sizes, design, block, weigh_arrays, span) {
  need("edgeR")
  voom_fit <- at_span(edgeR::voomLmFit, span)
  fit <- voom_fit(counts, design, block = block, sample.weights = weigh_arrays, lib.size = sizes)
  list(
    values = fit$EList$E, weights = fit$EList$weights, array_weights = fit$targets$sample.weight,
    correlation = fit$correlation, fit = linear_parts(fit)
  )
}

limma_array_weights <- function(y, design, weights) {
  need("limma")
  limma::arrayWeights(y, design, weights = weights)
}

limma_correlation <- function(y, design, weights, block) {
  need("limma")
  need("statmod")
  limma::duplicateCorrelation(y, design, block = block, weights = weights)$consensus.correlation
}

# The rows of `design` are the green and the red channel of each slide in turn.
limma_spot_correlation <- function(M, A, design) {
  need("limma")
  need("statmod")
  # It warns of each spot whose variances do not converge, and then trims such spots from the consensus.
  suppressWarnings(limma::intraspotCorrelation(list(M = M, A = A), design))$consensus.correlation
}

# Genes with the same `batch` are fitted at once, to the arrays in that row of `seen`, without spot weights.
# Those of batch 0 are fitted as they are, and give the fit its covariance.
limma_fit <- function(y, design, weights, block, correlation, batch, seen) {
  need("limma")
  lm_fit <- function(y, weights, arrays = TRUE) {
    # The only warning counts partly estimated genes, which the caller does for what is tested.
    linear_parts(suppressWarnings(limma::lmFit(
      y, design[arrays, , drop = FALSE],
      weights = weights, block = block[arrays], correlation = correlation
    )))
  }
  left <- batch == 0
  if (all(left)) {
    return(lm_fit(y, weights))
  }
  by_spot <- NROW(weights) > 1
  fit <- lm_fit(y[left, , drop = FALSE], if (by_spot) weights[left, , drop = FALSE] else weights)
  joined <- function(fit) cbind(fit$coefficients, fit$stdev_unscaled, fit$sigma, fit$df_residual)
  width <- ncol(design)
  whole <- matrix(NA_real_, nrow(y), 2 * width + 2)
  whole[left, ] <- joined(fit)
  for (genes in split(which(!left), as.integer(batch[!left]))) {
    arrays <- seen[batch[genes[1]], ] > 0
    shared <- if (!by_spot) weights[, arrays, drop = FALSE]
    whole[genes, ] <- joined(lm_fit(y[genes, arrays, drop = FALSE], shared, arrays))
  }
  list(
    coefficients = whole[, seq_len(width), drop = FALSE],
    stdev_unscaled = whole[, width + seq_len(width), drop = FALSE],
    sigma = whole[, 2 * width + 1], df_residual = whole[, 2 * width + 2],
    cov_coefficients = fit$cov_coefficients
  )
}

linear_parts <- function(fit) {
  list(
    coefficients = fit$coefficients, stdev_unscaled = fit$stdev.unscaled, sigma = fit$sigma,
    df_residual = fit$df.residual, cov_coefficients = fit$cov.coefficients
  )
}

# `hidden` marks the contrasts that a gene's gaps leave without meaning. F covers the first `n_tested`.
limma_test <- function(linear, average, contrasts, hidden, n_tested, trend, robust, lfc) {
  need("limma")
  if (robust) need("statmod")
  # A gene without values has no say in the trend, but limma wants a place for it.
  average[is.na(average)] <- mean(average, na.rm = TRUE)
  fit <- methods::new(methods::getClass("MArrayLM", where = asNamespace("limma")), list(
    coefficients = linear$coefficients, stdev.unscaled = linear$stdev_unscaled, sigma = linear$sigma,
    df.residual = linear$df_residual, cov.coefficients = linear$cov_coefficients, Amean = average
  ))
  fit <- limma::contrasts.fit(fit, contrasts)
  fit$coefficients[hidden > 0] <- fit$stdev.unscaled[hidden > 0] <- NA
  if (lfc > 0) {
    missing <- is.na(fit$coefficients)
    fit$coefficients[missing] <- 0 # treat stops at a missing estimate
    fit <- limma::treat(fit, lfc = lfc, trend = trend, robust = robust)
    fit$coefficients[missing] <- fit$t[missing] <- NA
  } else {
    fit <- limma::eBayes(fit, trend = trend, robust = robust)
  }
  joint <- limma::classifyTestsF(fit[, seq_len(n_tested)], fstat.only = TRUE)
  df <- attributes(joint)
  by_gene <- function(values) rep_len(values, nrow(fit))
  list(
    coefficients = fit$coefficients, stdev_unscaled = fit$stdev.unscaled, t = fit$t, p_value = fit$p.value,
    lods = fit$lods, var_prior = fit$var.prior, cov_coefficients = fit$cov.coefficients,
    df_prior = by_gene(fit$df.prior), s2_prior = by_gene(fit$s2.prior), s2_post = fit$s2.post,
    df_total = fit$df.total, F = as.vector(joint), df_num = by_gene(df$df1), df_den = by_gene(df$df2),
    F_p_value = pf(as.vector(joint), df$df1, df$df2, lower.tail = FALSE)
  )
}
