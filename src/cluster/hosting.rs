//! Who runs a cluster, as far as its address and its replies' headers say.

use http::HeaderMap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hosting {
    #[default]
    SelfManaged,
    AmazonDomain,
    AmazonServerless,
}

impl Hosting {
    pub(super) fn of(response: &reqwest::Response) -> Self {
        Self::from_signs(response.url().host_str().unwrap_or_default(), response.headers())
    }

    fn from_signs(host: &str, headers: &HeaderMap) -> Self {
        let host = host.trim_end_matches(".cn");
        let is_amazons = host.ends_with(".amazonaws.com") || host.ends_with(".on.aws");
        let server = headers.get("server").map_or(&[][..], |server| server.as_bytes());
        if (is_amazons && host.contains(".aoss.")) || server.starts_with(b"aoss-amazon") {
            Self::AmazonServerless
        } else if (is_amazons && (host.contains(".es.") || host.contains(".aos.")))
            || headers.contains_key("x-amzn-requestid")
        {
            Self::AmazonDomain
        } else {
            Self::SelfManaged
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazons_services_are_told_by_their_host_names() {
        for (host, hosting) in [
            ("search-logs-abc.eu-west-1.es.amazonaws.com", Hosting::AmazonDomain),
            ("search-logs-abc.aos.eu-west-1.on.aws", Hosting::AmazonDomain),
            ("vpc-logs-abc.cn-north-1.es.amazonaws.com.cn", Hosting::AmazonDomain),
            ("abc.us-east-2.aoss.amazonaws.com", Hosting::AmazonServerless),
            ("ec2-1-2-3-4.compute-1.amazonaws.com", Hosting::SelfManaged),
            ("logs.es.example.com", Hosting::SelfManaged),
        ] {
            assert_eq!(Hosting::from_signs(host, &HeaderMap::new()), hosting, "{host}");
        }
    }
}
