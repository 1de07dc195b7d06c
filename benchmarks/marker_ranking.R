# scran's scoreMarkers: Rscript marker_ranking.R FOLDER, which holds logs.mtx (genes by cells) and groups.txt.
folder <- commandArgs(TRUE)[1]
logs <- as(Matrix::readMM(file.path(folder, "logs.mtx")), "CsparseMatrix")
scores <- scran::scoreMarkers(logs, factor(scan(file.path(folder, "groups.txt"), quiet = TRUE)))
for (summary in c("mean.logFC.cohen", "mean.AUC")) {
  by_group <- sapply(as.list(scores), `[[`, summary)
  write.table(by_group, file.path(folder, summary), row.names = FALSE, col.names = FALSE)
}
