# Bioconductor objects built from plain vectors, for pyquantbio.io.

write_object <- function(path, name, ...) {
  object <- build_object(...)
  # Measurements barely compress, so harder compression only costs time.
  file <- gzfile(path, "wb", compression = 1)
  on.exit(close(file))
  if (is.null(name)) {
    saveRDS(object, file)
  } else {
    save(list = name, envir = list2env(setNames(list(object), name)), file = file)
  }
  NULL
}

build_object <- function(kind, ...) {
  switch(kind,
    MArrayLM = build_fit(...),
    DGEList = build_count_list(...),
    build_values(kind, ...)
  )
}

limma_object <- function(kind, items) {
  methods::new(methods::getClass(kind, where = need("limma")), items)
}

build_fit <- function(parts, names, genes) {
  parts <- lapply(parts, nan_as_na)
  for (name in intersect(c("coefficients", "stdev.unscaled", "t", "p.value", "lods"), names(parts))) {
    dimnames(parts[[name]]) <- list(genes$rows, names$contrasts)
  }
  dimnames(parts$cov.coefficients) <- list(names$contrasts, names$contrasts)
  dimnames(parts$contrasts) <- list(Levels = names$coefficients, Contrasts = names$contrasts)
  dimnames(parts$design) <- list(names$arrays, names$coefficients)
  if (length(genes$columns)) parts$genes <- unpack_frame(genes)
  limma_object("MArrayLM", parts)
}

build_count_list <- function(matrices, genes, samples) {
  need("edgeR")
  matrices <- lapply(matrices, unpack_matrix, list(genes$rows, samples$rows))
  samples <- unpack_frame(samples)
  others <- samples[setdiff(names(samples), c("group", "lib.size", "norm.factors"))]
  counts <- edgeR::DGEList(
    matrices$counts,
    lib.size = samples[["lib.size"]], norm.factors = samples[["norm.factors"]], group = samples[["group"]]
  )
  # DGEList() would change the names of these columns.
  counts$samples[names(others)] <- others
  if (length(genes$columns)) counts$genes <- unpack_frame(genes)
  counts$weights <- matrices$weights
  counts
}

build_values <- function(kind, matrices, other, embeddings, genes, samples, printer, normalized, annotation) {
  need(if (kind %in% list_classes) "limma" else container_packages[[kind]])
  names <- list(genes$rows, samples$rows)
  matrices <- lapply(matrices, unpack_matrix, names)
  genes <- unpack_frame(genes)
  samples <- unpack_frame(samples)
  notes <- list()
  if (!is.null(printer)) notes$printer <- structure(lapply(printer, as.integer), class = "PrintLayout")
  if (kind %in% list_classes) {
    items <- list(genes = genes, targets = samples, other = lapply(other, unpack_matrix, names))
    return(limma_object(kind, c(matrices, Filter(length, items), notes)))
  }
  if (normalized) notes$normalized <- TRUE
  if (kind == "ExpressionSet") {
    return(Biobase::ExpressionSet(
      do.call(Biobase::assayDataNew, matrices),
      phenoData = Biobase::AnnotatedDataFrame(samples), featureData = Biobase::AnnotatedDataFrame(genes),
      experimentData = Biobase::MIAME(other = notes), annotation = as.character(annotation)
    ))
  }
  experiment <- SummarizedExperiment::SummarizedExperiment(
    matrices,
    rowData = S4Vectors::DataFrame(genes, check.names = FALSE),
    colData = S4Vectors::DataFrame(samples, check.names = FALSE), metadata = notes
  )
  if (kind == "SingleCellExperiment") {
    experiment <- methods::as(experiment, kind)
    SingleCellExperiment::reducedDims(experiment) <- lapply(embeddings, unpack_matrix, list(names[[2]], NULL))
  }
  experiment
}

unpack_matrix <- function(x, names) {
  if (is.list(x)) {
    # sparseMatrix() would copy and sort what is in order already.
    return(methods::new(
      methods::getClass("dgCMatrix", where = need("Matrix")),
      i = x$indices, p = x$indptr, x = nan_as_na(x$data), Dim = as.integer(x$shape), Dimnames = names
    ))
  }
  structure(nan_as_na(x), dimnames = names)
}

unpack_frame <- function(frame) {
  columns <- lapply(frame$columns, function(column) {
    values <- nan_as_na(column$values)
    if (is.null(column$levels)) {
      return(as.vector(values, column$type))
    }
    factor(column$levels[values], column$levels, ordered = column$type == "ordered")
  })
  structure(columns, class = "data.frame", row.names = frame$rows)
}

nan_as_na <- function(x) {
  if (anyNA(x)) x[is.na(x)] <- NA
  x
}
