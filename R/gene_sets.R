# limma's tests of gene sets. `index` has the `genes` of all sets in turn, and the `sizes` of the sets.

sets_camera <- function(y, index, design, contrast, weights, trend) {
  need("limma")
  set_columns(limma::camera(y, set_list(index), design, contrast, weights, trend.var = trend, sort = FALSE))
}

sets_fry <- function(y, index, design, contrast, weights, block, correlation, trend, robust) {
  need("limma")
  need("statmod")
  set_columns(limma::fry(
    y, set_list(index), design, contrast,
    weights = weights, block = block, correlation = correlation,
    trend.var = trend, robust = robust, sort = "none"
  ))
}

# Genes may differ in their degrees of freedom, so they are compared as z-scores, as in camera itself.
sets_camera_of_t <- function(t, df, index) {
  need("limma")
  set_columns(limma::cameraPR(limma::zscoreT(t, df), set_list(index), sort = FALSE))
}

sets_camera_of_ranks <- function(pvalue, index) {
  need("limma")
  set_columns(limma::cameraPR(-pvalue, set_list(index), use.ranks = TRUE, sort = FALSE))
}

set_list <- function(index) split(as.integer(index$genes), rep(seq_along(index$sizes), index$sizes))

# limma gives no FDR for a single set.
set_columns <- function(table) {
  if (nrow(table) == 1) {
    pvalues <- grep("^PValue", names(table), value = TRUE)
    table[sub("PValue", "FDR", pvalues)] <- table[pvalues]
  }
  columns <- c("NGenes", "Direction", "PValue", "FDR", "PValue.Mixed", "FDR.Mixed")
  as.list(table[intersect(columns, names(table))])
}
