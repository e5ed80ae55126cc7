//! The indexes that the Security plugin keeps even an admin from changing.

use crate::expr::glob;

/// These are the indexes of Security's demo settings, and those that plugins register themselves.
/// Alerting's lock, findings and queries indexes are ordinary ones.
const SYSTEM_INDEXES: [&str; 21] = [
    ".opendistro_security",
    ".opendistro-alerting-config",
    ".opendistro-alerting-alert*",
    ".opendistro-anomaly-*",
    ".opendistro-asynchronous-search-response*",
    ".opendistro-ism-config",
    ".opendistro-job-scheduler-lock",
    ".opendistro-reports-*",
    ".opensearch-knn-models",
    ".opensearch-notebooks",
    ".opensearch-notifications-*",
    ".opensearch-observability",
    ".geospatial-ip2geo-data*",
    ".plugins-flow-framework-config",
    ".plugins-flow-framework-state",
    ".plugins-flow-framework-templates",
    ".plugins-ml-*",
    ".plugins-search-relevance-experiment",
    ".plugins-search-relevance-judgment-cache",
    ".ql-datasources",
    ".replication-metadata-store",
];

/// Security refuses a change to such an index, and to any list or pattern that includes one, unless
/// the caller has the admin certificate or `system:admin/system_index`.
pub fn is_system_index(name: &str) -> bool {
    name.starts_with('.') && SYSTEM_INDEXES.iter().any(|pattern| glob::matches(pattern, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_some_of_a_plugins_indexes_are_protected() {
        assert!(is_system_index(".opendistro-alerting-config"));
        assert!(is_system_index(".opendistro-alerting-alert-history-2026.01.01-1"));
        assert!(!is_system_index(".opensearch-alerting-config-lock"));
        assert!(!is_system_index(".opensearch-alerting-queries-000001"));
        assert!(!is_system_index("opensearch-ad-plugin-result-team"));
    }
}
