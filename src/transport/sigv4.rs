//! AWS Signature Version 4, for managed clusters and for Bedrock.

use std::time::SystemTime;

pub use aws_credential_types::Credentials as Keys;
use aws_sigv4::http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4;
use http::HeaderValue;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn sign(request: &mut reqwest::Request, keys: Keys, region: &str, service: &str) -> anyhow::Result<()> {
    // Signers disagree on a query unless it is already in its canonical spelling.
    let canonical = |(name, value): (std::borrow::Cow<str>, std::borrow::Cow<str>)| {
        format!("{}={}", utf8_percent_encode(&name, RESERVED), utf8_percent_encode(&value, RESERVED))
    };
    let query = request.url().query_pairs().map(canonical).collect::<Vec<_>>().join("&");
    request.url_mut().set_query(Some(query.as_str()).filter(|query| !query.is_empty()));

    let identity = keys.into();
    let mut settings = SigningSettings::default();
    // Serverless collections require the header.
    settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    let builder = v4::SigningParams::builder().identity(&identity).region(region).name(service);
    let parameters = builder.time(SystemTime::now()).settings(settings).build()?.into();
    let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
    let signable =
        SignableRequest::new(request.method().as_str(), request.url().as_str(), std::iter::empty(), body)?;
    let (instructions, _) = aws_sigv4::http_request::sign(signable, &parameters)?.into_parts();
    for header in instructions.into_parts().0 {
        let mut value = HeaderValue::from_str(header.value())?;
        value.set_sensitive(true);
        request.headers_mut().insert(header.name(), value);
    }
    Ok(())
}
