//! A stored anomaly result, and the anomaly that it describes.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use serde_with::{As, DefaultOnNull};

use crate::cluster::detectors::Detector;
use crate::cluster::stored::text;
use crate::time::Time;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StoredResult {
    #[serde(deserialize_with = "text")]
    detector_id: String,
    task_id: Option<String>,
    anomaly_grade: Option<Number>,
    confidence: Option<Number>,
    data_start_time: Option<Time>,
    data_end_time: Option<Time>,
    approx_anomaly_start_time: Option<Time>,
    #[serde(with = "As::<DefaultOnNull>")]
    entity: Vec<Attribute>,
    #[serde(with = "As::<DefaultOnNull>")]
    feature_data: Vec<Datum>,
    #[serde(with = "As::<DefaultOnNull>")]
    past_values: Vec<Datum>,
    #[serde(with = "As::<DefaultOnNull>")]
    expected_values: Vec<Expectation>,
    #[serde(with = "As::<DefaultOnNull>")]
    relevant_attribution: Vec<Datum>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attribute {
    name: String,
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Datum {
    feature_id: String,
    feature_name: Option<String>,
    /// This is not always a number, because Java writes `"NaN"`.
    data: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Expectation {
    likelihood: f64,
    value_list: Vec<Datum>,
}

#[derive(Debug, Serialize)]
pub struct Anomaly {
    pub id: String,
    pub detector_id: String,
    /// This is `None` once the detector is deleted.
    pub detector_name: Option<String>,
    pub grade: Option<Number>,
    pub confidence: Option<Number>,
    pub data_start_time: Option<Time>,
    pub data_end_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approx_anomaly_start_time: Option<Time>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub entity: IndexMap<String, Value>,
    pub features: Vec<FeatureReading>,
    /// The historical analysis that found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct FeatureReading {
    pub name: String,
    /// The value that was anomalous.
    pub actual: Value,
    pub expected: Option<Value>,
    /// The value in this result's own interval, when the anomaly was noticed late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<Value>,
    /// This feature's share of the blame, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contribution: Option<Value>,
}

impl StoredResult {
    pub fn detector_id(&self) -> &str {
        &self.detector_id
    }

    pub fn into_anomaly(self, id: String, detector: Option<&Detector>) -> Anomaly {
        let features = self.feature_data.iter().map(|datum| self.reading(datum, detector)).collect();
        Anomaly {
            id,
            detector_id: self.detector_id,
            detector_name: detector.map(|detector| detector.name.clone()),
            grade: self.anomaly_grade,
            confidence: self.confidence,
            data_start_time: self.data_start_time,
            data_end_time: self.data_end_time,
            approx_anomaly_start_time: self.approx_anomaly_start_time,
            entity: self.entity.into_iter().map(|attribute| (attribute.name, attribute.value)).collect(),
            features,
            task_id: self.task_id,
        }
    }

    fn reading(&self, datum: &Datum, detector: Option<&Detector>) -> FeatureReading {
        let id = &datum.feature_id;
        let within = |data: &[Datum]| {
            data.iter().find(|other| other.feature_id == *id).map(|other| other.data.clone())
        };
        let likeliest = self.expected_values.iter().max_by(|a, b| a.likelihood.total_cmp(&b.likelihood));
        let configured = detector.and_then(|detector| {
            detector.feature_attributes.iter().find(|feature| feature.feature_id == *id)
        });
        // When an anomaly is noticed late, the expected value belongs to the earlier point.
        let past = within(&self.past_values);
        FeatureReading {
            name: datum
                .feature_name
                .as_ref()
                .or(configured.map(|feature| &feature.feature_name))
                .unwrap_or(id)
                .clone(),
            latest: past.is_some().then(|| datum.data.clone()),
            actual: past.unwrap_or_else(|| datum.data.clone()),
            expected: likeliest.and_then(|expectation| within(&expectation.value_list)),
            contribution: within(&self.relevant_attribution),
        }
    }
}
