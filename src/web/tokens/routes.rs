//! `/api/tokens`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::NoContent;
use axum::{Extension, Json};
use qrcode::QrCode;
use qrcode::render::svg;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Listed};
use crate::config::Name;
use crate::links;
use crate::web::access::{Role, User};
use crate::web::{App, Body, Query, Refusal, in_background};

/// With a token after it, this fits a QR code that a phone still reads.
const MAX_PAGE_BYTES: usize = 500;

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Taken(_) => Self::new(StatusCode::CONFLICT, error),
            Error::TooMany => Self::invalid(error),
            Error::Unknown(_) => Self::new(StatusCode::NOT_FOUND, error),
            Error::Storage(_) => Self::fault(error),
        }
    }
}

pub(in crate::web) async fn list(
    State(app): State<Arc<App>>,
) -> Result<Json<Vec<Listed>>, Refusal> {
    in_background(move || Ok(Json(app.tokens.list()?))).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TokenRequest")]
pub(in crate::web) struct Wanted {
    name: Name,
    role: Role,
    /// The page's address, which behind a proxy only the browser knows.
    page: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "NewToken")]
pub(in crate::web) struct Added {
    token: String,
    link: String,
    /// The link as an SVG picture.
    qr_code: String,
}

pub(in crate::web) async fn add(
    State(app): State<Arc<App>>,
    Extension(user): Extension<User>,
    Body(Wanted { name, role, page }): Body<Wanted>,
) -> Result<Json<Added>, Refusal> {
    if page
        .as_ref()
        .is_some_and(|page| page.len() > MAX_PAGE_BYTES)
    {
        return Err(Refusal::invalid(format!(
            "page: it is over the limit of {MAX_PAGE_BYTES} bytes"
        )));
    }
    in_background(move || {
        let token = app.tokens.add(name.clone(), role)?;
        log::info!("{} added the token {name} with the role {role}", user.name);
        let own = || {
            links::pages(app.live.config().web.as_ref()?, app.port)
                .into_iter()
                .next()
        };
        let link = links::with_token(&page.or_else(own).unwrap_or_default(), &token);
        let code = QrCode::new(&link).map_err(Refusal::fault)?;
        Ok(Json(Added {
            token: token.expose().to_owned(),
            qr_code: code.render::<svg::Color>().build(),
            link,
        }))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::web) struct Named {
    name: String,
}

pub(in crate::web) async fn revoke(
    State(app): State<Arc<App>>,
    Extension(user): Extension<User>,
    Query(Named { name }): Query<Named>,
) -> Result<NoContent, Refusal> {
    in_background(move || {
        app.tokens.revoke(&name)?;
        log::info!("{} revoked the token {name}", user.name);
        Ok(NoContent)
    })
    .await
}
