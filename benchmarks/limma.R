# Seconds from counts to topTable in stock R, the least of several runs. Reading and start-up are not timed.
suppressMessages(library(edgeR))
arguments <- commandArgs(TRUE)
samples <- read.delim(file.path(arguments[1], "obs.tsv"))
file <- file.path(arguments[1], "counts")
counts <- matrix(readBin(file, "double", file.size(file) / 8), ncol = nrow(samples))
rownames(counts) <- paste0("gene", seq_len(nrow(counts)))

analysis <- function() {
  design <- model.matrix(~ batch + condition, samples)
  y <- DGEList(counts)
  y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
  topTable(eBayes(lmFit(voom(y, design), design)), coef = "conditiontreated", number = Inf)
}
seconds <- numeric()
for (run in seq_len(as.integer(arguments[2]))) seconds[run] <- system.time(top <- analysis())[["elapsed"]]
cat(min(seconds), sum(top$adj.P.Val < 0.05))
