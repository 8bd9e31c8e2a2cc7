//! The TLS port, with certificates made for each test.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::version::{TLS12, TLS13};
use rustls::{
    CipherSuite, ClientConfig, ClientConnection, HandshakeKind, RootCertStore, StreamOwned,
    SupportedProtocolVersion,
};
use slotwise_testkit::{Client, Frame, Launch, PATIENCE, Server, show, wait_for};
use tempfile::TempDir;

use crate::slotwise;

const BOTH: &[&SupportedProtocolVersion] = &[&TLS13, &TLS12];

/// Its folder holds `ca.pem`, and a server's `cert.pem` and `key.pem`.
struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Authority {
    fn new(name: &str) -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Authority { issuer, folder: TempDir::new().unwrap() };
        let (certificate, key) = authority.issue();
        for (file, text) in [
            ("ca.pem", authority.issuer.pem()),
            ("cert.pem", certificate.pem()),
            ("key.pem", key.serialize_pem()),
        ] {
            fs::write(authority.path(file), text).unwrap();
        }
        authority
    }

    fn issue(&self) -> (rcgen::Certificate, KeyPair) {
        let (mut params, key) =
            (CertificateParams::new(["localhost".into()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, "ann");
        (params.signed_by(&key, &self.issuer).unwrap(), key)
    }

    fn path(&self, file: &str) -> String {
        self.folder.path().join(file).display().to_string()
    }

    fn launch(&self) -> Launch {
        slotwise()
            .set("shards", 2)
            .set("maxclients", 100)
            .set("tls-cert-file", self.path("cert.pem"))
            .set("tls-key-file", self.path("key.pem"))
            .set("tls-ca-cert-file", self.path("ca.pem"))
    }

    /// A client that trusts this authority, with a certificate from `voucher`.
    fn client(
        &self,
        voucher: Option<&Authority>,
        versions: &[&'static SupportedProtocolVersion],
    ) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        #[allow(deprecated, reason = "the server uses ring too")]
        let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_protocol_versions(versions).unwrap().with_root_certificates(roots);
        Arc::new(match voucher.map(Authority::issue) {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
                builder.with_client_auth_cert(vec![certificate.der().clone()], key).unwrap()
            }
            None => builder.with_no_client_auth(),
        })
    }

    fn member(&self) -> Arc<ClientConfig> {
        self.client(Some(self), BOTH)
    }
}

type Stream = StreamOwned<ClientConnection, TcpStream>;

struct Socket(Stream);

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.sock.as_fd()
    }
}

fn tls_port(server: &Server) -> u16 {
    server.port() + 20
}

fn start(launch: &Launch) -> Server {
    let server = launch.start();
    server.client().check(&format!("CONFIG SET tls-port {}", tls_port(&server)), "OK");
    server
}

fn on_each_driver(body: impl Fn(&Server, &Authority)) {
    let authority = Authority::new("ours");
    authority.launch().drivers().iter().for_each(|launch| body(&start(launch), &authority));
}

fn tcp(server: &Server) -> TcpStream {
    let socket =
        wait_for("the TLS port", || TcpStream::connect((Ipv4Addr::LOCALHOST, tls_port(server))).ok());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

fn stream(server: &Server, config: &Arc<ClientConfig>) -> Stream {
    StreamOwned::new(
        ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap(),
        tcp(server),
    )
}

fn connect(server: &Server, config: &Arc<ClientConfig>) -> Client {
    Client::over(Socket(stream(server, config))).unwrap()
}

/// Fails unless the server ends with a close_notify.
fn rest_of(stream: &mut Stream) -> io::Result<String> {
    io::read_to_string(stream)
}

/// The connection after a whole visit, if the server allows one.
fn visit(server: &Server, config: &Arc<ClientConfig>) -> Option<ClientConnection> {
    let mut stream = stream(server, config);
    stream.write_all(b"QUIT\r\n").ok()?;
    assert_eq!(rest_of(&mut stream).ok()?, "+OK\r\n");
    Some(stream.conn)
}

#[test]
fn large_values_and_long_pipelines_arrive_whole() {
    on_each_driver(|server, authority| {
        for version in BOTH {
            let mut client = connect(server, &authority.client(Some(authority), &[version]));
            let value: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
            client.call_args(&[&b"SET"[..], b"big", &value]);
            assert!(client.call("GET big") == Frame::Bulk(value));
            client.call("DEL n");
            let replies = client.pipeline(std::iter::repeat_n("INCR n", 20_000));
            assert!(replies.iter().map(show).eq((1..=20_000).map(|count| count.to_string())));
        }
    });
}

#[test]
fn a_client_that_does_not_read_costs_no_copy_of_its_replies() {
    on_each_driver(|server, authority| {
        let (mut plain, mut slow) = (server.client(), connect(server, &authority.member()));
        plain.call("SETRANGE big 3999999 x");
        let before: usize = plain.info("used_memory").parse().unwrap();
        slow.try_send(["GET big"; 10].into_iter().chain(["SET done 1"])).unwrap();
        wait_for("the pipeline to run", || (plain.integer("EXISTS done") == 1).then_some(()));
        assert!(plain.info("used_memory").parse::<usize>().unwrap() < before + 3_000_000);
        connect(server, &authority.member()).check("PING", "PONG");
        for reply in slow.read_many(10) {
            assert!(matches!(reply, Frame::Bulk(value) if value.len() == 4_000_000));
        }
        slow.try_send(["GET big"; 10]).unwrap();
        drop(slow);
        plain.await_info("connected_clients", "1");
    });
}

#[test]
fn requests_sent_with_the_handshake_or_before_close_notify_are_answered() {
    on_each_driver(|server, authority| {
        for with_handshake in [true, false] {
            let mut stream = stream(server, &authority.member());
            if !with_handshake {
                stream.write_all(b"PING\r\n").unwrap();
                stream.read_exact(&mut [0; 7]).unwrap();
            }
            stream.conn.writer().write_all(b"ECHO a\r\n").unwrap();
            stream.flush().unwrap();
            stream.conn.send_close_notify();
            assert_eq!(rest_of(&mut stream).unwrap(), "$1\r\na\r\n");
        }
    });
}

#[test]
fn bytes_that_are_not_tls_end_only_that_connection() {
    on_each_driver(|server, authority| {
        let mut plain = tcp(server);
        plain.write_all(b"SET k v\r\n").unwrap();
        let mut alert = Vec::new();
        plain.read_to_end(&mut alert).unwrap();
        assert_eq!(alert[0], 21);

        let mut stream = stream(server, &authority.member());
        stream.write_all(b"PING\r\n").unwrap();
        stream.read_exact(&mut [0; 7]).unwrap();
        stream.sock.write_all(&[&[23, 3, 3, 0, 32][..], &[7; 32]].concat()).unwrap();
        assert!(rest_of(&mut stream).unwrap_err().to_string().contains("BadRecordMac"));

        let mut client = connect(server, &authority.member());
        client.await_info("connected_clients", "1");
        client.check("DBSIZE", "0");
    });
}

#[test]
fn stalled_handshakes_are_closed_and_keep_nobody_out() {
    let authority = Authority::new("ours");
    let server = start(&authority.launch());
    let stalled: Vec<_> = (0..260).map(|_| tcp(&server)).collect();
    connect(&server, &authority.member()).await_info("connected_clients", "1");
    for mut socket in stalled {
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn client_certificates_are_checked_as_asked() {
    let (ours, other) = (Authority::new("ours"), Authority::new("other"));
    let server = start(&ours.launch());
    let served =
        || [Some(&ours), Some(&other), None].map(|by| visit(&server, &ours.client(by, BOTH)).is_some());
    assert_eq!(served(), [true, false, false]);
    let folder = other.path("");
    let set = |settings: &str| server.client().check(&format!("CONFIG SET {settings}"), "OK");
    set("tls-auth-clients no");
    assert_eq!(served(), [true, true, true]);
    set(&format!("tls-auth-clients optional tls-ca-cert-dir {folder}"));
    assert_eq!(served(), [true, false, true]);
    fs::copy(other.path("ca.pem"), other.path("0123abcd.0")).unwrap();
    set("tls-auth-clients yes tls-ca-cert-file ''");
    assert_eq!(served(), [false, true, false]);
}

#[test]
fn a_reload_is_all_or_nothing_and_spares_open_connections() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let server = start(&old.launch());
    let mut client = connect(&server, &old.member());
    let reload = format!("CONFIG SET tls-cert-file {} timeout 500", old.path("cert.pem"));
    fs::copy(new.path("cert.pem"), old.path("cert.pem")).unwrap();
    assert!(show(&client.call(&reload)).contains("Unable to update TLS configuration"));
    assert!(show(&client.call("CONFIG GET timeout")).ends_with(" 0]"));
    assert!(visit(&server, &old.member()).is_some());

    fs::copy(new.path("key.pem"), old.path("key.pem")).unwrap();
    client.check(&reload, "OK");
    assert!(visit(&server, &old.member()).is_none());
    assert!(visit(&server, &new.client(Some(&old), BOTH)).is_some());
    client.check("CONFIG SET tls-port 0", "OK");
    assert!(TcpStream::connect((Ipv4Addr::LOCALHOST, tls_port(&server))).is_err());
    client.check("PING", "PONG");
}

#[test]
fn versions_suites_and_resumption_follow_the_settings() {
    let authority = Authority::new("ours");
    let server = start(&authority.launch());
    let set = |settings: &str| server.client().check(&format!("CONFIG SET {settings}"), "OK");
    let suites = || {
        [&TLS13, &TLS12].map(|version| {
            let connection = visit(&server, &authority.client(Some(&authority), &[version]))?;
            Some(connection.negotiated_cipher_suite()?.suite())
        })
    };
    set("tls-protocols TLSv1.3 tls-prefer-server-ciphers yes \
        tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384");
    assert_eq!(suites(), [Some(CipherSuite::TLS13_CHACHA20_POLY1305_SHA256), None]);
    set("tls-protocols 'TLSv1.1 TLSv1.2' tls-ciphers HIGH:!AES256:!CHACHA20");
    assert_eq!(suites(), [None, Some(CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)]);

    for (caching, second) in [("yes", HandshakeKind::Resumed), ("no", HandshakeKind::Full)] {
        set(&format!("tls-protocols '' tls-session-caching {caching}"));
        for version in BOTH {
            let client = authority.client(Some(&authority), &[version]);
            let kinds = [(); 2].map(|()| visit(&server, &client).unwrap().handshake_kind().unwrap());
            assert_eq!(kinds, [HandshakeKind::Full, second]);
        }
    }
}

#[test]
fn tls_can_be_the_only_port_and_carries_refusals() {
    let authority = Authority::new("ours");
    let mut server = authority.launch().start();
    let port = tls_port(&server);
    server.respawn_as(authority.launch().set("port", 0).set("tls-port", port).set("maxclients", 1));
    let mut client = connect(&server, &authority.member());
    assert_eq!(client.info("tcp_port"), port.to_string());
    assert!(TcpStream::connect(server.address()).is_err());
    let refusal = rest_of(&mut stream(&server, &authority.member())).unwrap();
    assert_eq!(refusal, "-ERR max number of clients reached\r\n");
}

#[test]
fn unusable_settings_stop_the_start_and_no_key_is_logged() {
    let authority = Authority::new("ours");
    let key = fs::read_to_string(authority.path("key.pem")).unwrap();
    fs::write(authority.path("flat.pem"), key.replace('\n', " ")).unwrap();
    let mut server = authority.launch().start();
    let launch = authority.launch().set("tls-port", tls_port(&server));
    for (setting, value, cause) in [
        ("tls-cert-file", String::new(), "must be set"),
        ("tls-cert-file", authority.path("key.pem"), "does not hold certificates"),
        ("tls-key-file", authority.path("flat.pem"), "unencrypted private key"),
        ("tls-key-file", authority.path("missing.pem"), "No such file"),
        ("tls-key-file", authority.path(""), "not a plain file"),
        ("tls-ca-cert-file", String::new(), "a certificate to trust"),
        ("tls-protocols", "TLSv1.1".into(), "must include"),
        ("tls-ciphers", "RC4".into(), "allows none"),
        ("tls-ciphersuites", "TLS_AES_128_CCM_SHA256".into(), "allows none"),
        ("tls-port", server.port().to_string(), "is also port"),
    ] {
        server.respawn_as(launch.clone().set(setting, value));
        server.assert_refuses_to_start(&[setting, cause]);
    }
    assert!(!server.log().contains(key.lines().nth(1).unwrap()));
}

#[test]
fn a_certificate_logs_in_the_user_that_it_names() {
    on_each_driver(|server, authority| {
        let (mut admin, ann) = (server.client(), authority.member());
        let assert_stranger = |config| connect(server, config).check("PING", "-NOAUTH ...");
        admin.check("ACL SETUSER ann on +@all -set", "OK");
        admin.check("CONFIG SET requirepass secret tls-auth-clients optional", "OK");
        assert_stranger(&ann);

        admin.check("CONFIG SET tls-auth-clients-user cn", "OK");
        let anonymous = authority.client(None, BOTH);
        assert_stranger(&anonymous);
        // The second resumes the session of the first.
        let [mut first, mut second] = [(); 2].map(|()| {
            let mut client = connect(server, &ann);
            client.check("ACL WHOAMI", "ann");
            client
        });
        first.check("SET a 1", "-NOPERM ...");
        first.check("RESET", "RESET");
        first.check("PING", "-NOAUTH ...");
        second.check("CLIENT INFO", "...user=ann...");

        admin.check("ACL SETUSER ann off", "OK");
        assert_stranger(&ann);
        admin.check("CLIENT KILL USER ann", "1");
        admin.check("ACL DELUSER ann", "1");
        assert_stranger(&ann);
        admin
            .check("ACL LOG 1", r#"[[count 2 reason tls-cert context toplevel object "" username ann ...]]"#);
        admin.await_info("acl_access_denied_tls_cert", "2");
    });
}

#[test]
fn a_replica_follows_only_a_primary_that_it_trusts() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let primary = start(&ours.launch());
    primary.client().check("SETRANGE large 300000 x", "300001");
    let launch = theirs
        .launch()
        .set("tls-replication", "yes")
        .set("tls-client-cert-file", ours.path("cert.pem"))
        .set("tls-client-key-file", ours.path("key.pem"));
    for launch in launch.drivers() {
        let replica = launch.start();
        let mut client = replica.client();
        client.check(&format!("REPLICAOF 127.0.0.1 {}", tls_port(&primary)), "OK");
        wait_for("the refusal", || replica.log().find("UnknownIssuer"));
        client.check(&format!("CONFIG SET tls-ca-cert-file {}", ours.path("ca.pem")), "OK");
        client.await_info("master_link_status", "up");
        let length = primary.client().integer("APPEND large y");
        wait_for("the write", || (client.integer("STRLEN large") == length).then_some(()));
    }
}

#[test]
fn a_sentinel_watches_over_tls() {
    let authority = Authority::new("ours");
    let (primary, file) = (start(&authority.launch()), authority.path("sentinel.conf"));
    fs::write(&file, format!("sentinel monitor main 127.0.0.1 {} 1", tls_port(&primary))).unwrap();
    let sentinel = authority.launch().set("tls-replication", "yes").with_file(file).as_sentinel().start();
    let run_id = primary.client().info("run_id");
    wait_for("the primary's INFO", || show(&sentinel.client().call("SENTINEL MASTER main")).find(&run_id));
}

#[test]
fn keys_migrate_only_to_a_target_that_is_trusted() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let (source, target) = (ours.launch().set("rdbcompression", "no").start(), start(&ours.launch()));
    let transcript = format!(
        "SETRANGE large 300000 x                                   => 300001
        MIGRATE 127.0.0.1 {plain} large 1 20000 COPY               => OK
        CONFIG SET tls-cluster yes tls-ca-cert-file {strange}      => OK
        MIGRATE 127.0.0.1 {secure} large 0 20000                   => -IOERR error or timeout connecting to the client
        MIGRATE 127.0.0.1 {plain} large 0 100                      => -IOERR error or timeout connecting to the client
        CONFIG SET tls-ca-cert-file {known}                        => OK
        MIGRATE 127.0.0.1 {secure} large 0 20000 COPY              => OK
        MIGRATE 127.0.0.1 {secure} large 0 20000 REPLACE           => OK
        EXISTS large                                               => 0",
        plain = target.port(),
        secure = tls_port(&target),
        strange = theirs.path("ca.pem"),
        known = ours.path("ca.pem"),
    );
    source.check(&transcript);
    target.check("STRLEN large => 300001");
}

#[test]
fn a_cluster_forms_over_tls_and_a_node_of_another_authority_stays_out() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let node = |authority: &Authority| authority.launch().as_node().set("tls-cluster", "yes");
    let [first, ..] = &slotwise_testkit::three_primaries(&node(&ours));
    let stranger = node(&theirs).start();
    stranger.client().check(&format!("CLUSTER MEET 127.0.0.1 {} {}", first.port(), first.bus_port()), "OK");
    wait_for("it to give up", || {
        (stranger.client().text("CLUSTER NODES").lines().count() == 1).then_some(())
    });
    assert_eq!(first.client().text("CLUSTER NODES").lines().count(), 3);
}
