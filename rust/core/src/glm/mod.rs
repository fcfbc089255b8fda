//! Logistic models: maximum likelihood, and the elastic-net path.

pub mod elastic_net;
pub mod logistic;
