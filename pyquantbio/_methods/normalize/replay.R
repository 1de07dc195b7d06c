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
  list(X = t(reference_remove_effects(t(step$values), step$obs, step$var, step$params)))
}
