//! One model at one endpoint.

use std::fmt;
use std::sync::Arc;

use http::Uri;
use ring::digest::{SHA256, digest};
use tole_provider::{Origin, Provider, ProviderInfo, Request};

use super::Headers;
use super::endpoint::Endpoint;
use crate::driver::Driver;
use crate::encode::Encoder;
use crate::failure::Secrets;
use crate::{HttpClient, Quirks, Style, TargetError, Vendor, WireOptions};

/// One model at one endpoint, and how to speak to it.
///
/// ```
/// # #[cfg(feature = "openai")] {
/// use tole_vendors::{HttpClient, Target};
///
/// let target = Target {
///     base_url: "http://127.0.0.1:8080/v1".into(),
///     model: "smol".into(),
///     ..Default::default()
/// };
/// let provider = target.connect(&HttpClient::default())?;
/// assert_eq!(provider.info().label, "127.0.0.1:8080/smol");
/// # }
/// # Ok::<(), tole_vendors::TargetError>(())
/// ```
#[derive(Clone, Default)]
pub struct Target {
    /// The endpoint. It may have a trailing slash, a query, the style's full path, or no path, which
    /// means `/v1` (`/v1beta` for Gemini). A known vendor's host brings that vendor's quirks.
    pub base_url: String,
    /// The model to ask.
    pub model: String,
    /// The key, or nothing for a server that needs none. Whitespace around it is ignored.
    pub api_key: String,
    /// The API that the endpoint speaks.
    pub style: Style,
    /// Everything else.
    pub wire: WireOptions,
}

impl Target {
    /// A model of one of the [`VENDORS`](crate::VENDORS), written `VENDOR/MODEL`,
    /// `azure/RESOURCE/DEPLOYMENT` or `bedrock/REGION/MODEL`.
    ///
    /// # Errors
    /// The vendor is unknown, or `name` is not of that form.
    pub fn known(name: &str, api_key: impl Into<String>) -> Result<Self, TargetError> {
        let (vendor, mut model) = name.trim().split_once('/').unwrap_or((name, ""));
        let vendor = named(vendor)?;
        let mut base_url = vendor.base_url.to_owned();
        let mut form = format!("{}/MODEL", vendor.name);
        if let Some(placeholder) = vendor.placeholder() {
            let (label, rest) = model.split_once('/').unwrap_or_default();
            let is_label = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            model = if is_label && !label.is_empty() { rest } else { "" };
            base_url = base_url.replace(&format!("{{{placeholder}}}"), label);
            form = format!("{}/{placeholder}/MODEL", vendor.name);
        }
        if model.is_empty() {
            return Err(TargetError::ModelForm(form));
        }
        let wire = WireOptions { vendor: Some(vendor.name.to_owned()), ..WireOptions::default() };
        Ok(Self {
            base_url,
            model: model.into(),
            api_key: api_key.into(),
            style: vendor.style,
            wire,
        })
    }

    /// Checks the target and makes its provider. No connection is opened until the first call.
    ///
    /// # Errors
    /// The URL, model, key, a header or a setting cannot work, or the style's feature is off.
    pub fn connect(self, http: &HttpClient) -> Result<Arc<dyn Provider>, TargetError> {
        Ok(Arc::new(Driver::new(self, http)?))
    }

    /// The address that requests go to, with the query of `base_url` but not its credentials.
    ///
    /// # Errors
    /// Those of [`connect`](Self::connect).
    pub fn url(&self) -> Result<String, TargetError> {
        Ok(self.check()?.uri.to_string())
    }

    /// The JSON body that `request` would be sent as.
    ///
    /// # Errors
    /// Those of [`connect`](Self::connect).
    pub fn render(&self, request: Request<'_>) -> Result<String, TargetError> {
        let pieces = self.check()?.encoder.encode(request).pieces;
        Ok(String::from_utf8_lossy(&pieces.concat()).into_owned())
    }

    pub(crate) fn check(&self) -> Result<Checked, TargetError> {
        let Self { style, wire, .. } = self;
        let endpoint = Endpoint::parse(&self.base_url, *style)?;
        let (model, key) = (self.model.trim(), self.api_key.trim());
        if model.is_empty() {
            return Err(TargetError::EmptyModel);
        }
        wire.check()?;
        let has_key = !key.is_empty()
            || wire.key_fn.is_some()
            || !wire.headers.is_empty()
            || endpoint.has_key_parameter();
        if let Some(vendor) = endpoint.vendor.filter(|_| !has_key) {
            let variable = vendor.key_variable;
            return Err(TargetError::MissingKey { vendor: vendor.name, variable });
        }
        let vendor = wire.vendor.as_deref().map(named).transpose()?.or(endpoint.vendor);
        let quirks = wire.quirks.or(vendor.map(|vendor| vendor.quirks)).unwrap_or(Quirks::NONE);

        let mut secrets = Secrets::default();
        endpoint.add_secrets(&mut secrets);
        let credentials = endpoint.credentials.as_deref();
        let headers = Headers::new(self, quirks.key_header, credentials, &mut secrets)?;

        let account = format!("{}\n{model}\n{key}", endpoint.uri(model, false)?);
        let hash = digest(&SHA256, account.as_bytes());
        let hash: String = hash.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        let mut info = ProviderInfo::new(vendor.map_or(&*endpoint.authority, |v| v.name), model);
        info.origin = Origin::new(&format!("{style}/{}/{model}#{hash}", endpoint.authority));
        info.streams = wire.stream;
        info.price = wire.price;

        let encoder = Encoder::new(*style, &info, wire, quirks)?;
        Ok(Checked { uri: endpoint.uri(model, wire.stream)?, headers, secrets, encoder, info })
    }
}

fn named(vendor: &str) -> Result<&'static Vendor, TargetError> {
    Vendor::named(vendor).ok_or_else(|| TargetError::UnknownVendor(vendor.to_owned()))
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = Endpoint::parse(&self.base_url, self.style).map(|endpoint| endpoint.authority);
        f.debug_struct("Target")
            .field("host", &host.as_deref().unwrap_or("(invalid)"))
            .field("model", &self.model)
            .field("style", &self.style)
            .field("wire", &self.wire)
            .finish_non_exhaustive()
    }
}

/// What a valid target comes to.
pub(crate) struct Checked {
    pub(crate) uri: Uri,
    pub(crate) headers: Headers,
    pub(crate) secrets: Secrets,
    pub(crate) encoder: Encoder,
    pub(crate) info: ProviderInfo,
}
