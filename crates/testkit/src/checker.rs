//! Runs `slotwise-check` in a server's folder.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::Server;

/// The path of the program.
#[derive(Clone, Copy)]
pub struct Checker(pub &'static str);

impl Checker {
    /// Returns the exit code and all that was printed.
    pub fn run(self, server: &Server, args: &str, input: &str) -> (Option<i32>, String) {
        let mut command = Command::new(self.0);
        command.args(args.split(' ')).current_dir(server.dir());
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = process.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// It must exit with `code` and print each of `parts`, where one space stands for any blanks.
    #[track_caller]
    pub fn check(self, server: &Server, args: &str, code: i32, parts: &[&str]) -> String {
        let (found, text) = self.run(server, args, "");
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            found == Some(code) && parts.iter().all(|part| words.contains(part)),
            "{args}: expected {code} and {parts:?}, got {found:?} and\n{text}"
        );
        text
    }
}
