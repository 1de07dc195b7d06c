# From the keywords of tl.henderson and the sample table to the terms of model (2), by the manual's rules.
#
# `keywords` has the columns of `groupby` and of each `fixed` and `random` term, the columns that are
# `measurements`, the `levels` of the others in their order, and `group`, `reference` and `groups` if given.

is_nested <- function(inner, outer) nrow(unique(data.frame(inner, outer))) == length(unique(inner))

# The array and dye columns, where samples share slides under two dyes or more.
slide_columns <- function(obs) {
  found <- vapply(c("array", "dye"), function(name) {
    c(intersect(name, names(obs)), names(obs)[tolower(names(obs)) == name], NA_character_)[1]
  }, "", USE.NAMES = FALSE)
  if (!anyNA(found) && length(unique(na.omit(obs[[found[2]]]))) > 1 && anyDuplicated(obs[[found[1]]])) found
}

# The one group that is on every slide, where there are three groups or more.
common_reference <- function(treatment, slide) {
  slides <- tapply(slide, treatment, function(own) length(unique(own)))
  everywhere <- names(which(slides == length(unique(slide))))
  if (length(slides) > 2 && length(everywhere) == 1) everywhere
}

# A treatment that varies within a named term's levels interacts with it. Levels of one row are the residual.
random_terms <- function(obs, keywords, slides, treatment, is_sample) {
  repeats <- function(term) anyDuplicated(term[is_sample]) > 0
  named <- Filter(repeats, lapply(keywords$random, term_levels, table = obs))
  implied <- setdiff(slides, c(names(keywords$fixed), names(named), paste(keywords$groupby, collapse = ":")))
  terms <- c(sapply(implied, term_levels, table = obs, simplify = FALSE), named)
  for (name in setdiff(names(named), slides)) {
    crossed <- factor(paste(as.integer(named[[name]]), as.integer(treatment)))
    known <- vapply(terms, function(term) is_nested(term, crossed) && is_nested(crossed, term), NA)
    if (repeats(crossed) && !any(known)) terms[[paste(name, "by treatment")]] <- crossed
  }
  ordered <- list()
  for (name in names(terms)) {
    inside <- vapply(ordered, function(x) is_nested(x, terms[[name]]) && !is_nested(terms[[name]], x), NA)
    ordered <- append(ordered, terms[name], c(which(inside), length(ordered) + 1)[1] - 1)
  }
  ordered
}

# Each group against the reference, where there is one, and then all the tested groups together.
hypotheses <- function(levels, keywords) {
  named <- function(names) if (length(names)) levels[match(spelling(names), spelling(levels))]
  groups <- named(keywords$groups)
  if (is.null(groups)) groups <- setdiff(levels, keywords$common_reference)
  chosen <- named(keywords[["group"]])
  reference <- named(keywords$reference)
  if (length(chosen) && is.null(reference)) reference <- setdiff(groups, chosen)
  if (length(reference)) {
    groups <- c(reference, if (length(chosen)) chosen else setdiff(groups, reference))
  } else if (length(groups) == 2) {
    reference <- intersect(levels, groups)[1]
  }
  if (length(groups) == 2) {
    return(list(list(groups = groups, group = setdiff(groups, reference))))
  }
  pairs <- lapply(groups[-1], function(group) list(groups = c(reference, group), group = group))
  c(if (length(reference)) pairs, list(list(groups = groups)))
}

# Python writes True and 2.0 where R writes TRUE and 2.
spelling <- function(names) {
  sub("^(-?[0-9]+)[.]0$", "\\1", ifelse(names %in% c("True", "False"), toupper(names), names))
}

# The terms cover the `rows` that have every label. A common reference needs only its group's name.
henderson_model <- function(obs, keywords) {
  parts <- lapply(keywords$groupby, function(column) {
    factor(obs[[column]], union(keywords$levels[[column]], sort(unique(obs[[column]]))))
  })
  treatment <- interaction(parts, sep = ":", lex.order = TRUE, drop = TRUE)
  slides <- slide_columns(obs)
  keywords$common_reference <- if (length(slides)) common_reference(treatment, obs[[slides[1]]])
  is_sample <- !treatment %in% keywords$common_reference
  rows <- complete.cases(obs) | !is_sample
  obs <- obs[rows, , drop = FALSE]
  treatment <- droplevels(treatment[rows])
  fixed <- lapply(keywords$fixed, function(columns) {
    if (!all(columns %in% keywords$measurements)) {
      return(term_levels(obs, columns))
    }
    x <- as.numeric(obs[[columns]])
    replace(x, is.na(x), mean(x, na.rm = TRUE))
  })
  random <- random_terms(obs, keywords, slides, treatment, is_sample[rows])
  is_unit <- vapply(random, is_nested, NA, treatment) & !names(random) %in% slides
  list(
    rows = rows, terms = list(fixed = unname(fixed), treatment = list(treatment), random = unname(random)),
    is_unit = unname(is_unit), hypotheses = hypotheses(levels(treatment), keywords)
  )
}

# edgeR's filter and factors, and voom after the terms that are not units. Matrices are samples by genes.
voomed_counts <- function(counts, model, size_factors) {
  design <- function(terms) {
    fit <- fit_terms(seq_len(sum(model$rows)), terms)
    model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  }
  fixed <- c(model$terms$fixed, model$terms$treatment)
  y <- edgeR::DGEList(counts[, model$rows, drop = FALSE])
  expressed <- edgeR::filterByExpr(y, design(fixed))
  y <- edgeR::calcNormFactors(y[expressed, , keep.lib.sizes = FALSE])
  if (length(size_factors)) {
    own <- size_factors[model$rows] / y$samples$lib.size
    y$samples$norm.factors <- own / exp(mean(log(own)))
  }
  voomed <- limma::voom(y, design(c(fixed, model$terms$random[!model$is_unit])))
  whole <- function(part) replace(t(counts) * NA, outer(model$rows, expressed, "&"), t(part))
  list(
    values = whole(voomed$E), precision = whole(voomed$weights), expressed = expressed,
    effective_sizes = y$samples$lib.size * y$samples$norm.factors
  )
}
