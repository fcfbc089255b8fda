//! `overall`: the trial's crude risk difference, for everyone. It is what individualising must
//! beat.

use crate::methods::{Coefficient, Model, Predictor, Role, Sample};
use crate::trial::ARMS;

pub(in crate::methods) fn fit(sample: Sample) -> Model {
    let (outcome, z) = (sample.trial.outcome(), sample.trial.z());
    let arms = outcome.observed_risks(2, |row| z[row] as usize, sample.weights);
    let coefficients = (ARMS.iter().zip(&arms)).map(|(stage, arm)| Coefficient {
        stage,
        term: Role::Risk,
        estimate: Some(arm.risk()),
        se: Some(arm.variance().sqrt()),
    });
    let predictor = Predictor::Overall {
        control: arms[0].risk(),
        treated: arms[1].risk(),
    };
    Model::plain(predictor, coefficients.collect())
}
