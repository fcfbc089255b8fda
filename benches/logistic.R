# Prints the seconds of one fit by fastglm's Cholesky method, and then its coefficients.
# Arguments: a file of doubles that holds y and then each column, and the number of rows.
suppressMessages(library(fastglm))
arguments <- commandArgs(trailingOnly = TRUE)
data <- matrix(
  readBin(arguments[1], "double", file.size(arguments[1]) / 8),
  nrow = as.integer(arguments[2])
)
y <- data[, 1]
x <- data[, -1]

fit <- function() fastglmPure(x, y, family = binomial(), method = 2)
coefficients <- fit()$coefficients
times <- c()
while (sum(times) < 0.5) {
  start <- Sys.time()
  fit()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(format(c(median(times), coefficients), digits = 17), "\n")
