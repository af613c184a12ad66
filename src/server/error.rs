//! How a request fails.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::agent::LoadError;

/// The body of every failure.
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct ApiError {
    /// The cause, for people.
    error: String,
    /// The kind, for programs.
    code: Code,
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    BadRequest,
    InvalidConfig,
    NoUsableEvents,
    Unauthorized,
    ForeignHost,
    ForeignOrigin,
    NotFound,
    UnknownAgent,
    MethodNotAllowed,
    RequestTimeout,
    Conflict,
    BodyTooLarge,
    StateFailure,
    TooManyConnections,
    Unloaded,
}

impl Code {
    pub fn because(self, error: impl Display) -> ApiError {
        ApiError { error: error.to_string(), code: self }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::BadRequest | Self::InvalidConfig | Self::NoUsableEvents => {
                StatusCode::BAD_REQUEST
            }
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::ForeignHost | Self::ForeignOrigin => StatusCode::FORBIDDEN,
            Self::NotFound | Self::UnknownAgent => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict => StatusCode::CONFLICT,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::StateFailure => StatusCode::INTERNAL_SERVER_ERROR,
            Self::TooManyConnections | Self::Unloaded => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl ApiError {
    pub fn unknown_agent(id: &str) -> Self {
        Code::UnknownAgent.because(format!(
            "unknown agent {id:?}; GET /agents lists the loaded ones, and PUT /agents/:id loads one"
        ))
    }

    /// The response, with the members of `details` beside `error` and `code`.
    pub fn with(self, details: impl Serialize) -> Response {
        #[derive(Serialize)]
        struct Detailed<T> {
            #[serde(flatten)]
            error: ApiError,
            #[serde(flatten)]
            details: T,
        }
        let status = self.code.status();
        let mut response = (status, Json(Detailed { error: self, details })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        response
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.with(())
    }
}

impl From<LoadError> for ApiError {
    fn from(error: LoadError) -> Self {
        let code = match error {
            LoadError::AlreadyLoaded(_) => Code::Conflict,
            LoadError::Store(_) => Code::StateFailure,
            LoadError::Closed => Code::Unloaded,
            _ => Code::InvalidConfig,
        };
        code.because(error)
    }
}
