# Times cv.glmnet with its defaults, for elastic_net.py. The file holds the outcome, the folds and
# the columns. Prints the median seconds, the chosen penalty and its coefficients.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
values <- matrix(values, nrow = as.integer(arguments[2]))
x <- values[, -(1:2)]

run <- function() {
  cv.glmnet(x, values[, 1], foldid = values[, 2], family = "binomial", alpha = as.numeric(arguments[3]))
}
fit <- run()
seconds <- median(replicate(3, system.time(run())[["elapsed"]]))
cat(sprintf("%.17g", c(seconds, fit$lambda.min, as.numeric(coef(fit, s = "lambda.min")))))
