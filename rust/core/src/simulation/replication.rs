//! One replication: draw a trial, fit each method to it, and evaluate each on the population.

use std::cell::LazyCell;
use std::ops::Range;

use rand::RngExt;
use serde::Deserialize;

use super::Selection;
use super::population::{Evaluator, Performance, Population};
use super::row::{Row, kept_shares};
use super::scenario::{Generator, Scenario};
use crate::methods::{Fitter, Method, Predictor, Shape};
use crate::metrics::doubly_robust::Scores;
use crate::metrics::error::AgainstTruth;
use crate::metrics::pairs::{eqd, observed_by_quarter};
use crate::metrics::registry::{Formula, Metric};
use crate::numeric::random::stream;
use crate::numeric::{Linear, Matrix, Workers};
use crate::outcome::Status;
use crate::trial::{Trial, are_finite};
use crate::{Error, Result};

/// The patients on whom predictions are evaluated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PopulationKind {
    /// Quasi-random patients, each in both arms, with their true risks in place of outcomes.
    Expected,
    /// Random patients with drawn arms and outcomes, as in the papers.
    Sampled,
}

impl PopulationKind {
    /// Upper bounds in bytes on the memory that threads share, and on the memory of each thread.
    pub fn memory_needed(self, scenario: &Scenario) -> (f64, f64) {
        let columns = scenario.covariates.len() as f64;
        let rows = match self {
            Self::Expected => super::scenario::EXPECTED_POINTS as f64,
            Self::Sampled => scenario.population_size as f64,
        };
        // A Cox regression keeps the columns in the order of time, with sums for each event.
        let copies = if scenario.timing.is_some() { 10.0 } else { 6.0 };
        let trial = scenario.n as f64 * (copies * (columns + 5.0) + 2.0) + 64.0 * columns * columns;
        (
            8.0 * rows * (2.0 * columns + 8.0),
            8.0 * (16.0 * rows + trial),
        )
    }
}

/// Is shown each fit's predicted benefit for the rows of the population, so that the caller can
/// compute metrics of its own. An error from it ends the run.
pub type Observer<'a> = &'a mut dyn FnMut(&[f64]) -> Result<()>;

/// A scenario with its population, which all its replications share.
#[derive(Debug)]
pub struct Simulator {
    pub generator: Generator,
    pub population: Population,
    seed: u64,
}

impl Simulator {
    pub fn new(
        scenario: Scenario,
        kind: PopulationKind,
        resampled: Option<Matrix>,
        seed: u64,
    ) -> Result<Self> {
        let generator = Generator::new(scenario, resampled, seed)?;
        let population = match kind {
            PopulationKind::Expected => Population::expected(generator.expected()),
            PopulationKind::Sampled => {
                let (cohort, z, y) = generator.sampled();
                Population::sampled(cohort, &z, &y)
            }
        };
        Ok(Self {
            generator,
            population,
            seed,
        })
    }

    /// The seed with which methods are fitted in a replication.
    pub fn method_seed(&self, replication: u64) -> u64 {
        stream(self.seed, "methods", self.generator.key(), replication).random::<u64>() >> 1
    }

    /// A row for each replication and, within it, each method. A trial that a method cannot fit
    /// gives a row with the reason, and is not shown to the `observer`.
    pub fn run(
        &self,
        methods: &[Method],
        replications: Range<u64>,
        selection: &Selection,
        mut observer: Option<Observer>,
        workers: &Workers,
    ) -> Result<Vec<Row>> {
        let mut evaluator = Evaluator::new(&self.population, selection.depth());
        let mut rows = Vec::new();
        for index in replications {
            let trial = self.generator.trial(index)?;
            let fitter = Fitter::new(&trial, None, self.method_seed(index), workers);
            let mut replication = Replication {
                simulator: self,
                selection,
                trial: &trial,
                fitter: fitter.estimates_only(),
                evaluator: &mut evaluator,
                ranked: None,
                evaluated: Vec::new(),
            };
            for method in methods {
                workers.check()?;
                rows.push(match replication.row(method, &mut observer) {
                    Err(Error::Unfittable(reason)) => Row {
                        reason: Some(reason),
                        ..Row::default()
                    },
                    other => other?,
                });
            }
        }
        Ok(rows)
    }

    /// Evaluates predictions that were made elsewhere: `benefit` for the rows of the population,
    /// and `in_trial` for the patients of this replication's trial.
    pub fn evaluate(
        &self,
        replication: u64,
        benefit: &[f64],
        in_trial: &[f64],
        selection: &Selection,
    ) -> Result<Row> {
        let trial = self.generator.trial(replication)?;
        for (values, size) in [
            (benefit, self.population.x().rows()),
            (in_trial, trial.size()),
        ] {
            if values.len() != size || !are_finite(values) {
                let message = format!("Give {size} finite predictions of benefit.");
                return Err(Error::input(message));
            }
        }
        let performance = Evaluator::new(&self.population, selection.depth()).evaluate(benefit);
        Ok(self.row(
            selection,
            performance,
            || benefit.to_vec(),
            &trial,
            || in_trial.to_vec(),
        ))
    }

    /// The part of a row that depends only on predicted benefit. `benefit` gives the predictions
    /// for the population's rows, and `in_trial` those for the trial's patients. Each is called
    /// only if the `selection` needs more than the `performance`.
    fn row(
        &self,
        selection: &Selection,
        Performance { rmse, pairs }: Performance,
        benefit: impl FnOnce() -> Vec<f64>,
        trial: &Trial,
        in_trial: impl FnOnce() -> Vec<f64>,
    ) -> Row {
        let (population, benefit) = (&self.population, LazyCell::new(benefit));
        let against_truth = AgainstTruth {
            rmse,
            benefit: &|| &benefit,
            truth: population.true_benefit(),
            copies: population.copies(),
            threshold: selection.threshold,
        };
        let scores = LazyCell::new(|| {
            let truth = population.for_each_patient(population.true_benefit());
            Scores::new(&population.for_each_patient(&benefit), &truth)
        });
        let measure = |metric: &&Metric| match metric.formula {
            Formula::Truth(of) => Some(of(&against_truth)),
            Formula::Ranking(of) | Formula::Calibration(of) => of(&pairs),
            Formula::Scores(of) => of(&scores).map(|estimate| estimate.value),
            Formula::Risks(_) => None,
        };
        let mut row = Row {
            status: Some(Status::Ok),
            metrics: selection.metrics.iter().map(measure).collect(),
            ..Row::default()
        };
        if selection.details {
            let trial_eqd = eqd(&in_trial(), trial.outcome().values(), trial.z()).ok();
            row.quarters = Some(pairs.quarters);
            row.eqd = [trial_eqd, Some(population.true_eqd())];
        }
        row
    }
}

/// The risk model by which the evaluator has ranked the population.
struct Ranking {
    risk: Linear,
    /// Its linear predictor for the trial's patients.
    u: Vec<f64>,
    /// See [`Row::by_risk`].
    by_risk: Option<[[f64; 4]; 2]>,
}

/// One simulated trial, and the work that its methods share.
struct Replication<'a, 'p> {
    simulator: &'a Simulator,
    selection: &'a Selection,
    trial: &'a Trial,
    fitter: Fitter<'a>,
    evaluator: &'a mut Evaluator<'p>,
    ranked: Option<Ranking>,
    /// The predictors evaluated so far. Two methods often give the same one: `adaptive` always
    /// gives one of its candidates.
    evaluated: Vec<(Predictor, Row)>,
}

impl Replication<'_, '_> {
    fn row(&mut self, method: &Method, observer: &mut Option<Observer>) -> Result<Row> {
        let model = self.fitter.fit(method)?;
        // Results report the tests on the row of the linear method. The test of a trend takes two
        // more fits, so only the shrunk method has it, and the papers' studies do not pay for it.
        let is_tested = matches!(
            method,
            Method::RiskBased {
                shape: Shape::Linear,
                ..
            }
        );
        let interaction_p = is_tested.then(|| self.fitter.interaction_p(method));
        let trend = (is_tested && model.shrinkage.is_some()).then(|| self.fitter.trend(method));
        let index = (self.evaluated.iter().take_while(|e| e.0 != model.predictor)).count();
        if index == self.evaluated.len() {
            let row = self.evaluate(&model.predictor)?;
            self.evaluated.push((model.predictor, row));
        }
        let scenario = self.simulator.generator.scenario();
        let row = Row {
            status: Some(model.status),
            selected: model.selected,
            interaction_p: interaction_p.transpose()?.flatten(),
            trend_p: trend.transpose()?.flatten().map(|trend| trend.p),
            kept: (model.kept).map_or([None; 4], |kept| kept_shares(&kept, scenario)),
            ..self.evaluated[index].1.clone()
        };
        if let Some(observe) = observer {
            observe(
                &self.evaluated[index]
                    .0
                    .benefit(self.simulator.population.x(), None),
            )?;
        }
        Ok(row)
    }

    fn evaluate(&mut self, predictor: &Predictor) -> Result<Row> {
        let (simulator, trial, x) = (self.simulator, self.trial, self.simulator.population.x());
        let selection = self.selection;
        let Predictor::RiskBased {
            risk: Some(risk),
            curve,
            ..
        } = predictor
        else {
            let risks = predictor.predict(x, None);
            let in_trial = || predictor.benefit(&trial.patients().x, None);
            let performance = self.evaluator.evaluate(&risks.benefit);
            let risk_overfit = (selection.details).then(|| {
                self.evaluator
                    .risk_calibration(&risks.control, &risks.treated)
            });
            return Ok(Row {
                risk_overfit,
                ..simulator.row(selection, performance, || risks.benefit, trial, in_trial)
            });
        };
        let ranking = match self.ranked.take() {
            Some(ranking) if ranking.risk == *risk => ranking,
            _ => self.rank(risk)?,
        };
        let Ranking { u, by_risk, .. } = self.ranked.insert(ranking);
        let performance = self.evaluator.evaluate_curve(curve);
        let risk_overfit =
            (selection.details).then(|| self.evaluator.curve_risk_calibration(curve));
        let benefit = || self.evaluator.curve_benefit(curve);
        Ok(Row {
            risk_overfit,
            by_risk: *by_risk,
            ..simulator.row(selection, performance, benefit, trial, || curve.benefits(u))
        })
    }

    /// Ranks the population by a risk model, which then serves every curve on that model.
    fn rank(&mut self, risk: &Linear) -> Result<Ranking> {
        let u = risk.predict(&self.trial.patients().x);
        self.evaluator.rank(risk);
        let mut by_risk = None;
        if self.selection.details {
            let in_trial = observed_by_quarter(&u, self.trial.outcome().values(), self.trial.z())?;
            by_risk = Some([in_trial, self.evaluator.benefit_by_risk_quarter()]);
        }
        Ok(Ranking {
            risk: risk.clone(),
            u,
            by_risk,
        })
    }
}
