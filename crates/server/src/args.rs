//! The command line. clap prints the help and the version; the flags follow redis-server's own grammar,
//! in which any setting is a flag and a value may itself begin with dashes.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;

use clap::{Arg, ArgAction, Command};
use slotwise_config::{SETTINGS, Sources};
use slotwise_resp::split_words;

/// Takes the arguments after the program's name. Exits if they ask for the help or the version.
pub fn parse(args: impl Iterator<Item = OsString>) -> io::Result<Sources> {
    let mut args = args.map(OsString::into_vec).peekable();
    let file = args.next_if(|arg| !arg.starts_with(b"-")).map(|path| OsString::from_vec(path).into());
    let mut sources = Sources { file, ..Sources::default() };
    while let Some(arg) = args.next() {
        let is_first = sources.flags.is_empty();
        if arg == b"-" && (is_first || args.peek().is_none()) {
            sources.stdin = Some(Box::new(io::stdin()));
            continue;
        }
        match (&arg[..], sources.flags.last_mut()) {
            (b"--help", _) | (b"-h", None) => print_and_exit("--help"),
            (b"--version", _) | (b"-v", None) => print_and_exit("--version"),
            ([b'-', b'-', flag @ ..], _) if !flag.is_empty() => {
                let unbalanced = |_| io::Error::other("command line: unbalanced quotes in a flag");
                let mut words = split_words(flag).map_err(unbalanced)?;
                if let [name] = &words[..] {
                    // Scripts that expand an empty list leave a bare `--save`, which means `--save ""`.
                    let is_save = name.eq_ignore_ascii_case(b"save");
                    let may_be_bare = is_save || name == b"sentinel";
                    let value = args.next_if(|next| !(may_be_bare && next.starts_with(b"--")));
                    words.extend(value.or(is_save.then(Vec::new)));
                }
                sources.flags.push(words);
            }
            (_, Some(words)) => words.push(arg),
            (_, None) => {
                let usage =
                    "command line: expected at most one file, then flags such as --port 7000; see --help";
                return Err(io::Error::other(usage));
            }
        }
    }
    Ok(sources)
}

fn print_and_exit(request: &str) -> ! {
    let settings = SETTINGS.iter().map(|setting| {
        let help = format!("{} [{}; default: {}]", setting.doc, setting.values(), setting.default_text());
        Arg::new(setting.name)
            .long(setting.name)
            .visible_aliases(setting.aliases)
            .value_name("VALUE")
            .help(help)
    });
    let command = Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("slotwise-server [FILE | -] [--sentinel] [--SETTING VALUE ...]")
        .disable_help_flag(true)
        .disable_version_flag(true)
        .arg(Arg::new("FILE").help("A file in the format of redis.conf, or - for standard input"))
        .arg(Arg::new("help").short('h').long("help").action(ArgAction::Help).help("Print this help"))
        .arg(
            Arg::new("version")
                .short('v')
                .long("version")
                .action(ArgAction::Version)
                .help("Print the version"),
        )
        .arg(
            Arg::new("sentinel")
                .long("sentinel")
                .action(ArgAction::SetTrue)
                .help("Be a Sentinel, with its state in FILE"),
        )
        .next_help_heading("Settings, which override the file")
        .args(settings)
        .arg(
            Arg::new("include")
                .long("include")
                .value_name("PATH")
                .help("Read more files; PATH may be a glob."),
        );
    command.no_binary_name(true).try_get_matches_from([request]).expect_err("clap stops to print").exit()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(args: &[&str]) -> String {
        let Ok(sources) = parse(args.iter().map(OsString::from)) else { return "refused".into() };
        let file = sources.file.map(|path| format!("file {}", path.display()));
        let stdin = sources.stdin.map(|_| "stdin".into());
        let flags = sources.flags.iter().map(|words| words.join(&b'|').escape_ascii().to_string());
        file.into_iter().chain(stdin).chain(flags).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn arguments_follow_redis_server() {
        assert_eq!(
            parsed(&["a.conf", "--bind", "a", "-b", "--port 1", "-"]),
            "file a.conf; stdin; bind|a|-b; port|1"
        );
        assert_eq!(parsed(&["-", "--requirepass", "--help"]), "stdin; requirepass|--help");
        assert_eq!(parsed(&["--requirepass", "a \"b", "--logfile", ""]), "requirepass|a \\\"b; logfile|");
        assert_eq!(parsed(&["--save", "--port", "1", "--save"]), "save|; port|1; save|");
        assert_eq!(parsed(&["--port"]), "port");
        for args in [&["a.conf", "b.conf"][..], &["-p", "1"], &["--"], &["--port \"1"]] {
            assert_eq!(parsed(args), "refused");
        }
    }
}
