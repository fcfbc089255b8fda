# The median seconds that R's loess takes, without its statistics, on the points in a binary file.
arguments <- commandArgs(trailingOnly = TRUE)
size <- as.integer(arguments[2])
values <- readBin(arguments[1], "double", 2 * size)
x <- values[seq_len(size)]
y <- values[size + seq_len(size)]
fit <- function() loess(y ~ x, control = loess.control(statistics = "none"))
invisible(fit())
cat(median(replicate(7, system.time(fit())[["elapsed"]])))
