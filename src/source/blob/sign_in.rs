//! Gives the library its credential. It is always told the kind, since left to itself it would fall back on the
//! host's managed identity.

use std::path::Path;

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder as Builder};

use crate::config::azure::{Authority, BlobLocation, Credential};

pub fn sign_in(builder: Builder, location: &BlobLocation) -> Result<Builder, String> {
    let missing = || {
        let variables = "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_CLIENT_SECRET";
        format!("there is no credential: give one under [azure.{}], or set {variables}", location.account)
    };
    match &location.credential {
        Credential::Key(file) => Ok(with_key(builder, from_file(file)?)),
        Credential::Sas(file) => Ok(with_signature(builder, &from_file(file)?)),
        Credential::Principal { tenant, client, secret, authority } => {
            let secret =
                secret.as_deref().map_or_else(|| variable("AZURE_CLIENT_SECRET").ok_or_else(missing), from_file)?;
            with_principal(builder.with_client_secret_authorization(client, secret, tenant), authority, location)
        }
        Credential::ManagedIdentity { client } => {
            // App Service and Container Apps have their own endpoint. Without one it is the virtual machine's.
            let endpoint = token_service(variable("IDENTITY_ENDPOINT"), "IDENTITY_ENDPOINT", location)?;
            let builder = client.iter().fold(builder.with_credential_type("managed_identity"), Builder::with_client_id);
            Ok(endpoint.into_iter().fold(builder, Builder::with_msi_endpoint))
        }
        Credential::Environment => {
            let ids =
                || variable("AZURE_TENANT_ID").zip(variable("AZURE_CLIENT_ID")).zip(variable("AZURE_CLIENT_SECRET"));
            let key = variable("AZURE_STORAGE_ACCOUNT_KEY").or_else(|| variable("AZURE_STORAGE_KEY"));
            match (key, variable("AZURE_STORAGE_SAS_TOKEN"), ids()) {
                (Some(key), ..) => Ok(with_key(builder, key)),
                (_, Some(signature), _) => Ok(with_signature(builder, &signature)),
                (.., Some(((tenant, client), secret))) => {
                    with_principal(builder.with_client_secret_authorization(client, secret, tenant), &None, location)
                }
                _ => Err(missing()),
            }
        }
    }
}

fn with_key(builder: Builder, key: String) -> Builder {
    builder.with_credential_type("access_key").with_access_key(key)
}

/// The portal gives a signature both bare and as a whole address.
fn with_signature(builder: Builder, signature: &str) -> Builder {
    let query = signature.split_once('?').map_or(signature, |(_, query)| query);
    builder.with_credential_type("sas_token").with_config(AzureConfigKey::SasKey, query)
}

fn with_principal(builder: Builder, authority: &Option<Authority>, location: &BlobLocation) -> Result<Builder, String> {
    let authority = authority.clone().map(Ok).or_else(|| variable("AZURE_AUTHORITY_HOST").map(|host| host.parse()));
    let authority = authority.transpose().map_err(|problem| format!("AZURE_AUTHORITY_HOST: {problem}"))?;
    let host = token_service(authority.map(|Authority(host)| host), "`authority_host`", location)?;
    Ok(host.into_iter().fold(builder.with_credential_type("client_secret"), Builder::with_authority_host))
}

/// Azure's own service is the default, but its tokens are never handed to an emulator in plain text.
fn token_service(named: Option<String>, setting: &str, location: &BlobLocation) -> Result<Option<String>, String> {
    if named.is_none() && location.endpoint.starts_with("http:") {
        return Err(format!("a token from Azure is not sent over plain http: use a key, or set {setting}"));
    }
    Ok(named)
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn from_file(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    match encoding_rs::UTF_8.decode(&bytes).0.trim() {
        "" => Err(format!("{} is empty: write the secret in it", path.display())),
        secret => Ok(secret.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_emulator_gets_tokens_only_from_a_service_that_is_named() {
        let at = |url| BlobLocation::parse(url, &Default::default(), Path::new("")).unwrap();
        let (emulator, azure) = (at("http://127.0.0.1:1/account/logs"), at("https://account.example.org/logs"));
        assert!(token_service(None, "it", &emulator).is_err());
        assert_eq!(token_service(Some("own".into()), "it", &emulator), Ok(Some("own".into())));
        assert_eq!(token_service(None, "it", &azure), Ok(None));
    }
}
