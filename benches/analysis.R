# Seconds for one GUSTO-I resample with rms: the risk model and three curves refitted.
suppressMessages(library(rms))
gusto <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
gusto <- gusto[gusto$tx %in% c("SK", "tPA"), ]
gusto$z <- as.numeric(gusto$tx == "tPA")
gusto <- gusto[c("day30", "z", "age", "Killip", "sysbp", "pulse", "pmi", "miloc")]

resample <- function() {
  drawn <- gusto[sample(nrow(gusto), replace = TRUE), ]
  risk <- lrm(
    day30 ~ z + age + Killip + pmin(sysbp, 120) + lsp(pulse, 50) + pmi + miloc,
    data = drawn
  )
  drawn$u <- risk$linear.predictors - coef(risk)[["z"]] * drawn$z
  glm(day30 ~ 0 + z + offset(u), family = binomial, data = drawn)
  lrm(day30 ~ z * u, data = drawn)
  lrm(day30 ~ z * rcs(u, 3), data = drawn)
}

set.seed(0)
invisible(resample())
cat(median(replicate(7, system.time(resample())[["elapsed"]])))
