redo_group_means <- function(step) {
  params <- step$params
  logs <- step$values
  if (length(step$totals)) logs <- stock_scaled_logs(logs, step$totals[, 1], step$size_factors, params$cells)
  of <- function(labels, names) stock_expression(logs, labels, names, params$to_million, step$weights)
  members <- table(step$obs$member[step$obs$group %in% params$groups[1]])
  if (params$cells) members <- members[members >= min(10, max(members) / 2)]
  weakest <- apply(of(step$obs$member, names(members))$per_million, 1, min, na.rm = TRUE)
  c(of(step$obs$group, params$groups), list(weakest = replace(weakest, is.infinite(weakest), NA)))
}

compare_in <- function(step, group, others) {
  params <- step$params
  obs <- step$obs
  found <- stock_compare(step$values, obs$group, group, others, obs$array, params$reference, step$weights)
  if (isTRUE(params$flat)) found$floor[] <- FALSE
  found
}

redo_compare <- function(step) compare_in(step, step$params$group, step$params$others)

# One group's results. `columns` are its own and then the others' in the matrices of expression.
redo_group <- function(step, comparisons, proposed, columns) {
  by_comparison <- if (!is.null(proposed)) {
    comparison <- rep(seq_len(ncol(comparisons$M)), each = length(step$params$quantiles))
    lapply(unique(comparison), function(j) proposed[comparison == j, ])
  }
  control <- step$control[, 1] == 1
  found <- stock_markers(comparisons, step$params, control, by_comparison)
  qvalue <- if (!is.null(step$pvalue)) p.adjust(step$pvalue[, min(columns[1], ncol(step$pvalue))], "BH")
  genes <- c(found$genes, if (!is.null(qvalue)) list(qvalue = qvalue))
  if (!is.null(step$share)) {
    parts <- c("per_million", "share", "variance")
    expression <- lapply(step[parts], function(part) part[, columns])
    expression <- c(expression, list(n_cells = step$n_cells[columns], depth = step$depth[columns]))
    genes <- c(genes, stock_shares(expression))
    if (identical(step$params$rank_by, "specificity")) {
      genes[c("marker_quantile", "depleted_quantile")] <- genes[c("marker", "depleted")]
      chosen <- stock_specificity(expression, step$params, control, step$weakest[, 1], qvalue)
      genes[names(chosen)] <- chosen
    }
  }
  # The results hold these two as positions.
  genes$failed <- match(genes$failed, step$params$reasons, nomatch = 0)
  genes$closest <- ifelse(is.na(genes$closest), -1, genes$closest - 1)
  stacked <- function(part) do.call(rbind, lapply(found$lines, `[[`, part))
  parts <- sapply(c("coefficients", "standard_errors", "slopes"), stacked, simplify = FALSE)
  c(genes, parts, found[c("z", "z_continuous", "n_crossing")])
}

redo_markers <- function(step) {
  comparisons <- list(M = step$M, A = step$A, floor = step$floor == 1)
  found <- redo_group(step, comparisons, step$proposed, seq_len(ncol(step$M) + 1))
  slopes <- found$slopes
  c(found, list(slopes_F = slopes[, 1], slopes_df = slopes[, 2:3, drop = FALSE], slopes_pvalue = slopes[, 4]))
}

redo_rank_markers <- function(step) {
  params <- step$params
  n_lines <- (length(params$groups) - 1) * length(params$quantiles)
  of_group <- lapply(seq_along(params$chosen), function(k) {
    others <- setdiff(params$groups, params$chosen[k])
    comparisons <- compare_in(step, params$chosen[k], others)
    proposed <- step$proposed[(k - 1) * n_lines + seq_len(n_lines), ]
    found <- redo_group(step, comparisons, proposed, match(c(params$chosen[k], others), params$groups))
    c(found, list(m_mean = rowMeans(comparisons$M, na.rm = TRUE)))
  })
  joined <- function(name) do.call(if (name == "coefficients") rbind else cbind, lapply(of_group, `[[`, name))
  sapply(names(of_group[[1]]), joined, simplify = FALSE)
}

redo_marker_test <- function(step) {
  found <- reml_genes(step)
  list(log_pvalue = apply(pt(found$log2fc / found$se, found$df, lower.tail = FALSE, log.p = TRUE), 1, max))
}
