//! What a row of the table declares, and the macro that turns rows into [`Config`].

use crate::Config;
use crate::kinds::{Arity, Parsed};

/// Whether CONFIG SET may change a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Live,
    /// Live, and its value must appear in no log or message.
    Secret,
    /// Only for the clients that `enable-protected-configs` allows.
    Protected,
    /// Live, and CONFIG GET gives it only when asked by name.
    Hidden,
    AtStart,
    /// At start, but CONFIG SET may repeat its value: tools that restore all settings know only Redis's fixed ones.
    Fixed,
}

pub struct Setting {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub change: Change,
    pub doc: &'static str,
    pub(crate) arity: Arity,
    pub(crate) values: fn() -> String,
    pub(crate) get: fn(&Config) -> Vec<u8>,
    pub(crate) set: fn(&mut Config, &[u8]) -> Parsed<()>,
}

impl Setting {
    /// The accepted values, in a few words.
    pub fn values(&self) -> String {
        (self.values)()
    }

    /// The default, as it would be written in a file.
    pub fn default_text(&self) -> String {
        let value = (self.get)(&Config::default());
        if value.is_empty() { "\"\"".into() } else { value.escape_ascii().to_string() }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub(crate) fn is_named(&self, name: &[u8]) -> bool {
        self.names().any(|own| own.as_bytes().eq_ignore_ascii_case(name))
    }
}

/// A row is a one-line doc comment and `"name" | "alias" => field: Type = default, Kind, Change;`.
macro_rules! settings {
    ($(
        #[doc = $doc:literal]
        $name:literal $(| $alias:literal)* => $field:ident: $type:ty = $default:expr, $kind:expr, $change:ident;
    )*) => {
        /// The value of every setting. It is not `Debug`, so that passwords cannot reach a log.
        #[derive(Clone, PartialEq)]
        pub struct Config {
            $(#[doc = $doc] pub $field: $type,)*
            /// The absolute path of the file named on the command line.
            pub config_file: Option<PathBuf>,
            /// The folder that the server was started in, from which the file's first relative paths start.
            pub start_dir: PathBuf,
            /// Each `rename-command` in order, in lower case. An empty new name removes the command.
            pub renamed_commands: Vec<(String, String)>,
            /// The values of settings without effect, where they differ from the defaults.
            pub inert: std::collections::BTreeMap<&'static str, Vec<u8>>,
            pub adaptations: Vec<crate::Adaptation>,
            pub users: Vec<crate::DirectiveLine>,
            /// The `sentinel` directives, if the server is a Sentinel.
            pub sentinel: Option<Vec<crate::DirectiveLine>>,
            /// Counts the times that CONFIG SET has named a TLS setting: even the same path asks for a reload.
            pub tls_revision: u64,
        }

        impl Default for Config {
            fn default() -> Self {
                Self {
                    $($field: $default,)*
                    config_file: None,
                    start_dir: ".".into(),
                    renamed_commands: Vec::new(),
                    inert: Default::default(),
                    adaptations: Vec::new(),
                    users: Vec::new(),
                    sentinel: None,
                    tls_revision: 0,
                }
            }
        }

        pub static SETTINGS: &[Setting] = &[$(Setting {
            name: $name,
            aliases: &[$($alias),*],
            change: Change::$change,
            doc: $doc.trim_ascii(),
            arity: arity_of::<$type, _>(&$kind),
            values: || Kind::<$type>::values(&$kind),
            get: |config| $kind.render(&config.$field),
            set: |config, text| $kind.parse(text, &config.$field).map(|value| config.$field = value),
        },)*];
    };
}

pub(crate) use settings;
