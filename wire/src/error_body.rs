//! Errors in each protocol's shape.

use crate::shared::frames::Frames;
use crate::shared::raw::{Raw, nonempty, object, or_null};
use crate::{ApiError, Protocol, responses};

impl Protocol {
    /// The JSON body that goes with `error.status`.
    pub fn encode_error(self, error: &ApiError) -> Vec<u8> {
        let tag = object! { "type": (self == Self::Anthropic).then_some("error") };
        tag.with("error", &self.error_member(error, None)).into_bytes()
    }

    /// Writes an error that comes after the response has begun.
    pub(crate) fn interrupt(self, error: &ApiError, frames: &mut Frames) {
        let nested = object! { "error": self.error_member(error, None) };
        match self {
            Self::Anthropic => frames.named("error", nested),
            // The reference gives the members flat, and the Python SDK raises only if they are nested.
            Self::OpenAiResponses => {
                let flat =
                    object! { "code": error.code, "message": error.message, "param": or_null(None::<&str>) };
                responses::reply::event(frames, "error", flat.and(nested));
            }
            _ => frames.event(&nested),
        }
    }

    fn error_member(self, error: &ApiError, param: Option<&str>) -> Raw {
        let ApiError { status, code, message } = error;
        let (openai_type, anthropic_type, google_status) = names(*status);
        match self {
            Self::OpenAiChat | Self::OpenAiResponses => object! {
                "message": message,
                "type": openai_type,
                "param": or_null(param),
                "code": or_null(nonempty(code).filter(|code| *code != openai_type)),
            },
            Self::Anthropic => {
                object! { "type": if code.ends_with("_error") { code } else { anthropic_type }, "message": message }
            }
            Self::Gemini => {
                let is_googles = code.starts_with(|first: char| first.is_ascii_uppercase());
                let name = if is_googles { code } else { google_status };
                object! { "code": if *status < 400 { 500 } else { *status }, "message": message, "status": name }
            }
            Self::Ollama => Raw::of(nonempty(message).unwrap_or(anthropic_type)),
        }
    }
}

/// What OpenAI, Anthropic and Google call an error with this status.
pub(crate) fn names(status: u16) -> (&'static str, &'static str, &'static str) {
    const INVALID: &str = "invalid_request_error";
    match status {
        401 => (INVALID, "authentication_error", "UNAUTHENTICATED"),
        402 => ("insufficient_quota", "billing_error", "FAILED_PRECONDITION"),
        403 => (INVALID, "permission_error", "PERMISSION_DENIED"),
        404 => (INVALID, "not_found_error", "NOT_FOUND"),
        413 => (INVALID, "request_too_large", "INVALID_ARGUMENT"),
        429 => ("rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"),
        400..500 => (INVALID, INVALID, "INVALID_ARGUMENT"),
        503 | 529 => ("service_unavailable_error", "overloaded_error", "UNAVAILABLE"),
        504 => ("server_error", "timeout_error", "DEADLINE_EXCEEDED"),
        _ => ("server_error", "api_error", "INTERNAL"),
    }
}
