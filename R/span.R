# `f` with a span of the caller's, which later versions of limma would replace with one of their own.
at_span <- function(f, span) {
  if (is.null(span)) {
    f
  } else if ("adaptive.span" %in% names(formals(f))) {
    function(...) f(..., span = span, adaptive.span = FALSE)
  } else {
    function(...) f(..., span = span)
  }
}
