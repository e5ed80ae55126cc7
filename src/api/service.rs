//! Puts the routes together, with what happens before a route is chosen and after it has answered.
//! Those steps are one function, because each layer of middleware costs every request several allocations.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use http::{Request, Uri};
use hyper::body::Incoming;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;

use super::auth::origin;
use super::ml_commons::{self, envelope};
use super::reply_body::ReplyBody;
use super::request::Sender;
use super::{Shared, ag_ui, console, mcp, mutes, operations, proxy};
use crate::core::error::Result;
use crate::core::memory;

pub struct Service {
    app: Shared,
    routes: TowerToHyperService<Router>,
    memory: Arc<memory::Budget>,
}

impl Service {
    pub fn new(app: Shared) -> Arc<Self> {
        let memory = memory::Budget::new(app.engine.limits.memory);
        Arc::new(Self { routes: TowerToHyperService::new(router(app.clone())), memory, app })
    }

    pub fn client_timeout(&self) -> Duration {
        self.app.engine.limits.client_time
    }

    pub async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<ReplyBody>, Infallible> {
        let account = self.memory.open_account();
        let response = account.clone().scope(self.route(request)).await?;
        Ok(response.map(|body| ReplyBody::new(body, account)))
    }

    async fn route(&self, mut request: Request<Incoming>) -> Result<Response, Infallible> {
        if let Err(refusal) = origin::guard(&request, &self.app.hosts, console::is_page) {
            return Ok(refusal.into_response());
        }
        let method = request.method().clone();
        let uri = request.uri().clone();
        if let Some(trimmed) = without_trailing_slash(&uri) {
            *request.uri_mut() = trimmed;
        }
        Ok(envelope::explain_wrong_method(&method, &uri, self.routes.call(request).await?))
    }
}

fn router(app: Shared) -> Router {
    let own = mcp::http::routes()
        .merge(mutes::routes())
        .route(ag_ui::PATH, post(ag_ui::ready_agent))
        .route("/_masthand/health", get(operations::health))
        .route("/_masthand/ready", get(operations::ready))
        .route("/_masthand/metrics", get(operations::metrics));
    ml_commons::routes(&app)
        .merge(ml_commons::with_conventions(own))
        .merge(console::routes())
        .fallback(pass_through)
        .layer(middleware::from_fn_with_state(app.clone(), operations::observe))
        .with_state(app)
}

/// Every route that masthand does not serve goes to the cluster.
async fn pass_through(
    State(app): State<Shared>,
    Sender(session): Sender,
    request: axum::extract::Request,
) -> Result<Response> {
    if request.uri().path().starts_with("/_masthand/") {
        return Ok(envelope::no_handler(&request));
    }
    let session = app.admission.for_pass_through(session).await?;
    let outcome = if ml_commons::settings::may_hold_any(&request) {
        Box::pin(ml_commons::settings::put(&app, &session, request)).await
    } else {
        proxy::forward(&app, &session, request).await
    };
    outcome.map_err(|error| session.permit.discourage_retry(error))
}

/// OpenSearch ignores a trailing slash, and with one a request for an agent would go to the cluster.
fn without_trailing_slash(uri: &Uri) -> Option<Uri> {
    let path = uri.path().strip_suffix('/').filter(|path| path.starts_with(ml_commons::PREFIX))?;
    uri.query().map_or(path.to_owned(), |query| format!("{path}?{query}")).parse().ok()
}
