# Prints the seconds of one job by survival's coxph.fit, and then stage one's coefficients.
# Arguments: the job ("fit" or "resample"), a file of doubles that holds the times, the events, the
# arms and then each column, and the number of rows.
suppressMessages(library(survival))
arguments <- commandArgs(trailingOnly = TRUE)
data <- matrix(
  readBin(arguments[2], "double", file.size(arguments[2]) / 8),
  nrow = as.integer(arguments[3])
)
y <- Surv(data[, 1], data[, 2])
z <- data[, 3]
x <- data[, -(1:3)]

cox <- function(x, y, strata = NULL, init = NULL) {
  coxph.fit(x, y, strata, NULL, init, coxph.control(), NULL, "efron", NULL, resid = FALSE)$coefficients
}
whole <- if (arguments[1] == "fit") cox(x, y) else cox(x, y, z)
# Both stages of `linear`, started from the whole trial's fit as htekit's are.
resample <- function() {
  rows <- unlist(lapply(split(seq_along(z), z), sample, replace = TRUE), use.names = FALSE)
  drawn <- x[rows, ]
  u <- drawn %*% cox(drawn, y[rows], z[rows], whole)
  for (arm in 0:1) cox(u[z[rows] == arm, , drop = FALSE], y[rows[z[rows] == arm]], init = 1)
}
job <- if (arguments[1] == "fit") function() cox(x, y) else resample
times <- c()
while (sum(times) < 0.5 || length(times) < 3) {
  start <- Sys.time()
  job()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(format(c(median(times), whole), digits = 17), "\n")
