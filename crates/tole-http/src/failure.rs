//! Transport failures as typed errors. A message names a host and port, never more of a URL.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy;
use rustls::CertificateError;
use tole_provider::{Delivery, FailureKind, ProviderError};

use crate::HttpOptionsError;

type AnyError = dyn Error + 'static;

pub(crate) fn of_settings(error: &HttpOptionsError) -> ProviderError {
    not_sent(FailureKind::Connection, error.to_string())
}

pub(crate) fn of_slow_connect(uri: &Uri, proxy: Option<&Uri>, timeout: Duration) -> ProviderError {
    let place = place(uri, proxy);
    let message = format!("connecting to {place} timed out after {timeout:?} (`connect_timeout`)");
    not_sent(FailureKind::Timeout, message)
}

pub(crate) fn of_connect(uri: &Uri, proxy: Option<&Uri>, error: &AnyError) -> ProviderError {
    let cure = match (find::<rustls::Error>(error), find::<io::Error>(error)) {
        (Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)), _) => {
            "; the certificate is not trusted: if a private CA issued it, add that CA with \
             `HttpOptions::ca_pem` or name its PEM file in SSL_CERT_FILE"
        }
        (Some(rustls::Error::InvalidMessage(_)), _) => {
            "; if the server speaks plain HTTP, begin its URL with http://"
        }
        (_, Some(error)) if error.kind() == io::ErrorKind::ConnectionRefused => {
            "; check that it is running and that the port is right"
        }
        _ => "",
    };
    let message = format!("cannot connect to {}: {}{cure}", place(uri, proxy), root(error));
    not_sent(FailureKind::Connection, message)
}

pub(crate) fn of_request(error: &legacy::Error, reused: bool) -> ProviderError {
    if let Some(error) = find::<ProviderError>(error) {
        return error.clone();
    }
    let cause = root(error);
    if find::<hyper::Error>(error).is_some_and(hyper::Error::is_parse) {
        let message = format!("the answer is not HTTP: {cause}; check the URL's scheme and port");
        return ProviderError::new(FailureKind::Malformed, message);
    }
    let unanswered_probe = find::<hyper::Error>(error).is_some_and(hyper::Error::is_timeout)
        || find::<io::Error>(error).is_some_and(|error| error.kind() == io::ErrorKind::TimedOut);
    let (what, delivery) = match error.connect_info() {
        None => ("the request could not be sent", Delivery::NotSent),
        Some(_) if unanswered_probe => ("the server stopped answering keep-alives", Delivery::Sent),
        Some(_) if reused => ("a reused connection closed unanswered", Delivery::StaleConnection),
        Some(_) => ("the connection closed before a response", Delivery::Sent),
    };
    ProviderError::new(FailureKind::Connection, format!("{what}: {cause}")).with_delivery(delivery)
}

pub(crate) fn of_body(error: &hyper::Error) -> ProviderError {
    let message = format!("the connection broke in the middle of the reply: {}", root(error));
    ProviderError::new(FailureKind::DroppedStream, message)
}

pub(crate) fn too_large(what: &str, limit: impl Display) -> ProviderError {
    ProviderError::new(FailureKind::Malformed, format!("{what} is over the limit of {limit} bytes"))
}

fn not_sent(kind: FailureKind, message: String) -> ProviderError {
    ProviderError::new(kind, message).with_delivery(Delivery::NotSent)
}

fn place(uri: &Uri, proxy: Option<&Uri>) -> String {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    let host = authority.rsplit('@').next().unwrap_or_default();
    match proxy {
        Some(proxy) => format!("{host} through the proxy {}", place(proxy, None)),
        None => host.to_owned(),
    }
}

fn causes(error: &AnyError) -> impl Iterator<Item = &AnyError> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // An `io::Error` leaves the error that it wraps out of its sources.
        Some(error) => error.get_ref().map(|inner| inner as &AnyError),
        None => error.source(),
    })
}

fn find<E: Error + 'static>(error: &AnyError) -> Option<&E> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn root(error: &AnyError) -> &AnyError {
    causes(error).last().unwrap_or(error)
}
