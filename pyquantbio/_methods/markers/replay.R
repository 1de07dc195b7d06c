redo_compare <- function(step) {
  params <- step$params
  stock_compare(step$values, step$obs$group, params$group, params$others, step$obs$array, params$reference)
}

redo_markers <- function(step) {
  comparison <- rep(seq_len(ncol(step$M)), each = length(step$params$quantiles))
  proposed <- lapply(unique(comparison), function(j) step$proposed[comparison == j, ])
  comparisons <- list(M = step$M, A = step$A, floor = step$floor == 1)
  found <- stock_markers(comparisons, step$params, step$control[, 1] == 1, proposed)
  stacked <- function(part) do.call(rbind, lapply(found$lines, `[[`, part))
  lines <- sapply(c("coefficients", "standard_errors"), stacked, simplify = FALSE)
  slopes <- list(slopes_F = stacked("slopes")[, 1], slopes_df = stacked("slopes")[, 2:3, drop = FALSE])
  c(lines, slopes, list(slopes_pvalue = stacked("slopes")[, 4]), found[c("z", "z_continuous")], found$genes)
}

redo_rank_markers <- function(step) {
  params <- step$params
  of_group <- lapply(params$groups, function(group) {
    others <- setdiff(params$groups, group)
    comparisons <- stock_compare(step$values, step$obs$group, group, others, step$obs$array, params$reference)
    found <- stock_markers(comparisons, params, step$control[, 1] == 1)
    c(found$genes, list(z = found$z, m_mean = rowMeans(comparisons$M, na.rm = TRUE)))
  })
  side_by_side <- function(name) do.call(cbind, lapply(of_group, `[[`, name))
  sapply(names(of_group[[1]]), side_by_side, simplify = FALSE)
}
