//! What happens around the router: before a route is chosen, and after `Allow` is added. It is one
//! function, because each layer of middleware costs every request several allocations.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::response::{IntoResponse, Response};
use http::{Request, Uri};
use hyper::body::Incoming;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;

use super::auth::origin;
use super::ml_commons::envelope;
use super::{ML, Shared, router};

pub struct Service {
    app: Shared,
    routes: TowerToHyperService<Router>,
}

impl Service {
    pub fn new(app: Shared) -> Arc<Self> {
        Arc::new(Self { routes: TowerToHyperService::new(router(app.clone())), app })
    }

    pub async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> Result<Response, Infallible> {
        if let Err(refusal) = origin::guard(&request, &self.app.hosts) {
            return Ok(refusal.into_response());
        }
        let (method, uri) = (request.method().clone(), request.uri().clone());
        if let Some(trimmed) = without_trailing_slash(&uri) {
            *request.uri_mut() = trimmed;
        }
        Ok(envelope::explain_wrong_method(&method, &uri, self.routes.call(request).await?))
    }
}

/// OpenSearch ignores one, and with it a request for an agent would go to the cluster.
fn without_trailing_slash(uri: &Uri) -> Option<Uri> {
    let path = uri.path().strip_suffix('/').filter(|path| path.starts_with(ML))?;
    uri.query().map_or(path.to_owned(), |query| format!("{path}?{query}")).parse().ok()
}
