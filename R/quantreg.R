# Solves several quantile regressions exactly, each on its own run of rows, as one call from Python.
# A column is NA where quantreg finds the design singular or gives up.
solve_quantiles <- function(x, y, sizes, quantiles) {
  need("quantreg")
  ends <- cumsum(sizes)
  solver <- quantreg::rq.fit.br
  solve_one <- function(i) {
    rows <- (ends[i] - sizes[i] + 1):ends[i]
    solver(x[rows, , drop = FALSE], y[rows], tau = quantiles[i])$coefficients
  }
  solve_all <- function(runs) {
    withCallingHandlers(
      vapply(runs, solve_one, numeric(ncol(x))),
      warning = function(condition) {
        if (grepl("nonunique", conditionMessage(condition))) invokeRestart("muffleWarning")
      }
    )
  }
  # Handlers cost as much as a small fit, so each run gets its own only after one has failed.
  solve_safely <- function(runs) {
    failed <- function(condition) {
      if (length(runs) == 1) rep(NA_real_, ncol(x)) else vapply(runs, solve_safely, numeric(ncol(x)))
    }
    tryCatch(solve_all(runs), warning = failed, error = failed)
  }
  solve_safely(seq_along(quantiles))
}
