# limma's workflow, as its User's Guide has it. Matrices are genes by samples.

# The design of a formula; with `slides`, that of the differences between each slide's two channels.
# The attribute "whole" has the samples' own model matrix, and "kept" the columns that are not aliased.
reference_design <- function(formula, samples, slides = NULL) {
  design <- whole <- model.matrix(formula, samples)
  if (!is.null(slides)) design <- whole[slides$first, , drop = FALSE] - whole[slides$second, , drop = FALSE]
  decomposed <- qr(design)
  kept <- sort(decomposed$pivot[seq_len(decomposed$rank)])
  structure(design[, kept, drop = FALSE], whole = whole, kept = kept)
}

reference_dgelist <- function(counts, design, keep = NULL, method = "TMM", factors = NULL) {
  y <- edgeR::DGEList(counts)
  if (is.null(keep)) keep <- edgeR::filterByExpr(y, design)
  y <- y[keep, , keep.lib.sizes = FALSE]
  if (is.null(factors)) y <- edgeR::calcNormFactors(y, method = method) else y$samples$norm.factors <- factors
  y
}

# `f` with other defaults. From limma 3.66, a span counts only if it is not adaptive.
reference_span <- function(f, span) {
  if (!is.null(span)) {
    settings <- list(span = span, adaptive.span = FALSE)
    known <- intersect(names(settings), names(formals(f)))
    formals(f)[known] <- settings[known]
  }
  f
}

reference_voom <- function(y, design, block = NULL, weigh = FALSE, span = NULL) {
  voom <- reference_span(if (weigh) limma::voomWithQualityWeights else limma::voom, span)
  v <- voom(y, design)
  correlation <- NULL
  if (!is.null(block)) {
    correlation <- limma::duplicateCorrelation(v, design, block = block)$consensus.correlation
    v <- voom(y, design, block = block, correlation = correlation)
    correlation <- limma::duplicateCorrelation(v, design, block = block)$consensus.correlation
  }
  limma::lmFit(v, design, block = block, correlation = correlation)
}

# `object` is an EList or an MAList. With `ndups`, the spots of a gene follow one another.
reference_fit <- function(object, design, block = NULL, ndups = 1) {
  correlation <- if (!is.null(block) || ndups > 1) {
    limma::duplicateCorrelation(object, design, ndups = ndups, block = block)$consensus.correlation
  }
  limma::lmFit(object, design, ndups = ndups, block = block, correlation = correlation)
}

# Each slide's channels as arrays of their own. lmscFit takes neither gaps nor weights; the block does.
reference_separate_channels <- function(object, design, slides) {
  red <- object$E[, slides$first]
  green <- object$E[, slides$second]
  MA <- new("MAList", list(M = red - green, A = (red + green) / 2))
  by_slide <- design[c(rbind(slides$second, slides$first)), , drop = FALSE]
  complete <- rowSums(!reference_seen(object)) == 0
  correlation <- limma::intraspotCorrelation(MA[complete, ], by_slide)$consensus.correlation
  if (all(complete) && is.null(object$weights)) {
    return(limma::lmscFit(MA, by_slide, correlation))
  }
  slide <- rep(seq_len(nrow(slides)), 2)[order(c(slides$first, slides$second))]
  limma::lmFit(object, design, block = slide, correlation = correlation)
}

reference_seen <- function(object) {
  data <- limma::getEAWP(object)
  is.finite(data$exprs) & (if (is.null(data$weights)) TRUE else is.finite(data$weights) & data$weights > 0)
}

# `seen` says which arrays have a value for each gene. Where the rest cannot estimate a contrast, limma
# would give the estimate of another.
reference_test <- function(fit, contrasts, seen = NULL, trend = FALSE, robust = FALSE, lfc = 0) {
  partial <- which(rowSums(is.na(fit$coefficients)) > 0)
  fit <- limma::contrasts.fit(fit, contrasts)
  for (gene in partial) {
    rows <- fit$design[seen[gene, ], , drop = FALSE]
    hidden <- apply(contrasts, 2, function(contrast) qr(rbind(rows, contrast))$rank > qr(rows)$rank)
    fit$coefficients[gene, hidden] <- fit$stdev.unscaled[gene, hidden] <- NA
  }
  # The trend stops at a missing mean, and treat at a missing estimate. Neither has a say in the prior.
  empty <- is.na(fit$Amean)
  missing <- is.na(fit$coefficients)
  fit$Amean[empty] <- mean(fit$Amean, na.rm = TRUE)
  fit$coefficients[missing] <- 0
  fit <- if (lfc > 0) {
    limma::treat(fit, lfc = lfc, trend = trend, robust = robust)
  } else {
    limma::eBayes(fit, trend = trend, robust = robust)
  }
  fit$Amean[empty] <- fit$coefficients[missing] <- fit$t[missing] <- NA
  fit
}
