suppressPackageStartupMessages({
  library(limma)
  library(splines)
})

redo_limma <- function(step) {
  options <- step$params
  samples <- sample_table(step$samples)
  slides <- if (!is.null(step$slides)) type.convert(step$slides, as.is = TRUE)
  of_slides <- !is.null(slides) && !options$separate
  formula <- as.formula(options$formula)
  design <- reference_design(formula, samples, if (of_slides) slides)
  contrasts <- limma_contrasts(step, formula, samples, design)
  block <- if (!is.null(options$block)) samples[[options$block]]
  if (of_slides && !is.null(block)) block <- paste(block[slides$first], block[slides$second])

  found <- list()
  if (is.null(step$counts)) {
    rows <- if (is.null(step$gene)) seq_len(nrow(step$values)) else step$gene[, 1]
    object <- limma_object(step$values, step$weights, if (of_slides) slides)
    fit <- limma_of_logs(object, design, block, options, slides, step$gene[, 1])
  } else {
    keep <- if (!is.null(step$keep)) step$keep[, 1] > 0
    y <- reference_dgelist(step$counts, design, keep, options$scaling, step$factors[, 1])
    rows <- match(seq_len(nrow(step$counts)), rownames(y))
    found <- list(expressed = !is.na(rows), norm.factors = y$samples$norm.factors)
    fit <- limma_of_counts(y, design, block, options)
  }
  found$correlation <- fit$correlation
  trend <- options$trend | options$pipeline == "limma-trend"
  fit <- reference_test(fit, contrasts, fit$seen, trend, options$robust, options$lfc)
  c(found, lapply(limma_tables(fit, options), function(columns) columns[rows, , drop = FALSE]))
}

limma_of_counts <- function(y, design, block, options) {
  voom_fit <- reference_span(edgeR::voomLmFit, options$voom_span)
  switch(options$pipeline,
    voom = reference_voom(y, design, block, options$weigh, options$voom_span),
    voomLmFit = voom_fit(y, design, block = block, sample.weights = options$weigh),
    limma_of_logs(limma_object(edgeR::cpm(y, log = TRUE, prior.count = 3)), design, block, options)
  )
}

limma_of_logs <- function(object, design, block, options, slides = NULL, gene = NULL) {
  if (options$weigh) {
    each <- asMatrixWeights(rbind(arrayWeights(object, design)), dim(object))
    object$weights <- if (is.null(object$weights)) each else object$weights * c(each)
  }
  ndups <- 1
  if (!is.null(gene)) { # a gene with fewer spots than the others gets missing ones
    ndups <- max(tabulate(gene))
    object <- object[unlist(lapply(split(seq_along(gene), gene), `[`, seq_len(ndups))), ]
  }
  fit <- if (options$separate) {
    reference_separate_channels(object, design, slides)
  } else {
    reference_fit(object, design, block, ndups)
  }
  fit$seen <- unwrapdups(reference_seen(object), ndups)
  fit
}

limma_object <- function(values, weights = NULL, slides = NULL) {
  if (is.null(slides)) {
    return(new("EList", list(E = values, weights = weights)))
  }
  M <- values[, slides$first] - values[, slides$second]
  if (!is.null(weights)) weights <- pmin(weights[, slides$first], weights[, slides$second])
  new("MAList", list(M = M, A = values[, slides$first] - M / 2, weights = weights))
}

# One group minus another comes from the labels. Other contrasts come as a weight for each coefficient.
limma_contrasts <- function(step, formula, samples, design) {
  options <- step$params
  if (is.null(options$group)) {
    return(step$contrasts)
  }
  whole <- attr(design, "whole")
  groups <- sub("^[0-9]+: ", "", samples[[labels(terms(formula))[options$term]]])
  row_of <- function(names) whole[match(names, groups), , drop = FALSE]
  contrasts <- t(row_of(options$group) - row_of(options$reference)) * (attr(whole, "assign") == options$term)
  unname(contrasts[attr(design, "kept"), , drop = FALSE])
}

# Each of topTable's columns, with the tests side by side: the contrasts, and then their F.
limma_tables <- function(fit, options) {
  top <- function(coef, ...) topTable(fit, coef, number = Inf, genelist = NULL, sort.by = "none", ...)
  tables <- lapply(seq_len(options$n_contrasts), top, confint = TRUE)
  if (options$joint) tables <- c(tables, list(top(NULL)[c("AveExpr", "F", "P.Value", "adj.P.Val")]))
  names <- unique(unlist(lapply(tables, names)))
  sapply(names, function(name) do.call(cbind, lapply(tables, `[[`, name)), simplify = FALSE)
}
