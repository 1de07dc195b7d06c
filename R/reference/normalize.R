# Normalisation in stock limma. Matrices are spots by samples; `red` and `green` index each slide's columns.

suppressPackageStartupMessages(library(limma))

stock_two_colour <- function(layers, red, green, options, printer = NULL, targets = NULL) {
  channel <- function(layer, columns) layers[[layer]][, columns, drop = FALSE]
  either <- function(layer) if (!is.null(layers[[layer]])) pmin(channel(layer, red), channel(layer, green))
  signal <- if (is.null(layers$foreground)) 2^layers$unnormalized else layers$foreground
  RG <- new("RGList", list(R = signal[, red, drop = FALSE], G = signal[, green, drop = FALSE]))
  flagged <- which(either("flag") < options$min_flag)
  RG$R[flagged] <- RG$G[flagged] <- NA
  if (!is.null(layers$foreground)) {
    RG$R <- stock_background(RG$R, channel("background", red), options, printer)
    RG$G <- stock_background(RG$G, channel("background", green), options, printer)
  }
  if (options$iterated_log) {
    RG$R <- log2(RG$R)
    RG$G <- log2(RG$G)
  }
  weights <- either("weight")
  MA <- MA.RG(RG, bc.method = "none")
  grid <- if (options$within %in% c("printtiploess", "robustspline")) printer
  MA$M <- off_grid(normalizeWithinArrays(
    new("MAList", list(M = on_grid(MA$M, grid), A = on_grid(MA$A, grid))), grid,
    method = options$within, weights = on_grid(weights, grid), span = options$span
  )$M, grid)
  MA$M[which(weights <= 0)] <- MA$A[which(weights <= 0)] <- NA
  MA <- normalizeBetweenArrays(MA, options$between, targets = cbind(targets[green], targets[red]))
  signal[, red] <- MA$A + MA$M / 2
  signal[, green] <- MA$A - MA$M / 2
  signal
}

stock_one_colour <- function(layers, options, printer = NULL) {
  raw <- !is.null(layers$foreground)
  E <- if (raw) layers$foreground else layers$unnormalized
  E[which(layers$flag < options$min_flag)] <- NA
  if (raw) E <- stock_background(E, layers$background, options, printer)
  if (options$iterated_log) E <- log2(replace(E, which(E <= 0), NA))
  E[which(layers$weight <= 0 | raw & E <= 0)] <- NA
  usable <- colSums(!is.na(E)) > 0
  arguments <- list(E[, usable, drop = FALSE], options$between)
  if (raw) arguments[[1]] <- new("EListRaw", list(E = arguments[[1]]))
  if (options$between == "cyclicloess") {
    arguments$span <- options$span
    if ("adaptive.span" %in% names(formals(normalizeCyclicLoess))) arguments$adaptive.span <- FALSE
  }
  normalized <- do.call(normalizeBetweenArrays, arguments)
  E[, usable] <- if (raw) normalized$E else normalized
  E
}

# log2(1 + counts), with each sample scaled to the mean of the effective library sizes.
stock_counts <- function(counts, method, sizes = NULL) {
  if (is.null(sizes)) {
    sizes <- colSums(counts)
    filled <- sizes > 0
    factors <- if (method == "none") 1 else edgeR::calcNormFactors(counts[, filled], method = method)
    sizes[filled] <- sizes[filled] * factors
  }
  known <- !is.na(sizes) & sizes > 0
  log2(1 + sweep(counts, 2, ifelse(known, sizes / mean(sizes[known]), 1), "/"))
}

stock_background <- function(foreground, background, options, printer) {
  grid <- if (options$background == "movingmin") printer
  off_grid(backgroundCorrect.matrix(
    on_grid(foreground, grid), on_grid(background, grid), options$background,
    offset = options$offset, printer = grid, verbose = FALSE
  ), grid)
}

# limma expects a full grid in print order. `printer$place` is each spot's row in it.
on_grid <- function(x, printer) {
  size <- printer$ngrid.r * printer$ngrid.c * printer$nspot.r * printer$nspot.c
  if (is.null(printer)) x else x[match(seq_len(size), printer$place), , drop = FALSE]
}

off_grid <- function(x, printer) if (is.null(printer)) x else x[printer$place, , drop = FALSE]
