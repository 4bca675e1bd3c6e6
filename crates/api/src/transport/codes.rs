//! The codes by which clients know each kind of problem.

use http::StatusCode;

use crate::Problem;

impl Problem {
    pub(crate) fn codes(self) -> (u16, StatusCode) {
        match self {
            Self::Invalid => (3, StatusCode::BAD_REQUEST),
            Self::WrongContentType => (3, StatusCode::UNSUPPORTED_MEDIA_TYPE),
            Self::TimedOut => (4, StatusCode::GATEWAY_TIMEOUT),
            Self::NotFound => (5, StatusCode::NOT_FOUND),
            Self::AlreadyExists => (6, StatusCode::CONFLICT),
            Self::Denied => (7, StatusCode::FORBIDDEN),
            Self::TooLarge => (8, StatusCode::PAYLOAD_TOO_LARGE),
            Self::Throttled => (8, StatusCode::TOO_MANY_REQUESTS),
            Self::Precondition => (9, StatusCode::BAD_REQUEST),
            Self::Conflict => (10, StatusCode::CONFLICT),
            Self::Unimplemented => (12, StatusCode::NOT_IMPLEMENTED),
            Self::WrongVerb => (12, StatusCode::METHOD_NOT_ALLOWED),
            Self::Internal => (13, StatusCode::INTERNAL_SERVER_ERROR),
            Self::Unavailable => (14, StatusCode::SERVICE_UNAVAILABLE),
            Self::Unauthenticated => (16, StatusCode::UNAUTHORIZED),
        }
    }
}
