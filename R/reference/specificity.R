# Markers of sequencing data in plain R. Matrices have a row for each gene.

# log2(1 + counts), at 10,000 a cell or a million a sample.
stock_scaled_logs <- function(counts, totals, size_factors, cells) {
  sizes <- totals
  if (length(size_factors)) sizes <- c(size_factors) * sum(totals) / sum(size_factors[totals > 0])
  log2(1 + sweep(counts, 2, ifelse(sizes > 0, (if (cells) 1e4 else 1e6) / sizes, 0), "*"))
}

# Four means of each group, which is a column of each.
stock_expression <- function(logs, labels, groups, to_million, weights = NULL) {
  weights <- (if (is.null(weights)) 1 else weights) * is.finite(logs)
  means <- function(x) {
    of_group <- function(name) {
      own <- which(labels == name)
      rowSums((x * weights)[, own, drop = FALSE], na.rm = TRUE) / rowSums(weights[, own, drop = FALSE])
    }
    matrix(sapply(groups, of_group), nrow(logs))
  }
  per_million <- pmax(2^logs - 1, 0) * to_million
  list(
    per_million = means(per_million), share = means(logs > 0),
    variance = pmax(means(per_million^2) - means(per_million)^2, 0), log_mean = means(logs)
  )
}

# From here on, the group of interest is the first column of `expression`.
stock_shares <- function(expression) {
  n <- expression$n_cells[-1]
  share <- expression$share
  if (length(n)) list(share_in = share[, 1], share_out = drop(share[, -1, drop = FALSE] %*% n) / sum(n))
}

# The group over its highest rival, or with a sign of -1 under its lowest.
stock_gap <- function(expression, rivals, sign, options) {
  which_best <- function(row) c(which.max(sign * row), 1)[1]
  rival <- rivals[apply(expression$per_million[, rivals, drop = FALSE], 1, which_best)]
  own <- lapply(expression[1:3], function(part) part[, 1])
  theirs <- lapply(expression[1:3], function(part) part[cbind(seq_along(rival), rival)])
  common <- rep(TRUE, length(rival))
  z <- NULL
  if (length(n <- expression$n_cells)) {
    common <- (if (sign > 0) own else theirs)$share >= options$min_share - 1e-9
    pooled <- (n[1] * own$variance + n[rival] * theirs$variance) / (n[1] + n[rival])
    variance <- pmax(own$variance, pooled) / n[1] + pmax(theirs$variance, pooled) / n[rival]
    z <- ifelse(variance > 0, (own$per_million - theirs$per_million) / sqrt(variance), 0)
  } else if (length(depth <- expression$depth / 1e6)) {
    rate <- (depth[1] * own$per_million + depth[rival] * theirs$per_million) / (depth[1] + depth[rival])
    z <- (own$per_million - theirs$per_million) / sqrt(rate * (1 / depth[1] + 1 / depth[rival]))
  }
  clear <- common
  if (length(z)) clear <- p.adjust(ifelse(common & sign * z > 0, 2 * pnorm(-abs(z)), NA), "BH") < 0.05
  log2fc <- log2((own$per_million + 1) / (theirs$per_million + 1))
  list(rival = rival, log2fc = log2fc, level = theirs$per_million, common = common, clear = clear %in% TRUE)
}

stock_specificity <- function(expression, options, control, weakest = NULL, qvalue = NULL) {
  n <- expression$n_cells
  rivals <- seq_len(ncol(expression$share))[-1]
  if (length(n)) {
    rivals <- rivals[order(-n[rivals])]
    enough <- n[rivals] >= min(10, n[1] / 2)
    if (any(enough)) rivals <- rivals[enough]
  }
  up <- stock_gap(expression, rivals, 1, options)
  down <- stock_gap(expression, rivals, -1, options)
  large <- function(log2fc) (log2fc >= max(log2(options$min_fold_change) - 1e-9, 1e-9)) %in% TRUE
  failed <- first_failure(list(
    "control" = control,
    "not measured" = is.na(up$log2fc),
    "not the highest" = up$log2fc <= 1e-9,
    "fold change too small" = !large(up$log2fc),
    "not in every joined group" = if (length(weakest)) !large(log2((weakest + 1) / (up$level + 1))),
    "in too few cells" = !up$common,
    "within sampling noise" = !up$clear,
    "not significant" = if (!length(n) && !all(is.na(qvalue))) is.na(qvalue) | qvalue >= 0.05
  ))
  depleted <- !control & large(-down$log2fc) & down$clear
  share <- expression$share
  faint <- if (length(n)) 100 else 10
  level <- ifelse(share > 0, share * log2(1 + expression$per_million / share / faint), 0)
  of_rivals <- function(x) rowMeans(x[, rivals, drop = FALSE], na.rm = TRUE)
  lead <- level[, 1] - of_rivals(level)
  own_part <- level[, 1] / (level[, 1] + length(rivals) * of_rivals(level))
  list(
    marker = is.na(failed), depleted = depleted, failed = failed,
    specificity = ifelse(lead > 0, lead * own_part, lead),
    log2fc_rest = log2((expression$per_million[, 1] + 1) / (of_rivals(expression$per_million) + 1)),
    closest = ifelse(is.na(up$log2fc), NA, ifelse(depleted, down$rival, up$rival) - 1),
    log2fc_closest = ifelse(depleted, down$log2fc, up$log2fc)
  )
}
