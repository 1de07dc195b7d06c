# Each gene's evidence for a difference between classes, by SAM, limma and MAANOVA. Larger is stronger.
leukemia_scores <- function(x, classes) {
  classes <- factor(classes)
  type <- if (nlevels(classes) == 2) "Two class unpaired" else "Multiclass"
  # The ranking is by the observed statistic, so a few permutations do.
  data <- list(x = x, y = as.integer(classes), logged2 = TRUE)
  utils::capture.output(sam <- samr::samr(data, resp.type = type, nperms = 2, random.seed = 1))
  fit <- limma::eBayes(limma::lmFit(x, model.matrix(~classes)))
  scores <- data.frame(SAM = abs(sam$tt), limma = fit[, -1]$F)
  if (requireNamespace("maanova", quietly = TRUE)) scores$MAANOVA <- maanova_scores(x, classes)
  scores
}

# Fs, the F with shrunken variances that MAANOVA recommends. It too is ranked as observed.
maanova_scores <- function(x, classes) {
  dimnames(x) <- list(seq_len(nrow(x)), seq_len(ncol(x)))
  design <- data.frame(Array = seq_along(classes), Class = classes, Sample = seq_along(classes))
  utils::capture.output({
    data <- maanova::read.madata(x, design)
    fit <- maanova::fitmaanova(data, ~Class, verbose = FALSE)
    tested <- maanova::matest(data, fit, "Class", n.perm = 1, verbose = FALSE)
  })
  drop(tested$Fs$Fobs)
}
