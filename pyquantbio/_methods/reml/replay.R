reml_genes <- function(step) {
  library(splines)
  model <- mixed_model(as.formula(step$params$formula), sample_table(step$samples), step$scales)
  vectors <- if (is.null(step$vectors)) matrix(0, ncol(model$table$X.), 0) else step$vectors
  squeezed <- if (!is.null(step$sizes)) {
    limma::squeezeVar(step$sizes[, 1], step$sizes[, 2], covariate = drop(step$level))
  }
  one_gene <- function(gene) {
    prior <- if (!is.null(squeezed)) {
      list(
        df = min(squeezed$df.prior, 1e7),
        variance = rep_len(squeezed$var.prior, nrow(step$sizes))[step$place_in_sizes[gene]],
        centre = step$centre[gene, ], precision = step$precision[gene, ]
      )
    }
    found <- reference_reml(
      model, step$values[gene, ], step$weights[gene, ], vectors, step$joint, step$ratios[gene, ], prior
    )
    found[c("df", "joint_df")] <- lapply(found[c("df", "joint_df")], pmin, step$params$most_df)
    found
  }
  genes <- lapply(seq_len(nrow(step$values)), one_gene)
  sapply(names(genes[[1]]), function(name) do.call(rbind, lapply(genes, `[[`, name)), simplify = FALSE)
}

redo_reml <- function(step) {
  pvalue <- pf(step$F, step$df_num, step$df_den, lower.tail = FALSE)
  c(Filter(length, reml_genes(step)), list(pvalue = pvalue, qvalue = apply(pvalue, 2, p.adjust, "BH")))
}
