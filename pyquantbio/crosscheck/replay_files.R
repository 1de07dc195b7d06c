# Each step has a folder of input tables. Names from the data are only ever values in those tables.

read_step <- function(folder) {
  read <- function(file, ...) {
    read.delim(file.path(folder, file), na.strings = "", blank.lines.skip = FALSE, encoding = "UTF-8", ...)
  }
  step <- list()
  for (file in list.files(folder, "[.]tsv$")) {
    step[[sub("([.]matrix)?[.]tsv$", "", file)]] <- if (endsWith(file, ".matrix.tsv")) {
      unname(as.matrix(read(file, header = FALSE, colClasses = "numeric")))
    } else {
      cells <- read(file, header = FALSE, colClasses = "character")
      setNames(cells[-1, , drop = FALSE], unlist(cells[1, ]))
    }
  }
  in_order <- function(table, by) split(table, factor(by, unique(by)))
  typed <- function(rows) as.vector(rows$value, rows$type[1])
  step$params <- lapply(in_order(step$params, step$params$name), function(rows) {
    if (anyNA(rows$key)) typed(rows) else lapply(in_order(rows, rows$key), typed)
  })
  step
}

# A design's table, whose text columns are factors.
sample_table <- function(table) type.convert(table, as.is = FALSE)

# Runs a step, and writes each quantity to the folder's from_r/.
replay <- function(folder, redo) {
  results <- suppressWarnings(redo(read_step(folder)))
  dir.create(file.path(folder, "from_r"), showWarnings = FALSE)
  for (name in names(results)) {
    values <- as.matrix(results[[name]])
    cells <- ifelse(is.na(values), "NaN", sprintf("%.17g", as.double(values)))
    write(t(cells), file.path(folder, "from_r", paste0(name, ".tsv")), ncol(values), sep = "\t")
  }
}
