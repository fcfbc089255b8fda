"""The figures that the two papers print, as (scenario, what it is, column, {method: figure})."""

REKKAS = [
    (
        217,
        "constant odds ratio",
        "rmse_median",
        {"constant": 0.009, "linear": 0.014, "rcs3": 0.018},
    ),
    (289, "linear", "rmse_median", {"constant": 0.027, "linear": 0.015, "rcs3": 0.018}),
    (361, "quadratic", "rmse_median", {"constant": 0.057, "linear": 0.020, "rcs3": 0.021}),
    (397, "non-monotonic", "rmse_median", {"linear": 0.019, "rcs3": 0.018}),
    (399, "non-monotonic, strong harm", "rmse_median", {"linear": 0.024, "rcs3": 0.019}),
    (241, "constant odds ratio, n = 17,000", "rmse_median", {"linear": 0.007, "rcs3": 0.009}),
    (313, "linear, n = 17,000", "rmse_median", {"linear": 0.008, "rcs3": 0.009}),
    (385, "quadratic, n = 17,000", "rmse_median", {"linear": 0.013, "rcs3": 0.011}),
    (421, "non-monotonic, n = 17,000", "rmse_median", {"linear": 0.014, "rcs3": 0.010}),
    (297, "linear, c-statistic 0.85", "rmse_median", {"linear": 0.014, "rcs3": 0.016}),
    (297, "linear, c-statistic 0.85", "selected_constant", {"adaptive": 0.23}),
    (405, "non-monotonic, c-statistic 0.85", "selected_constant", {"adaptive": 0.25}),
    (
        397,
        "non-monotonic",
        "c_for_benefit_median",
        {"constant": 0.500, "linear": 0.528, "rcs3": 0.530},
    ),
]

VAN_KLAVEREN = [
    (
        1,
        "no interactions",
        "rmse_mean",
        {"constant": 0.013, "prespecified": 0.024, "interactions": 0.053, "lasso": 0.029},
    ),
    (
        1,
        "no interactions",
        "overfit_mean",
        {"interactions": 0.061, "backward": 0.038, "lasso": 0.025},
    ),
    (1, "no interactions", "eqd_mean", {"constant": 0.027, "interactions": 0.006, "lasso": 0.008}),
    (1, "no interactions", "true_eqd_mean", {"constant": 0.027}),
    (5, "interactions", "rmse_mean", {"constant": 0.053, "interactions": 0.052, "lasso": 0.043}),
    (
        5,
        "interactions",
        "overfit_mean",
        {
            "constant": 0.009,
            "prespecified": 0.010,
            "interactions": 0.044,
            "backward": 0.035,
            "lasso": 0.015,
        },
    ),
    (
        5,
        "interactions",
        "eqd_mean",
        {"constant": 0.017, "interactions": 0.090, "backward": 0.081, "lasso": 0.086},
    ),
    (5, "interactions", "true_main_kept_mean", {"backward": 0.90, "lasso": 0.95}),
    (5, "interactions", "true_products_kept_mean", {"backward": 0.48, "lasso": 0.75}),
    (5, "interactions", "null_main_kept_mean", {"backward": 0.29, "lasso": 0.55}),
    (5, "interactions", "null_products_kept_mean", {"backward": 0.17, "lasso": 0.54}),
    (
        9,
        "no effect at all",
        "overfit_mean",
        {"interactions": 0.064, "backward": 0.044, "lasso": 0.030},
    ),
    (9, "no effect at all", "any_product_kept", {"backward": 0.87}),
]

# The paper's variations of its base case, each with its scenarios without and with interactions.
SENSITIVITY = {
    "base case": (1, 5),
    "normal covariates": (2, 6),
    "correlated covariates": (3, 7),
    "a harm of 0.025": (4, 8),
    "n = 1,800": (25, 29),
    "n = 7,200": (49, 53),
    "odds ratio 0.5": (17, 21),
    "n = 1,800, odds ratio 0.5": (None, 45),
}

CONTROL, BLINDED = "linear(risk_model=control)", "linear(risk_model=blinded)"
CONTROL_ARM = [
    (1, "odds ratio 0.8", "trial_benefit_q1_median", {CONTROL: 0.017}),
    (1, "odds ratio 0.8", "population_benefit_q1_median", {CONTROL: 0.024}),
    (1, "odds ratio 0.8", "trial_benefit_q4_median", {CONTROL: 0.065}),
    (1, "odds ratio 0.8", "population_benefit_q4_median", {CONTROL: 0.051}),
    (9, "no effect at all", "interaction_rejected", {CONTROL: 0.096, BLINDED: 0.05}),
]

# By quarter of true risk, in van Klaveren's scenarios 1 (odds ratio 0.8) and 17 (0.5).
QUARTERS = [
    (1, "event rate under control", "risk_control", [0.147, 0.212, 0.289, 0.433]),
    (1, "benefit at an odds ratio of 0.8", "benefit", [0.024, 0.033, 0.042, 0.051]),
    (17, "benefit at an odds ratio of 0.5", "benefit", [0.068, 0.092, 0.120, 0.154]),
]

# Cross-validated, as (column, {method: figure}).
GUSTO = [
    ("c_for_benefit", {"constant": 0.525, "linear": 0.525}),
    ("ici_for_benefit", {"constant": 0.010, "linear": 0.012}),
    ("aic", {"linear": 9342}),
]

# The limits of the bands in the paper's figure 6, by baseline risk.
GUSTO_BANDS = {
    "constant": {0.05: (0.0055, 0.0124), 0.10: (0.0105, 0.0237), 0.25: (0.0224, 0.0516)},
    "linear": {0.05: (0.0053, 0.0161), 0.10: (0.0095, 0.0264), 0.25: (0.0068, 0.0532)},
    "rcs3": {0.05: (0.0053, 0.0176), 0.10: (0.0084, 0.0299), 0.25: (0.0059, 0.0525)},
}
