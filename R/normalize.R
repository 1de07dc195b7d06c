# limma's normalisation, a slide at a time, so that slides can go to different workers.

corrected <- function(foreground, background, method, offset, layout = NULL) {
  need("limma")
  # backgroundCorrect() does not pass the layout on, and movingmin needs it to find a spot's neighbours.
  # It warns about the places on the grid where nothing was printed.
  (if (is.null(layout)) identity else suppressWarnings)(limma::backgroundCorrect.matrix(
    foreground, background,
    method = method, offset = offset, printer = layout, verbose = FALSE
  ))
}

# Gives M. Without a layout, robustspline fits one curve to the slide.
within_slide <- function(M, A, method, span, weights = NULL, layout = NULL) {
  need("limma")
  slide <- methods::new("MAList", list(M = as.matrix(M), A = as.matrix(A)))
  limma::normalizeWithinArrays(slide, layout, method = method, weights = weights, span = span)$M
}

between_slides <- function(M, A, method, targets) {
  need("limma")
  slides <- methods::new("MAList", list(M = M, A = A))
  unclass(limma::normalizeBetweenArrays(slides, method = method, targets = targets))[c("M", "A")]
}

between_samples <- function(values, method, span) {
  need("limma")
  if (method != "cyclicloess") {
    return(limma::normalizeBetweenArrays(values, method = method))
  }
  at_span(limma::normalizeCyclicLoess, span)(values)
}

without_batches <- function(values, batch, batch2, covariates, design, weights) {
  need("limma")
  limma::removeBatchEffect(values, batch, batch2, covariates, design = design, weights = weights)
}
