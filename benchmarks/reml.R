# Times one of tl.reml's peers. Usage: Rscript reml.R PEER FOLDER FORMULA N_GENES
# It prints the seconds that do not depend on the genes, and the seconds for each gene.
args <- commandArgs(TRUE)
obs <- read.delim(file.path(args[2], "obs.tsv"), stringsAsFactors = TRUE)
file <- file.path(args[2], "values")
values <- matrix(readBin(file, "double", file.size(file) / 8), ncol = nrow(obs))
dimnames(values) <- list(seq_len(nrow(values)), rownames(obs))
formula <- as.formula(args[3])
design <- model.matrix(lme4::nobars(formula), obs)
sampled <- function(n) round(seq(1, n, length.out = min(n, as.integer(args[4]))))
seconds <- function(work) system.time(suppressWarnings(suppressMessages(work)))[["elapsed"]]

scaled <- function() {
  y <- edgeR::DGEList(values)
  edgeR::calcNormFactors(y[edgeR::filterByExpr(y, design), , keep.lib.sizes = FALSE])
}

of_counts <- function(test) {
  loadNamespace("edgeR")
  once <- seconds(y <- scaled())
  seconds(test(y[1:20, ]))  # loads what it needs
  genes <- sampled(nrow(y))
  c(once, seconds(test(y[genes, ])) / length(genes))
}

peers <- list(
  voomLmFit = function() {
    block <- obs[[all.vars(lme4::findbars(formula)[[1]])]]
    of_counts(function(y) limma::topTable(limma::eBayes(edgeR::voomLmFit(y, design, block = block)), 2, Inf))
  },
  dream = function() {
    suppressMessages(library(variancePartition))
    of_counts(function(y) {
      topTable(eBayes(dream(voomWithDreamWeights(y, formula, obs), formula, obs)), colnames(design)[2], Inf)
    })
  },
  lmerTest = function() {
    one_gene <- function(gene) {
      fit <- lmerTest::lmer(update(formula, y ~ .), cbind(obs, y = values[gene, ]))
      lmerTest::contest1D(fit, as.numeric(seq_len(ncol(design)) == 2))
    }
    seconds(one_gene(1))
    genes <- sampled(nrow(values))
    c(0, seconds(lapply(genes, one_gene)) / length(genes))
  }
)
cat("\n", peers[[args[1]]](), "\n")
