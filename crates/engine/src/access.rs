//! Who the clients are, and what they may do.
//!
//! Users change only in steps that hold every shard. A request is checked as it is taken in, against its session's
//! copy of its user. It is checked again at its place in the order if it takes its session into the round, or if
//! the users have changed in between.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, RwLock, RwLockReadGuard};

use slotwise_acl::{Attempt, Denial, Grammar, Log, Reason, Request, Scene, User, Users};
use slotwise_commands::table::Spec;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_config::{CertificateUser, ChannelDefault, Config};

use crate::commands::describe_client;
use crate::directory::Card;
use crate::only_in_redis::ONLY_IN_REDIS;
use crate::registry::{REGISTRY, Registered};
use crate::round::lock;
use crate::session::Session;
use crate::stats::Counter;
use crate::{Admitted, Engine};

pub(crate) struct AccessControl {
    users: RwLock<Users>,
    version: AtomicU64,
    pub log: Mutex<Log>,
    /// For each [`Reason`]. They are written under the log's lock.
    pub refusals: [Counter; 5],
}

pub(crate) fn grammar(config: &Config) -> Grammar<'static> {
    static SPECS: LazyLock<Vec<Spec>> = LazyLock::new(|| REGISTRY.all().map(|row| row.spec).collect());
    Grammar {
        commands: &SPECS,
        absent: ONLY_IN_REDIS,
        grants_channels: config.acl_pubsub_default == ChannelDefault::All,
    }
}

pub(crate) fn acl_file(config: &Config) -> Option<PathBuf> {
    config.aclfile.as_ref().map(|path| config.dir.join(path))
}

impl AccessControl {
    pub fn new(config: &Config) -> AccessControl {
        AccessControl {
            users: RwLock::new(Users::new(&config.requirepass, grammar(config))),
            version: AtomicU64::new(0),
            log: Mutex::default(),
            refusals: Default::default(),
        }
    }

    pub fn users(&self) -> RwLockReadGuard<'_, Users> {
        self.users.read().expect("a panic ends the process")
    }

    pub fn change<R>(&self, edit: impl FnOnce(&mut Users) -> R) -> R {
        let users = &mut *self.users.write().expect("a panic ends the process");
        self.version.fetch_add(1, Ordering::SeqCst);
        edit(users)
    }

    #[inline]
    fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// What a new connection starts with.
    pub fn default_login(&self) -> Login {
        let users = self.users();
        self.login(&users, users.default_user().clone(), is_open(&users))
    }

    fn login(&self, users: &Users, user: Arc<User>, is_authenticated: bool) -> Login {
        let is_admitted = is_authenticated || is_open(users);
        let is_unchecked = is_admitted && user.is_unrestricted();
        Login { user, version: self.version(), is_authenticated, is_admitted, is_unchecked }
    }
}

/// Whether clients are served without logging in.
fn is_open(users: &Users) -> bool {
    users.default_user().is_enabled() && !users.default_user().needs_password()
}

/// A session's user, as of one version of the users.
#[derive(Clone)]
pub(crate) struct Login {
    pub user: Arc<User>,
    version: u64,
    pub is_authenticated: bool,
    /// It has logged in, or need not.
    pub is_admitted: bool,
    /// Nothing can be denied to it.
    pub is_unchecked: bool,
}

impl Login {
    #[inline]
    pub fn is_stale(&self, engine: &Engine) -> bool {
        self.version != engine.access.version()
    }

    /// None if the user has been deleted.
    fn current(&self, access: &AccessControl) -> Option<Login> {
        let users = access.users();
        Some(access.login(&users, users.get(self.user.name())?.clone(), self.is_authenticated))
    }
}

impl Session {
    #[inline]
    pub fn refresh_login(&mut self, engine: &Engine) {
        if self.login.is_stale(engine) {
            self.renew_login(engine);
        }
    }

    #[cold]
    fn renew_login(&mut self, engine: &Engine) {
        self.login = self.login.current(&engine.access).unwrap_or_else(|| {
            self.closing = true;
            let powerless = Arc::new(User::new(self.login.user.name(), grammar(&engine.config())));
            engine.access.login(&engine.access.users(), powerless, false)
        });
    }

    /// `command` is what the log calls a failure.
    pub fn log_in(&mut self, engine: &Engine, command: &[u8], name: &[u8], password: &[u8]) -> Outcome {
        let users = engine.access.users();
        let login =
            users.authenticate(name, password).map(|user| engine.access.login(&users, user.clone(), true));
        drop(users);
        let Some(login) = login else {
            record(
                engine,
                engine.directory.find(self.id).as_deref(),
                Attempt::new(Reason::Auth, Scene::TopLevel, command, name),
            );
            return Err(Error::new("WRONGPASS invalid username-password pair or user is disabled."));
        };
        self.login = login;
        self.show_user(engine);
        Ok(())
    }

    /// The card cannot wait for the session's return: the very next step may delete the user.
    pub fn show_user(&self, engine: &Engine) {
        if let Some(card) = engine.directory.find(self.id) {
            card.state().show_user(self);
        }
    }

    pub fn caller(&self) -> Caller {
        Caller { client: self.id, login: self.login.clone() }
    }

    /// The check at a command's place in the order.
    pub fn check_again(&mut self, engine: &Engine, request: &Request, scene: Scene) -> Outcome {
        self.refresh_login(engine);
        if self.login.is_unchecked {
            return Ok(());
        }
        self.caller().check(engine, request, scene)
    }
}

/// On whose behalf a script runs or a command waits.
#[derive(Clone)]
pub(crate) struct Caller {
    client: u64,
    login: Login,
}

impl Caller {
    /// None if the user has been deleted.
    pub fn named(engine: &Engine, client: u64, user: &[u8]) -> Option<Caller> {
        let users = engine.access.users();
        Some(Caller { client, login: engine.access.login(&users, users.get(user)?.clone(), true) })
    }

    /// Leaves a denial out of the log.
    pub fn verdict(&self, request: &Request) -> Outcome {
        let user = &self.login.user;
        user.check(request).map_err(|denial| no_permission(user, request, denial))
    }

    /// For a request that has been taken in.
    pub fn check(&self, engine: &Engine, request: &Request, scene: Scene) -> Outcome {
        let user = &self.login.user;
        authorize(engine, self.client, user, request, scene).map_err(|denial| match scene {
            Scene::Transaction => changed_since_queued(denial),
            _ => no_permission(user, request, denial),
        })?;
        check_sort(user, request)
    }

    pub fn check_scripted(&self, engine: &Engine, request: &Request) -> Outcome {
        let user = &self.login.user;
        authorize(engine, self.client, user, request, Scene::Script).map_err(|denial| {
            Error::join(&[b"ERR ACL failure in script: ", &explain(user, request, denial, Detail::Withheld)])
        })?;
        check_sort(user, request)
    }

    /// Rights may have been taken away during a wait. Deleting a user ends its waits.
    pub fn check_waiting(&self, engine: &Engine, request: &Request) -> Outcome {
        let is_stale = self.login.is_stale(engine);
        let Some(Login { user, .. }) = is_stale.then(|| self.login.current(&engine.access)).flatten() else {
            return Ok(());
        };
        check(engine, self.client, &user, request, Scene::TopLevel)
    }
}

impl Registered {
    /// `args` includes the command's name.
    pub fn request<'a>(&'a self, args: Args<'a>) -> Request<'a> {
        Request { command: self.index, spec: &self.spec, args }
    }
}

pub(crate) fn check(engine: &Engine, client: u64, user: &User, request: &Request, scene: Scene) -> Outcome {
    authorize(engine, client, user, request, scene).map_err(|denial| no_permission(user, request, denial))
}

pub(crate) fn check_sort(user: &User, request: &Request) -> Outcome {
    match user.denied_sort_option(request) {
        Some(option) => {
            Err(format!("ERR {option} option of SORT denied due to insufficient ACL permissions.").into())
        }
        None => Ok(()),
    }
}

/// Checks a request, and logs its denial.
fn authorize(
    engine: &Engine,
    client: u64,
    user: &User,
    request: &Request,
    scene: Scene,
) -> Result<(), Denial> {
    user.check(request).inspect_err(|&denial| {
        let (reason, object) = match denial {
            Denial::Command => (Reason::Command, request.spec.name.as_bytes()),
            Denial::Key(at) => (Reason::Key, request.arg(at)),
            Denial::Channel(at) => (Reason::Channel, request.arg(at)),
        };
        // A card is brought up to date only after its batch of requests.
        let card = engine.directory.find(client);
        if scene == Scene::TopLevel
            && let Some(card) = &card
        {
            card.state().last_command = Some(request.spec.name);
        }
        record(engine, card.as_deref(), Attempt::new(reason, scene, object, user.name()));
    })
}

#[cold]
fn record(engine: &Engine, card: Option<&Card>, attempt: Attempt) {
    let client = card.map(|card| describe_client(engine, card, None).trim_end().into()).unwrap_or_default();
    let (now_ms, max_len) = (engine.host.unix_time().as_millis() as u64, engine.config().acllog_max_len);
    let mut log = lock(&engine.access.log);
    engine.access.refusals[attempt.reason as usize].add(1);
    log.record(attempt, client, now_ms, max_len);
}

/// Whether an explanation names the key or the channel.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    Given,
    Withheld,
}

pub(crate) fn explain(user: &User, request: &Request, denial: Denial, detail: Detail) -> Vec<u8> {
    let (verb, object, kind) = match denial {
        Denial::Command => ("run", request.spec.name.as_bytes(), "command"),
        Denial::Key(at) => ("access", request.arg(at), "key"),
        Denial::Channel(at) => ("access", request.arg(at), "channel"),
    };
    if let (Denial::Key(_) | Denial::Channel(_), Detail::Withheld) = (denial, detail) {
        return format!("No permissions to access a {kind}").into();
    }
    let (verb, kind) = (verb.as_bytes(), kind.as_bytes());
    [b"User ", user.name(), b" has no permissions to ", verb, b" the '", object, b"' ", kind].concat()
}

fn no_permission(user: &User, request: &Request, denial: Denial) -> Error {
    Error::join(&[b"NOPERM ", &explain(user, request, denial, Detail::Withheld)])
}

fn changed_since_queued(denial: Denial) -> Error {
    let lacking = match denial {
        Denial::Command => "execute the command or subcommand",
        Denial::Key(_) => "touch the specified keys",
        Denial::Channel(_) => "access one of the channels used as arguments",
    };
    Error::from(format!(
        "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. \
         This command is no longer allowed for the following reason: no permission to {lacking}"
    ))
}

impl Engine {
    /// Defines the users of the configuration or of the ACL file. It must run before any client is admitted.
    pub fn load_users(&self) -> io::Result<()> {
        let config = self.config();
        let defined = match (acl_file(&config), config.users.first()) {
            (Some(_), Some(line)) => {
                Err(format!("{}: with an aclfile, users must be defined in that file", line.place))
            }
            (Some(path), None) => Users::load(&path, &config.requirepass, grammar(&config)),
            (None, _) => configured_users(&config),
        };
        defined.map(|defined| self.access.change(|users| *users = defined)).map_err(io::Error::other)
    }

    /// `common_name` gives that of the client's certificate, which has been verified. A client whose certificate
    /// names no enabled user stays like any other new one.
    pub fn log_in_by_certificate(&self, client: &mut Admitted, common_name: impl FnOnce() -> Option<String>) {
        let is_wanted = self.config().tls_auth_clients_user == CertificateUser::CommonName;
        let Some(name) = is_wanted.then(common_name).flatten() else { return };
        let users = self.access.users();
        match users.get(name.as_bytes()).filter(|user| user.is_enabled()) {
            Some(user) => client.session.login = self.access.login(&users, user.clone(), true),
            None => {
                let attempt = Attempt::new(Reason::Certificate, Scene::TopLevel, b"", name.as_bytes());
                record(self, Some(&Card::new(&client.session, self.host.uptime())), attempt);
            }
        }
    }
}

pub(crate) fn configured_users(config: &Config) -> Result<Users, String> {
    let lines =
        config.users.iter().map(|line| (line.place.clone(), line.words.iter().map(Vec::as_slice).collect()));
    Users::defined(lines, &config.requirepass, grammar(config))
}
