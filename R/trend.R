# The curve that voom draws through the genes' spreads.
smooth_trend <- function(x, y) {
  lowess(x, y, f = 0.5)
}
