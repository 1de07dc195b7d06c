redo_henderson <- function(step) {
  obs <- step$obs
  obs[step$params$covariates] <- lapply(obs[step$params$covariates], as.numeric)
  gene <- step$gene[, 1]
  table <- reference_henderson(t(step$values), obs, step$params, gene, step$weights[, 1])
  table <- table[match(gene, unique(gene)), ]
  prefixes <- c(variance = "var_", effects = "effect_", rest_log2fc = "rest_", rest_t = "t_")
  numbered <- lapply(prefixes, function(prefix) table[startsWith(names(table), prefix)])
  c(table[c("F", "df_num", "df_den", "pvalue", "qvalue")], numbered)
}
