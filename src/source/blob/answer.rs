//! What an answer from Blob Storage, or from the service that gives its tokens, means. Pure.

use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::source::Outage;

/// Who was asked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Party {
    /// Blob Storage, with a key or a signature: what these may do is the same for every blob.
    #[default]
    Storage,
    /// Blob Storage, with a token: in a Data Lake account, each blob's own access list may apply.
    StorageByToken,
    TokenService,
}

/// The last answer to a request that has failed.
#[derive(Debug, Default)]
pub struct Answer {
    pub party: Party,
    /// `None` if no answer came.
    pub status: Option<u16>,
    /// Azure's code for the error, or why no answer came.
    pub code: String,
    pub retry_after: Duration,
}

impl Answer {
    pub fn is_past_the_end(&self) -> bool {
        self.party != Party::TokenService && self.status == Some(416)
    }

    /// The error of a read, if it says nothing of other blobs.
    pub fn fault_of_blob(&self) -> Option<io::Error> {
        let (kind, meaning) = match (self.status?, &self.code[..]) {
            _ if self.party == Party::TokenService => return None,
            (404, "BlobNotFound") => (ErrorKind::NotFound, "it has been deleted"),
            // Asking again would only cost money.
            (409, "BlobArchived") => (ErrorKind::InvalidData, "it is in the Archive tier, which cannot be read"),
            (403, "AuthorizationPermissionMismatch") if self.party == Party::StorageByToken => {
                (ErrorKind::PermissionDenied, "give it the right to read this blob")
            }
            (400, code) if code.starts_with("Auth") || code.contains("Authentication") => return None,
            (400 | 409 | 412, _) => (ErrorKind::Other, "it has refused"),
            (200..300, _) => (ErrorKind::Other, "the blob's bytes did not all come"),
            _ => return None,
        };
        Some(io::Error::new(kind, self.explain(meaning)))
    }

    pub fn outage(&self) -> (Outage, String) {
        let Some(status) = self.status else {
            return (Outage::Other, format!("{} does not answer: {}", self.party.name(), self.code));
        };
        let (outage, meaning) = match (status, &self.code[..]) {
            (200..300, _) => (Outage::Other, "its answer makes no sense"),
            (429 | 503, _) | (500, "OperationTimedOut") => (Outage::Throttled, "it is too busy"),
            (400..500, _) if self.party == Party::TokenService => {
                (Outage::Credential, "the identity is unknown, or its secret is wrong or has expired")
            }
            (403, "AuthorizationSourceIPMismatch") => (Outage::Denied, "the signature is for other addresses"),
            (403, code) if code.ends_with("Mismatch") || code == "InsufficientAccountPermissions" => {
                (Outage::Denied, "give it the right to list and read")
            }
            (403, "AuthorizationFailure") => (
                Outage::Credential,
                "the credential is wrong or has expired, or the account's firewall keeps this host out",
            ),
            (403, "KeyBasedAuthenticationNotPermitted") => {
                (Outage::Credential, "the account takes no keys, so use a service principal or managed identity")
            }
            (400, code) if !code.starts_with("Auth") && !code.contains("Authentication") => {
                (Outage::Other, "it has refused")
            }
            (400 | 401 | 403, _) => (Outage::Credential, "the credential is wrong or has expired"),
            (404, _) => (Outage::Missing, "there is no such container"),
            _ => (Outage::Other, "it has refused"),
        };
        (outage, self.explain(meaning))
    }

    fn explain(&self, meaning: &str) -> String {
        let said = format!("{} {}", self.status.unwrap_or_default(), self.code);
        format!("{} answers {}: {meaning}", self.party.name(), said.trim_end())
    }
}

impl Party {
    fn name(self) -> &'static str {
        if self == Party::TokenService { "the sign-in service" } else { "Blob Storage" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(party: Party, status: u16, code: &str) -> Answer {
        Answer { party, status: Some(status), code: code.into(), ..Answer::default() }
    }

    #[test]
    fn each_refusal_of_the_account_has_the_reason_that_leads_to_its_remedy() {
        for (party, status, code, outage) in [
            (Party::Storage, 403, "AuthenticationFailed", Outage::Credential),
            (Party::Storage, 400, "InvalidAuthenticationInfo", Outage::Credential),
            (Party::StorageByToken, 401, "InvalidAuthenticationInfo", Outage::Credential),
            (Party::Storage, 403, "AuthorizationPermissionMismatch", Outage::Denied),
            (Party::Storage, 403, "AuthorizationResourceTypeMismatch", Outage::Denied),
            (Party::Storage, 403, "AuthorizationSourceIPMismatch", Outage::Denied),
            (Party::Storage, 404, "ContainerNotFound", Outage::Missing),
            (Party::Storage, 500, "OperationTimedOut", Outage::Throttled),
            (Party::Storage, 500, "InternalError", Outage::Other),
            (Party::TokenService, 404, "", Outage::Credential),
            (Party::TokenService, 429, "", Outage::Throttled),
        ] {
            let answer = answer(party, status, code);
            assert_eq!((answer.outage().0, answer.fault_of_blob().is_none()), (outage, true), "{answer:?}");
        }
    }

    #[test]
    fn one_blob_that_cannot_be_read_is_no_outage() {
        let kind = |status, code| answer(Party::StorageByToken, status, code).fault_of_blob().unwrap().kind();
        assert_eq!(kind(404, "BlobNotFound"), ErrorKind::NotFound);
        assert_eq!(kind(403, "AuthorizationPermissionMismatch"), ErrorKind::PermissionDenied);
        assert_eq!(kind(409, "BlobUsesCustomerSpecifiedEncryption"), ErrorKind::Other);
    }
}
