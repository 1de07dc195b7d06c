redo_scale_counts <- function(step) {
  list(X = stock_counts(step$counts, step$params$between, step$sizes[, 1]))
}

redo_normalize <- function(step) {
  printer <- step$params$printer
  printer$place <- step$place[, 1]
  slides <- step$slides
  X <- if (is.null(slides)) {
    stock_one_colour(step, step$params, printer)
  } else {
    red <- as.integer(slides$red)
    green <- as.integer(slides$green)
    stock_two_colour(step, red, green, step$params, printer, step$obs$target)
  }
  list(X = X)
}

redo_remove_effects <- function(step) {
  weights <- if (!is.null(step$weight)) t(step$weight)
  list(X = t(reference_remove_effects(t(step$values), step$obs, step$var, step$params, weights)))
}

redo_remove_batch_effect <- function(step) {
  logs <- step$values
  if (step$params$counts) {
    y <- edgeR::DGEList(logs, lib.size = step$sizes[, 1])
    logs <- edgeR::cpm(if (is.null(step$sizes)) edgeR::calcNormFactors(y) else y, log = TRUE)
  }
  samples <- step$samples
  numbers <- sapply(samples[startsWith(names(samples), "covariate")], as.numeric)
  list(batch_removed = removeBatchEffect(
    logs, samples[["batch1"]], samples[["batch2"]],
    covariates = if (length(numbers)) scale(numbers, scale = FALSE),
    design = step$design, weights = step$weight
  ))
}
