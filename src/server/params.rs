//! What a request's path and query say, with failures in the API's own form.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::str::FromStr;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use super::error::{ApiError, Code};

/// The query string.
pub(super) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query = Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|error| Code::BadRequest.because(error.body_text()))
    }
}

/// The `:id` of a route. It is taken by name, as a host may mount us below parameters of its own.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct AgentPath {
    /// In routes that only read, also a handle or name that only one agent has.
    pub agent_id: String,
}

impl<S: Send + Sync> FromRequestParts<S> for AgentPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|path| path.0).map_err(|error| Code::BadRequest.because(error.body_text()))
    }
}

/// An optional integer. Empty is absent, and what is out of range becomes the nearest in range.
#[derive(Clone, Copy, Default)]
pub(super) struct Integer(pub Option<u64>);

impl FromStr for Integer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = match text.trim().parse::<i64>() {
            _ if text.trim().is_empty() => return Ok(Self(None)),
            Ok(number) => number,
            Err(error) if *error.kind() == PosOverflow => i64::MAX,
            Err(error) if *error.kind() == NegOverflow => 0,
            Err(_) => return Err(format!("{text:?} is not an integer")),
        };
        Ok(Self(Some(number.try_into().unwrap_or(0))))
    }
}

impl Integer {
    pub fn count_or(self, default: usize) -> usize {
        self.0.map_or(default, |count| count.try_into().unwrap_or(usize::MAX))
    }
}

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}
