# Gene sets, from the values and design of limma's fit, or from the stored statistics of another test.
redo_gene_sets <- function(step) {
  params <- step$params
  sets <- split(step$members$gene, factor(step$members$set, unique(step$members$set)))
  index <- limma::ids2indices(sets, step$genes$gene)
  contrast <- c(step$contrast)
  weights <- drop(step$weights)
  table <- switch(params$test,
    "camera" = limma::camera(
      step$y, index, step$design, contrast, weights,
      trend.var = params$trend, sort = FALSE
    ),
    "fry" = limma::fry(
      step$y, index, step$design, contrast,
      weights = weights, block = c(step$block), correlation = params$correlation,
      trend.var = params$trend, robust = params$robust, sort = "none"
    ),
    "cameraPR" = limma::cameraPR(limma::zscoreT(c(step[["t"]]), c(step$df)), index, sort = FALSE),
    "cameraPR on ranks" = limma::cameraPR(-c(step$pvalue), index, use.ranks = TRUE, sort = FALSE)
  )
  list(
    NGenes = table$NGenes, up = table$Direction == "Up",
    pvalue = table$PValue, qvalue = p.adjust(table$PValue, "BH")
  )
}
