//! What the API's description needs besides the handlers' annotations, which also make the router.

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder, Server};
use utoipa::{OpenApi as _, ToSchema};

use super::error::ApiError;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(ApiError)))]
struct Base;

pub(super) fn describe(routes: OpenApi, mount: Option<&str>) -> OpenApi {
    let mut api = Base::openapi().merge_from(routes);
    api.info.contact = None;
    api.servers = mount.map(|mount| vec![Server::new(mount)]);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    api.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);

    // The checks in front of the handlers can fail any route.
    let body = Content::new(Some(Ref::from_schema_name(ApiError::name())));
    let failure = ResponseBuilder::new().description("A failure").content("application/json", body);
    let failure = failure.build();
    for path in api.paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.put, &mut path.post, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
            operation.tags = None;
        }
    }
    api
}
