# edgeR's filter and scaling, on a matrix of genes by samples.

expressed_genes <- function(counts, design) {
  need("edgeR")
  edgeR::filterByExpr(counts, design = design)
}

scaling_factors <- function(counts, method) {
  need("edgeR")
  edgeR::calcNormFactors(counts, method = method)
}

log_cpm <- function(counts, sizes, prior_count) {
  need("edgeR")
  edgeR::cpm(counts, lib.size = sizes, log = TRUE, prior.count = prior_count)
}
