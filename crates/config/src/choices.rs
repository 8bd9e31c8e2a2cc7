//! Settings whose value is one word from a list.

use crate::kinds::{Kind, Parsed};

pub(crate) trait Choice: Copy + 'static {
    const ALL: &[Self];

    fn word(self) -> &'static str;
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl Choice for $name {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }
    )*};
}

choices! {
    LogLevel { Debug = "debug", Verbose = "verbose", Notice = "notice", Warning = "warning", Nothing = "nothing" }
    IoDriver { Auto = "auto", IoUring = "io_uring", Epoll = "epoll" }
    ClientCertificates { Ignored = "no", Required = "yes", Optional = "optional" }
    /// The part of a client's certificate that names its user.
    CertificateUser { CommonName = "CN", Off = "off" }
    EndpointType { Ip = "ip", Hostname = "hostname", Unknown = "unknown-endpoint" }
    Fsync { Everysec = "everysec", Always = "always", No = "no" }
    Supervisor { Upstart = "upstart", Systemd = "systemd", Auto = "auto", No = "no" }
    /// The channels that a new user may use.
    ChannelDefault { All = "allchannels", None = "resetchannels" }
    /// Which keys go when memory is over `maxmemory`.
    Policy {
        VolatileLru = "volatile-lru", VolatileLfu = "volatile-lfu", VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl", VolatileLrm = "volatile-lrm", AllLru = "allkeys-lru", AllLfu = "allkeys-lfu",
        AllRandom = "allkeys-random", AllLrm = "allkeys-lrm", NoEviction = "noeviction"
    }
    /// Which clients may do something dangerous.
    Allowed { No = "no", Yes = "yes", Local = "local" }
}

impl Allowed {
    pub fn allows(self, client_is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && client_is_local)
    }
}

pub(crate) struct OneOf;

impl<T: Choice> Kind<T> for OneOf {
    fn parse(&self, text: &[u8], _: &T) -> Parsed<T> {
        let found = T::ALL.iter().find(|choice| text.eq_ignore_ascii_case(choice.word().as_bytes()));
        let refusal = || format!("argument(s) must be one of the following: {}", Kind::<T>::values(self));
        found.copied().ok_or_else(refusal)
    }

    fn render(&self, value: &T) -> Vec<u8> {
        value.word().into()
    }

    fn values(&self) -> String {
        T::ALL.iter().map(|choice| choice.word()).collect::<Vec<_>>().join(", ")
    }
}
