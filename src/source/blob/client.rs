//! The two requests that are ever made to Blob Storage, to list and to read, behind calls that block.
//!
//! The library's errors quote addresses, which can hold a signature, so none of their text is passed on.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use object_store::azure::{AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ClientOptions, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use crate::config::azure::{BlobLocation, Credential};
use crate::source::{Entry, Outage, Pulse, Stat};

static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub struct Client {
    pub location: BlobLocation,
    /// Made on first use and after each failure, so that a renewed secret is picked up.
    store: Mutex<Option<Arc<MicrosoftAzure>>>,
    meter: Arc<Meter>,
}

/// Sees each request, retries included.
#[derive(Debug)]
struct Meter {
    lists: AtomicU64,
    reads: AtomicU64,
    /// The status and Azure's code of the last answer that was no success; status 0 if none came.
    refusal: Mutex<(u16, String)>,
    pulse: Arc<Pulse>,
}

impl Client {
    pub fn new(location: BlobLocation, pulse: Arc<Pulse>) -> Self {
        let meter = Meter { lists: 0.into(), reads: 0.into(), refusal: Mutex::default(), pulse };
        Client { location, store: Mutex::default(), meter: Arc::new(meter) }
    }

    pub fn requests(&self) -> Vec<(&'static str, u64)> {
        vec![("list", self.meter.lists.load(Relaxed)), ("read", self.meter.reads.load(Relaxed))]
    }

    /// One page of the blobs under a folder, and the token of the next.
    pub fn list(&self, folder: &str, page_token: Option<String>) -> io::Result<(Vec<Entry>, Option<String>)> {
        let (store, root) = (self.store()?, &self.location.prefix);
        let prefix = Some(format!("{root}{folder}")).filter(|prefix| !prefix.is_empty());
        let options = PaginatedListOptions { page_token, ..Default::default() };
        let page = self.wait(store.list_paginated(prefix.as_deref(), options))?;
        let entries = page.result.objects.into_iter().filter_map(|blob| {
            let stat = Stat { size: blob.size, modified: blob.last_modified.timestamp_nanos_opt().unwrap_or(0) };
            Some(Entry { path: blob.location.as_ref().strip_prefix(root)?.to_owned(), stat })
        });
        Ok((entries.collect(), page.page_token.filter(|token| !token.is_empty())))
    }

    pub fn read(&self, path: &str, range: Range<u64>) -> io::Result<Bytes> {
        let path =
            object_store::path::Path::parse(format!("{}{path}", self.location.prefix)).map_err(io::Error::other)?;
        self.wait(self.store()?.get_range(&path, range)).inspect(|bytes| self.meter.pulse.read(bytes.len()))
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        let runtime = RUNTIME.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        runtime.block_on(request).map_err(|_| {
            *self.store.lock().unwrap_or_else(PoisonError::into_inner) = None;
            let (status, code) =
                std::mem::take(&mut *self.meter.refusal.lock().unwrap_or_else(PoisonError::into_inner));
            let (outage, meaning) = match status {
                0 => return Outage::Other.because("Blob Storage does not answer, or its answer makes no sense".into()),
                403 if code.starts_with("AuthorizationPermission") => {
                    (Outage::Denied, "give it the right to list and read")
                }
                400 | 401 | 403 if status != 400 || code.is_empty() || code.starts_with("Auth") => {
                    (Outage::Credential, "the credential is wrong or has expired")
                }
                404 => (Outage::Missing, "there is no such container or blob"),
                429 | 503 => (Outage::Throttled, "the account is too busy"),
                _ => (Outage::Other, "it has refused"),
            };
            outage.because(format!("Blob Storage answers {}: {meaning}", format!("{status} {code}").trim_end()))
        })
    }

    fn store(&self) -> io::Result<Arc<MicrosoftAzure>> {
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = &*store {
            return Ok(store.clone());
        }
        let location = &self.location;
        // One attempt is shorter than the time after which a source counts as hung.
        let options = ClientOptions::new()
            .with_timeout(Duration::from_secs(25))
            .with_allow_http(location.endpoint.starts_with("http:"));
        let builder = MicrosoftAzureBuilder::new()
            .with_account(&location.account)
            .with_endpoint(location.endpoint.clone())
            .with_container_name(&location.container)
            .with_client_options(options)
            .with_retry(RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(20), ..Default::default() })
            .with_http_connector(Metered { meter: self.meter.clone(), inner: () });
        let built = sign_in(builder, location)?.build();
        let built = built.map_err(|_| {
            Outage::Credential.because("the key or signature is not in the form that Azure gives".into())
        })?;
        Ok(store.insert(Arc::new(built)).clone())
    }
}

/// Always names the kind of credential: left to itself, the library would fall back on the host's managed identity.
fn sign_in(builder: MicrosoftAzureBuilder, location: &BlobLocation) -> io::Result<MicrosoftAzureBuilder> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let from_file = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned()),
        Err(error) => Err(Outage::Credential.because(format!("cannot read {}: {error}", path.display()))),
    };
    let missing = || {
        let (account, variables) =
            (&location.account, "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_CLIENT_SECRET");
        Outage::Credential
            .because(format!("there is no credential: give one under [azure.{account}], or set {variables}"))
    };
    let key = |builder: MicrosoftAzureBuilder, key| builder.with_credential_type("access_key").with_access_key(key);
    let sas = |builder: MicrosoftAzureBuilder, sas: String| {
        let query = sas.split_once('?').map_or(&sas[..], |(_, query)| query);
        builder.with_credential_type("sas_token").with_config(AzureConfigKey::SasKey, query)
    };
    let principal =
        |builder: MicrosoftAzureBuilder, tenant: &str, client: &str, secret: String, authority: Option<String>| {
            let builder =
                builder.with_credential_type("client_secret").with_client_secret_authorization(client, secret, tenant);
            authority.into_iter().fold(builder, MicrosoftAzureBuilder::with_authority_host)
        };
    Ok(match &location.credential {
        Credential::Key(file) => key(builder, from_file(file)?),
        Credential::Sas(file) => sas(builder, from_file(file)?),
        Credential::Principal { tenant, client, secret, authority } => {
            let secret =
                secret.as_deref().map_or_else(|| variable("AZURE_CLIENT_SECRET").ok_or_else(missing), from_file)?;
            principal(builder, tenant, client, secret, authority.clone())
        }
        Credential::ManagedIdentity { client } => {
            client.iter().fold(builder.with_credential_type("managed_identity"), MicrosoftAzureBuilder::with_client_id)
        }
        Credential::Environment => {
            let ids =
                || variable("AZURE_TENANT_ID").zip(variable("AZURE_CLIENT_ID")).zip(variable("AZURE_CLIENT_SECRET"));
            let account_key = variable("AZURE_STORAGE_ACCOUNT_KEY").or_else(|| variable("AZURE_STORAGE_KEY"));
            match (account_key, variable("AZURE_STORAGE_SAS_TOKEN"), ids()) {
                (Some(value), ..) => key(builder, value),
                (_, Some(value), _) => sas(builder, value),
                (.., Some(((tenant, client), secret))) => {
                    principal(builder, &tenant, &client, secret, variable("AZURE_AUTHORITY_HOST"))
                }
                _ => return Err(missing()),
            }
        }
    })
}

/// As a connector, `inner` is nothing; as the service that it makes, the real client.
#[derive(Debug)]
struct Metered<T> {
    meter: Arc<Meter>,
    inner: T,
}

impl HttpConnector for Metered<()> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Metered { meter: self.meter.clone(), inner: ReqwestConnector::default().connect(options)? }))
    }
}

impl HttpService for Metered<HttpClient> {
    fn call<'a, 'b>(
        &'a self,
        request: HttpRequest,
    ) -> Pin<Box<dyn Future<Output = Result<HttpResponse, HttpError>> + Send + 'b>>
    where
        'a: 'b,
    {
        let meter = &self.meter;
        if request.uri().query().is_some_and(|query| query.contains("comp=list")) {
            meter.lists.fetch_add(1, Relaxed);
        } else if request.headers().contains_key("range") {
            meter.reads.fetch_add(1, Relaxed);
        }
        Box::pin(async move {
            let response = self.inner.execute(request).await;
            meter.pulse.beat();
            if !response.as_ref().is_ok_and(|response| response.status().is_success()) {
                let refusal = response.as_ref().map(|response| {
                    let code = response.headers().get("x-ms-error-code").and_then(|code| code.to_str().ok());
                    (response.status().as_u16(), code.unwrap_or_default().chars().take(64).collect())
                });
                *meter.refusal.lock().unwrap_or_else(PoisonError::into_inner) = refusal.unwrap_or_default();
            }
            response
        })
    }
}
