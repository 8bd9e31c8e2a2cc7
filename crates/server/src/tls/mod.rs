//! Turns the `tls-*` settings, and the files that they name, into what rustls needs.

mod ciphers;
mod outgoing;
mod sessions;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, Connection, RootCertStore, ServerConfig, SupportedProtocolVersion};
use slotwise_config::{ApplyError, ClientCertificates, Config, os_cause};
use tracing::warn;

pub use self::outgoing::Outgoing;
use self::sessions::SessionCache;

const MAX_FILE_BYTES: u64 = 16 << 20;

type Loaded<T> = Result<T, ApplyError>;

pub struct Sides {
    /// None while there is no TLS port.
    pub incoming: Option<Arc<ServerConfig>>,
    /// None while `tls-replication` and `tls-cluster` are off.
    pub outgoing: Option<Arc<ClientConfig>>,
    /// None while `tls-cluster` is off.
    pub incoming_bus: Option<Arc<ServerConfig>>,
}

/// Errors never quote a file's contents, which may be a key.
pub fn load(config: &Config) -> Loaded<Sides> {
    // The bus has no passwords, so it asks for a certificate whatever clients are asked for.
    let bus = Config {
        tls_port: config.bus_port().filter(|_| config.tls_cluster && config.cluster_enabled).unwrap_or(0),
        tls_auth_clients: ClientCertificates::Required,
        ..config.clone()
    };
    Ok(Sides {
        incoming: load_incoming(config)?,
        outgoing: outgoing::load(config)?,
        incoming_bus: load_incoming(&bus)?,
    })
}

fn load_incoming(config: &Config) -> Loaded<Option<Arc<ServerConfig>>> {
    if config.tls_port == 0 {
        return Ok(None);
    }
    let (provider, versions) = protocols(config)?;
    let chain = required(config, &config.tls_cert_file, certificates).map_err(blame("tls-cert-file"))?;
    let key = required(config, &config.tls_key_file, private_key).map_err(blame("tls-key-file"))?;
    let mut server = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)
        .expect("each version has a cipher suite")
        .with_client_cert_verifier(client_verifier(config, provider)?)
        .with_single_cert(chain, key)
        .map_err(|error| format!("it and tls-key-file are not a usable certificate and its key ({error})"))
        .map_err(blame("tls-cert-file"))?;
    server.ignore_client_order = config.tls_prefer_server_ciphers;
    // A new cache each time, so that no client resumes on the strength of an authority that has been removed.
    server.session_storage = if config.tls_session_caching {
        let lifetime = Duration::from_secs(config.tls_session_cache_timeout.into());
        Arc::new(SessionCache::new(config.tls_session_cache_size, lifetime))
    } else {
        Arc::new(NoServerSessionStorage {})
    };
    Ok(Some(Arc::new(server)))
}

fn protocols(config: &Config) -> Loaded<(Arc<CryptoProvider>, Vec<&'static SupportedProtocolVersion>)> {
    let versions = versions(config).map_err(blame("tls-protocols"))?;
    let mut cipher_suites = Vec::new();
    if versions.contains(&&TLS13) {
        cipher_suites
            .extend(ciphers::for_tls13(&config.tls_ciphersuites).map_err(blame("tls-ciphersuites"))?);
    }
    if versions.contains(&&TLS12) {
        cipher_suites.extend(ciphers::for_tls12(&config.tls_ciphers).map_err(blame("tls-ciphers"))?);
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
    let provider = Arc::new(CryptoProvider { cipher_suites, ..ring::default_provider() });
    Ok((provider, versions))
}

/// The first in the subject of the client's certificate.
pub fn common_name(connection: &Connection) -> Option<String> {
    let (_, certificate) =
        x509_parser::parse_x509_certificate(connection.peer_certificates()?.first()?).ok()?;
    certificate.subject().iter_common_name().next()?.as_str().ok().map(String::from)
}

/// The line for the log.
pub fn describe(error: &ApplyError) -> String {
    format!("Failed to configure TLS: {}: {}", error.setting, error.cause)
}

fn blame(setting: &'static str) -> impl Fn(String) -> ApplyError {
    move |cause| ApplyError { setting, cause }
}

fn versions(config: &Config) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let text = String::from_utf8_lossy(&config.tls_protocols).to_ascii_lowercase();
    if text.is_empty() {
        return Ok(vec![&TLS13, &TLS12]);
    }
    let mut versions = Vec::new();
    for word in text.split_ascii_whitespace() {
        match word {
            "tlsv1.3" => versions.push(&TLS13),
            "tlsv1.2" => versions.push(&TLS12),
            "tlsv1" | "tlsv1.1" => warn!("tls-protocols: versions before TLSv1.2 are never offered"),
            _ => return Err(format!("'{word:.64}' is not a version; use TLSv1.2, TLSv1.3 or both")),
        }
    }
    if versions.is_empty() { Err("it must include TLSv1.2 or TLSv1.3".into()) } else { Ok(versions) }
}

fn client_verifier(config: &Config, provider: Arc<CryptoProvider>) -> Loaded<Arc<dyn ClientCertVerifier>> {
    if config.tls_auth_clients == ClientCertificates::Ignored {
        return Ok(WebPkiClientVerifier::no_client_auth());
    }
    let mut verifier = WebPkiClientVerifier::builder_with_provider(authorities(config)?.into(), provider);
    if config.tls_auth_clients == ClientCertificates::Optional {
        verifier = verifier.allow_unauthenticated();
    }
    let advice = "unless it is no, tls-ca-cert-file or tls-ca-cert-dir must give a certificate to trust";
    verifier.build().map_err(|_| blame("tls-auth-clients")(advice.into()))
}

fn authorities(config: &Config) -> Loaded<RootCertStore> {
    let mut roots = RootCertStore::empty();
    if let Some(file) = &config.tls_ca_cert_file {
        trust(&mut roots, &config.dir.join(file)).map_err(blame("tls-ca-cert-file"))?;
    }
    if let Some(folder) = &config.tls_ca_cert_dir {
        trust_folder(&mut roots, &config.dir.join(folder)).map_err(blame("tls-ca-cert-dir"))?;
    }
    Ok(roots)
}

fn trust(roots: &mut RootCertStore, path: &Path) -> Result<(), String> {
    let unusable = |error| format!("'{}' holds an unusable certificate ({error})", path.display());
    certificates(path)?.into_iter().try_for_each(|certificate| roots.add(certificate).map_err(unusable))
}

/// Only the names that `openssl rehash` makes count, so that no file is trusted that OpenSSL would pass over.
fn trust_folder(roots: &mut RootCertStore, folder: &Path) -> Result<(), String> {
    let is_hashed = |(hash, number): (&str, &str)| {
        hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) && number.parse::<u32>().is_ok()
    };
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        if entry.file_name().to_string_lossy().split_once('.').is_some_and(is_hashed) {
            trust(roots, &entry.path())?;
        }
    }
    Ok(())
}

fn required<T>(
    config: &Config,
    file: &Option<PathBuf>,
    parse: fn(&Path) -> Result<T, String>,
) -> Result<T, String> {
    parse(
        &config
            .dir
            .join(file.as_ref().ok_or("it must be set when tls-port, tls-replication or tls-cluster is")?),
    )
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("'{}' does not hold certificates in PEM form", path.display())),
    }
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(&read(path)?)
        .map_err(|_| format!("'{}' does not hold an unencrypted private key in PEM form", path.display()))
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    // A pipe or a device could keep the whole server waiting.
    let metadata = path.metadata().map_err(unreadable(path))?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!(
            "'{}' is not a plain file of at most {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        ));
    }
    fs::read(path).map_err(unreadable(path))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot read '{}': {}", path.display(), os_cause(&error))
}
