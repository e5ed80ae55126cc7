//! The plugins whose data masthand reads, and where each keeps it.

#[derive(Debug, Clone, Copy)]
pub enum Plugin {
    Alerting,
    AnomalyDetection,
}

impl Plugin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Alerting => "Alerting",
            Self::AnomalyDetection => "Anomaly Detection",
        }
    }

    /// Returns the indexes of what the plugin finds. A pattern names them, so a search succeeds even if there are none.
    pub(super) fn results(self) -> &'static PluginIndexes {
        match self {
            Self::Alerting => &ALERTS,
            Self::AnomalyDetection => &ANOMALY_RESULTS,
        }
    }

    /// Returns the setting that makes the plugin show each caller only their own team's data.
    pub fn filter_setting(self) -> &'static str {
        match self {
            Self::Alerting => "plugins.alerting.filter_by_backend_roles",
            Self::AnomalyDetection => "plugins.anomaly_detection.filter_by_backend_roles",
        }
    }
}

/// Indexes that a plugin keeps, and its route for searching them.
pub struct PluginIndexes {
    pub plugin: Plugin,
    pub route: &'static str,
    pub pattern: &'static str,
}

pub const ALERTS: PluginIndexes = PluginIndexes {
    plugin: Plugin::Alerting,
    route: "_plugins/_alerting/monitors/_search?index=.opendistro-alerting-alert*",
    pattern: ".opendistro-alerting-alert*",
};

pub const MONITORS: PluginIndexes = PluginIndexes {
    plugin: Plugin::Alerting,
    route: "_plugins/_alerting/monitors/_search",
    pattern: ".opendistro-alerting-config",
};

pub const ANOMALY_RESULTS: PluginIndexes = PluginIndexes {
    plugin: Plugin::AnomalyDetection,
    route: "_plugins/_anomaly_detection/detectors/results/_search",
    pattern: ".opendistro-anomaly-results*",
};

pub const DETECTORS: PluginIndexes = PluginIndexes {
    plugin: Plugin::AnomalyDetection,
    route: "_plugins/_anomaly_detection/detectors/_search",
    pattern: ".opendistro-anomaly-detectors",
};

pub const DETECTOR_TASKS: PluginIndexes = PluginIndexes {
    plugin: Plugin::AnomalyDetection,
    route: "_plugins/_anomaly_detection/detectors/tasks/_search",
    pattern: ".opendistro-anomaly-detection-state",
};
