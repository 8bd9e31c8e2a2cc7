//! The client's TLS settings.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::options::Options;

pub struct Tls {
    config: Arc<ClientConfig>,
    name: Option<String>,
}

impl Tls {
    pub fn new(options: &Options, wanted: bool) -> Result<Option<Tls>, String> {
        if !wanted {
            // Whoever gives these expects encryption, and must not send a password without it.
            let implied = options.cacert.is_some() || options.cert.is_some() || options.sni.is_some();
            return if implied { Err("--cacert, --cert and --sni need --tls".into()) } else { Ok(None) };
        }
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is what the server is built with"
        )]
        let provider = ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("each version has a cipher suite");
        let builder = if options.insecure {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(match &options.cacert {
                Some(path) => certificates(path)?,
                None => rustls_native_certs::load_native_certs().certs,
            });
            builder.with_root_certificates(roots)
        };
        let config = match options.cert.as_ref().zip(options.key.as_ref()) {
            Some((chain, path)) => {
                let key = PrivateKeyDer::from_pem_file(path)
                    .map_err(|error| format!("Cannot read a key from {}: {error}", path.display()))?;
                builder
                    .with_client_auth_cert(certificates(chain)?, key)
                    .map_err(|error| format!("--cert and --key are not a certificate and its key: {error}"))?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Some(Tls { config: config.into(), name: options.sni.clone() }))
    }

    pub fn begin(&self, host: &str) -> io::Result<ClientConnection> {
        let name = ServerName::try_from(self.name.as_deref().unwrap_or(host)).map_err(io::Error::other)?;
        ClientConnection::new(self.config.clone(), name.to_owned()).map_err(io::Error::other)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{} holds no certificate", path.display())),
        found => found.map_err(|error| format!("Cannot read certificates from {}: {error}", path.display())),
    }
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
