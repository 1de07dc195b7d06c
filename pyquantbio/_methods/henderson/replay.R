# The genes at `step$checked` are fitted again. Moderation and q-values draw on all genes, so the others'
# error variances and p-values are those that were stored.
redo_henderson <- function(step) {
  options <- step$params
  model <- henderson_model(step$obs, options)
  checked <- step$checked[, 1]
  counted <- if (!is.null(step$counts)) voomed_counts(step$counts, model, step$size_factors[, 1])
  data <- if (is.null(counted)) {
    list(values = t(step$values), precision = if (!is.null(step$precision)) t(step$precision))
  } else {
    lapply(counted[c("values", "precision")], function(all) all[, checked, drop = FALSE])
  }
  data$gene <- if (is.null(counted)) step$gene[, 1] else checked
  data$weights <- step$weights[, 1]

  tables <- lapply(seq_along(model$hypotheses), function(number) {
    others <- data.frame(
      error = step$stored_error[, 2 * number - 1], df = step$stored_error[, 2 * number],
      pvalue = step$stored_pvalue[, number], mean = step$stored_mean[, 1]
    )
    found <- henderson_genes(data, model, model$hypotheses[[number]]$groups, options)
    with_difference(f_table(found, options, others, checked), model$hypotheses[[number]])
  })
  names <- c("F", "df_num", "df_den", "pvalue", "qvalue", "log2fc", "se", "ci_low", "ci_high", "t")
  results <- Filter(length, sapply(names, function(name) do.call(cbind, lapply(tables, `[[`, name)),
    simplify = FALSE
  ))
  overall <- tables[[length(tables)]]
  prefixes <- c(variance = "var_", effects = "effect_", rest_log2fc = "rest_", rest_t = "t_")
  if (identical(options$treatment, "random")) prefixes["effects"] <- "predicted_"
  numbered <- lapply(prefixes, function(prefix) overall[startsWith(names(overall), prefix)])
  of_counts <- if (!is.null(counted)) counted[c("expressed", "effective_sizes")]
  c(results, numbered, list(mean = overall$mean), of_counts)
}
