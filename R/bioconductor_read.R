# Bioconductor objects taken apart into plain vectors, for pyquantbio.io.

list_classes <- c("RGList", "MAList", "EList", "EListRaw", "MArrayLM", "DGEList")
container_packages <- c(
  SingleCellExperiment = "SingleCellExperiment", SummarizedExperiment = "SummarizedExperiment",
  ExpressionSet = "Biobase"
)

# What a file holds, and the parts of the object called `name`, or else of the only one that can be read.
read_objects <- function(path, name) {
  objects <- tryCatch(list(suppressWarnings(readRDS(path))), error = function(condition) load_privately(path))
  if (is.null(objects)) {
    return(NULL)
  }
  objects <- without_lists(objects)
  readable <- !is.na(vapply(objects, object_kind, ""))
  chosen <- if (is.null(name) || is.null(names(objects))) readable else readable & names(objects) == name
  list(
    names = names(objects), classes = vapply(objects, class_name, ""), readable = readable,
    parts = if (sum(chosen) == 1) object_parts(objects[[which(chosen)]])
  )
}

live_parts <- function(object) {
  objects <- without_lists(list(object))
  object_parts(if (length(objects) == 1) objects[[1]] else object)
}

is_list_of_objects <- function(x) {
  identical(class(x), "list") && length(x) && !anyNA(vapply(x, object_kind, ""))
}

# getGEO gives a plain list, with an ExpressionSet for each platform. A list of one keeps its own name.
without_lists <- function(objects) {
  opened <- lapply(seq_along(objects), function(place) {
    held <- objects[[place]]
    if (!is_list_of_objects(held)) {
      return(objects[place])
    }
    if (length(held) == 1 && !is.null(names(objects))) names(held) <- names(objects)[place]
    if (is.null(names(held)) && length(held) > 1) names(held) <- seq_along(held)
    held
  })
  do.call(c, c(list(list()), opened))
}

load_privately <- function(path) {
  private <- new.env()
  tryCatch(mget(suppressWarnings(load(path, private)), private), error = function(condition) NULL)
}

class_name <- function(object) as.vector(class(object))[1]

# The supported class that an object has or extends, or NA.
object_kind <- function(object) {
  name <- class_name(object)
  if (name %in% list_classes) {
    return(name)
  }
  need("methods")
  # With its namespace loaded, R does not attach a package to look up the class.
  package <- attr(class(object), "package")
  if (isTRUE(package %in% c(container_packages, "DESeq2"))) need(package)
  if (is.null(package) || !(package == ".GlobalEnv" || requireNamespace(package, quietly = TRUE))) {
    return(NA_character_)
  }
  kinds <- c(list_classes, names(container_packages))
  kinds[kinds %in% methods::extends(class(object))][1]
}

object_parts <- function(object) {
  kind <- object_kind(object)
  if (is.na(kind)) {
    return(list(class = class_name(object), kind = NULL))
  }
  take_apart <- switch(kind,
    ExpressionSet = expression_set_parts,
    SummarizedExperiment = ,
    SingleCellExperiment = experiment_parts,
    DGEList = count_list_parts,
    MArrayLM = fit_parts,
    limma_parts
  )
  parts <- take_apart(object)
  notes <- parts$notes
  list(
    class = class_name(object), kind = kind,
    matrices = pack_matrices(parts$matrices), other = pack_matrices(parts$other),
    embeddings = pack_matrices(parts$embeddings),
    genes = pack_frame(parts$genes, parts$names[[1]]), samples = pack_frame(parts$samples, parts$names[[2]]),
    printer = unlist(unclass(notes[["printer"]])[c("ngrid.r", "ngrid.c", "nspot.r", "nspot.c")]),
    normalized = isTRUE(notes[["normalized"]]),
    log_base = if ("log1p" %in% names(notes)) c(as.list(notes[["log1p"]])[["base"]], exp(1))[1],
    annotation = parts$annotation, fit = parts$fit, skipped = as.character(parts$skipped)
  )
}

limma_parts <- function(object) {
  need("limma")
  items <- unclass(object)
  present <- intersect(c("R", "G", "M", "A", "E", "Rb", "Gb", "Eb"), names(items))
  matrices <- lapply(Filter(Negate(is.null), items[present]), as.matrix)
  first <- if (length(matrices)) matrices[[1]]
  if (!is.null(items[["weights"]])) matrices$weights <- limma::asMatrixWeights(items[["weights"]], dim(first))
  list(
    matrices = matrices, other = items[["other"]], names = dimnames(first),
    genes = items[["genes"]], samples = items[["targets"]], notes = items["printer"]
  )
}

count_list_parts <- function(object) {
  items <- unclass(object)
  list(
    matrices = Filter(Negate(is.null), items[c("counts", "weights")]), names = dimnames(items[["counts"]]),
    genes = items[["genes"]], samples = items[["samples"]], skipped = intersect("offset", names(items))
  )
}

# The matrices have a column for each coefficient, and the samples are the rows of the design.
fit_parts <- function(object) {
  items <- unclass(object)
  present <- intersect(c("coefficients", "stdev.unscaled", "t", "p.value", "lods"), names(items))
  matrices <- lapply(Filter(Negate(is.null), items[present]), as.matrix)
  design <- items[["design"]]
  targets <- items[["targets"]]
  list(
    matrices = matrices, names = list(rownames(matrices[["coefficients"]]), rownames(design)),
    genes = items[["genes"]], samples = if (NROW(targets) == NROW(design)) targets,
    fit = list(
      n_arrays = NROW(design), names = colnames(matrices[["coefficients"]]), design = colnames(design),
      s2_post = as.vector(items[["s2.post"]]), df_total = as.vector(items[["df.total"]]),
      mean = as.vector(items[["Amean"]])
    )
  )
}

expression_set_parts <- function(object) {
  list(
    matrices = as.list(Biobase::assayData(object))[union("exprs", Biobase::assayDataElementNames(object))],
    names = list(Biobase::featureNames(object), Biobase::sampleNames(object)),
    genes = Biobase::fData(object), samples = Biobase::pData(object), notes = Biobase::notes(object),
    annotation = Biobase::annotation(object)
  )
}

experiment_parts <- function(object) {
  genes <- as.list(SummarizedExperiment::rowData(object))
  ranges <- SummarizedExperiment::rowRanges(object)
  if (methods::is(ranges, "GRanges")) {
    places <- BiocGenerics::as.data.frame(GenomicRanges::granges(ranges, use.names = FALSE))
    genes <- c(as.list(places), genes)
  }
  single_cell <- methods::is(object, "SingleCellExperiment")
  assays <- as.list(SummarizedExperiment::assays(object, withDimnames = FALSE))
  offsets <- intersect("normalizationFactors", names(assays)) # DESeq2's, for each gene
  assays[offsets] <- NULL
  list(
    matrices = assays, names = dimnames(object),
    genes = genes, samples = as.list(SummarizedExperiment::colData(object)),
    notes = S4Vectors::metadata(object),
    embeddings = if (single_cell) as.list(SingleCellExperiment::reducedDims(object)),
    skipped = c(offsets, if (single_cell) SingleCellExperiment::altExpNames(object))
  )
}

# Names travel beside the values, since R allows them to be absent or repeated.
pack_list <- function(items, pack) {
  names <- if (is.null(names(items))) character(length(items)) else names(items)
  list(names = names, values = lapply(unname(items), pack))
}

# A numeric matrix, the slots of a sparse one, or NULL.
pack_matrices <- function(matrices) {
  pack_list(matrices, function(x) {
    package <- attr(class(x), "package")
    if (!is.null(package)) need(package)
    if (methods::is(x, "sparseMatrix") || (methods::is(x, "DelayedArray") && DelayedArray::is_sparse(x))) {
      x <- Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), x)
      return(list(data = x@x, indices = x@i, indptr = x@p, shape = x@Dim))
    }
    if (length(dim(x)) > 2) {
      return(NULL)
    }
    x <- as.matrix(x)
    if (is.numeric(x) || is.logical(x)) unclass(x)
  })
}

pack_frame <- function(frame, row_names) {
  if (!is.list(frame) && !is.null(frame)) {
    frame <- if (is.null(dim(frame))) list(ID = frame) else as.data.frame(frame)
  }
  if (is.null(row_names) && is.data.frame(frame) && is.character(attr(frame, "row.names"))) {
    row_names <- rownames(frame)
  }
  c(pack_list(as.list(frame), pack_column), list(rows = row_names))
}

# A column's type and values, or NULL for a list or a matrix.
pack_column <- function(x) {
  if (methods::is(x, "Rle")) x <- S4Vectors::decode(x)
  if (!is.atomic(x) || NCOL(x) > 1) {
    return(NULL)
  }
  if (is.factor(x)) {
    x <- factor(x, levels(x))
    return(list(type = class(x)[1], values = as.integer(x), levels = levels(x)))
  }
  plain <- (is.numeric(x) || is.logical(x)) && !inherits(x, "integer64")
  x <- if (plain) as.vector(unclass(x)) else as.character(x)
  list(type = typeof(x), values = x)
}
