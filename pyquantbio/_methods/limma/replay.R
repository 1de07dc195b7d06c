suppressPackageStartupMessages(library(limma))

redo_limma <- function(step) {
  values <- step$values
  groups <- step$obs$group
  if (is.null(step$slides)) {
    object <- new("EList", list(E = values, weights = step$weight))[, !is.na(groups)]
    targets <- groups[!is.na(groups)]
  } else {
    red <- as.integer(step$slides$red)
    green <- as.integer(step$slides$green)
    M <- values[, red] - values[, green]
    weights <- if (!is.null(step$weight)) pmin(step$weight[, red], step$weight[, green])
    targets <- data.frame(Cy3 = groups[green], Cy5 = groups[red])
    object <- new("MAList", list(M = M, A = values[, red] - M / 2, weights = weights))
    object <- object[, complete.cases(targets)]
    targets <- targets[complete.cases(targets), ]
  }
  as.list(reference_limma(object, targets, step$params$group, step$params$reference))
}
