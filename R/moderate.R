# Shrinks the genes' variances towards their prior, which is a smooth function of `level` if that is given.
moderate_variances <- function(variances, df, level) {
  need("limma")
  # One df for all is quicker, and limma 3.62 changes its method where any two differ, if only by rounding.
  limma::squeezeVar(variances, if (diff(range(df)) < 1e-9) df[1] else df, covariate = level)
}
