# Times limma and per-gene lmerTest on the files that benchmarks/henderson.py writes to the given folder.
folder <- commandArgs(TRUE)[1]
repeats <- as.integer(commandArgs(TRUE)[2])
obs <- read.delim(file.path(folder, "obs.tsv"), stringsAsFactors = TRUE)
design <- model.matrix(~ array + dye + target, obs)
tested <- grep("^target", colnames(design))

read_values <- function(name) {
  path <- file.path(folder, name)
  matrix(readBin(path, "double", file.size(path) / 8), ncol = nrow(obs))
}

best_seconds <- function(run, repeats) min(replicate(repeats, system.time(run())[["elapsed"]]))

limma_seconds <- function(values, weighted = FALSE) {
  best_seconds(function() {
    weights <- if (weighted) limma::arrayWeights(values, design)
    fit <- limma::eBayes(suppressWarnings(limma::lmFit(values, design, weights = weights)))
    limma::topTable(fit, coef = tested, number = Inf)
  }, if (weighted) 1 else repeats)
}

lmer_seconds_per_gene <- function(values) {
  one_gene <- function(y) anova(lmerTest::lmer(y ~ target + (1 | array) + (1 | dye), cbind(obs, y)))
  suppressMessages(suppressWarnings({
    one_gene(values[1, ]) # loads the packages
    best_seconds(function() apply(values, 1, one_gene), 1) / nrow(values)
  }))
}

values <- lapply(c("complete", "gaps", "uneven"), read_values)
cat(
  sapply(values[1:2], limma_seconds), limma_seconds(values[[3]], weighted = TRUE),
  lmer_seconds_per_gene(values[[1]][seq_len(nrow(values[[1]]) / 200), ])
)
