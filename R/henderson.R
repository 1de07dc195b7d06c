# voom's log2 counts per million and their weights, for Henderson's test of counts.
henderson_voom <- function(counts, design, sizes) {
  need("limma")
  fit <- qr(design)
  voomed <- limma::voom(counts, design[, fit$pivot[seq_len(fit$rank)], drop = FALSE], lib.size = sizes)
  list(values = voomed$E, weights = voomed$weights)
}
