//! Converts a job's comparisons between their measured, stored and API forms.

use crate::evaluation::{Comparison, Measurement};
use crate::server::api;
use crate::store::{JobComparison, JobMeasurement};

pub fn stored(Comparison { population, speakers, active, candidate }: Comparison) -> JobComparison {
    let [active, candidate] = [active, candidate].map(|figures| {
        let Measurement { equal_error_rate, impostors_accepted, genuine_accepted, intervals } = figures;
        JobMeasurement { equal_error_rate, impostors_accepted, genuine_accepted, intervals }
    });
    JobComparison { population, speakers, active, candidate }
}

pub fn restored(JobComparison { population, speakers, active, candidate }: JobComparison) -> Comparison {
    let [active, candidate] = [active, candidate].map(|figures| {
        let JobMeasurement { equal_error_rate, impostors_accepted, genuine_accepted, intervals } = figures;
        Measurement { equal_error_rate, impostors_accepted, genuine_accepted, intervals }
    });
    Comparison { population, speakers, active, candidate }
}

impl From<Comparison> for api::Comparison {
    fn from(comparison: Comparison) -> Self {
        let [active, candidate] = [comparison.active, comparison.candidate].map(|figures| {
            let Measurement { equal_error_rate, impostors_accepted, genuine_accepted, intervals } = figures;
            let interval =
                |place: usize| intervals.map(|all| api::Interval { low: all[place][0], high: all[place][1] });
            Some(api::Measurement {
                equal_error_rate,
                impostors_accepted,
                genuine_accepted,
                equal_error_rate_interval: interval(0),
                impostors_accepted_interval: interval(1),
                genuine_accepted_interval: interval(2),
            })
        });
        let worse_because = comparison.worse_because().unwrap_or_default().into();
        Self {
            population: comparison.population,
            speakers: comparison.speakers as u32,
            active,
            candidate,
            worse_because,
        }
    }
}
