# Fits a quantile regression for each tolerance read from standard input.
# Arguments: a file of doubles (y, then the design, by column), the row count and the quantile.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- matrix(values, nrow = as.integer(arguments[2]))
y <- table[, 1]
design <- table[, -1]
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1)) > 0) {
  set.seed(0)
  fit <- suppressWarnings(rq.fit.pfn(design, y, as.numeric(arguments[3]), eps = as.numeric(line)))
  cat(sprintf("%.17g", fit$coefficients), "\n")
  flush(stdout())
}
