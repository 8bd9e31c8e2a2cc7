//! TLS on the connections that this server opens to others.

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use slotwise_config::Config;

use super::{Loaded, authorities, blame, certificates, private_key, protocols, required};

/// Its clones all follow [`replace`](Outgoing::replace).
#[derive(Clone, Default)]
pub struct Outgoing(Arc<Mutex<Option<Arc<ClientConfig>>>>);

impl Outgoing {
    pub fn replace(&self, config: Option<Arc<ClientConfig>>) {
        *self.lock() = config;
    }

    pub fn begin(&self, peer: IpAddr) -> io::Result<ClientConnection> {
        let config = self.lock().clone().ok_or_else(|| io::Error::other("TLS has been turned off"))?;
        ClientConnection::new(config, peer.into()).map_err(io::Error::other)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Arc<ClientConfig>>> {
        self.0.lock().expect("a panic ends the process")
    }
}

pub(super) fn load(config: &Config) -> Loaded<Option<Arc<ClientConfig>>> {
    if !(config.tls_replication || config.tls_cluster) {
        return Ok(None);
    }
    let (provider, versions) = protocols(config)?;
    let [(chain_setting, chain), (key_setting, key)] =
        if config.tls_client_cert_file.is_some() || config.tls_client_key_file.is_some() {
            [
                ("tls-client-cert-file", &config.tls_client_cert_file),
                ("tls-client-key-file", &config.tls_client_key_file),
            ]
        } else {
            [("tls-cert-file", &config.tls_cert_file), ("tls-key-file", &config.tls_key_file)]
        };
    let chain = required(config, chain, certificates).map_err(blame(chain_setting))?;
    let key = required(config, key, private_key).map_err(blame(key_setting))?;
    let roots = authorities(config)?;
    if roots.is_empty() {
        let advice = "it needs a certificate to trust, from tls-ca-cert-file or tls-ca-cert-dir";
        return Err(blame(if config.tls_cluster { "tls-cluster" } else { "tls-replication" })(advice.into()));
    }
    let verifier = AnyName { roots, algorithms: provider.signature_verification_algorithms };
    let mut client = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions)
        .expect("each version has a cipher suite")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_client_auth_cert(chain, key)
        .map_err(|error| format!("it and {key_setting} are not a usable certificate and its key ({error})"))
        .map_err(blame(chain_setting))?;
    // Sessions are filed by IP address, which several servers may share.
    client.resumption = Resumption::disabled();
    Ok(Some(Arc::new(client)))
}

/// Checks the chain and not the name, as Redis does: servers learn of each other by addresses that no certificate has.
#[derive(Debug)]
struct AnyName {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
