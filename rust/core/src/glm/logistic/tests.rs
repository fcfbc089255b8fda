use super::*;

fn logit(p: f64) -> f64 {
    (p / (1.0 - p)).ln()
}

/// A two-by-two table, as weighted rows with a repeated column.
fn table(counts: [f64; 4]) -> Fit {
    let x = [0.0, 0.0, 1.0, 1.0];
    let columns: [&[f64]; 2] = [&x, &x];
    let problem = Problem {
        weights: Some(&counts),
        ..Problem::new(&columns, &[0.0, 1.0, 0.0, 1.0])
    };
    fit(&problem, &Workers::default()).unwrap()
}

#[test]
fn a_table_gives_its_odds_ratio_and_woolfs_standard_error() {
    let fit = table([30.0, 10.0, 20.0, 25.0]);
    assert_eq!((fit.status, &fit.dropped[..]), (Status::Ok, &[2][..]));
    assert!((fit.coef[0] - logit(0.25)).abs() < 1e-12);
    assert!((fit.coef[1] - 3.75f64.ln()).abs() < 1e-12);
    let variance: f64 = 1.0 / 30.0 + 1.0 / 10.0 + 1.0 / 20.0 + 1.0 / 25.0;
    assert!((fit.se(1).unwrap() - variance.sqrt()).abs() < 1e-9);
    assert_eq!((fit.se(2), fit.parameters()), (None, 2));
}

#[test]
fn a_table_with_an_empty_cell_gains_a_half_in_each() {
    let fit = table([30.0, 10.0, 20.0, 0.0]);
    assert_eq!(fit.status, Status::Firth);
    assert!((fit.coef[0] - logit(10.5 / 41.0)).abs() < 1e-8);
    assert!((fit.coef[0] + fit.coef[1] - logit(0.5 / 21.0)).abs() < 1e-8);
}
