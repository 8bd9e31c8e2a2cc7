//! slotwise-cli on a pseudo-terminal.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use slotwise_testkit::{Server, wait_for, wait_until};

use crate::cli::CLI;
use crate::slotwise;

struct Terminal {
    master: File,
    child: Child,
    unread: String,
}

impl Terminal {
    fn open(server: &Server, args: &[&str]) -> Terminal {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags).unwrap());
        unlockpt(&master).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let side = || ioctl_tiocgptpeer(&master, flags).unwrap();
        // Ctrl-C is a signal only on a controlling terminal.
        let mut command = Command::new("setsid");
        command.args(["--ctty", CLI, "-p", &server.port().to_string()]).args(args);
        command.env("TERM", "xterm").env("SLOTWISE_HISTFILE", server.dir().join("history"));
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Terminal { master, child, unread: String::new() }
    }

    /// Types the keys, and waits for each text in turn.
    fn press(&mut self, keys: &str, expected: &[&str]) {
        self.master.write_all(keys.as_bytes()).unwrap();
        for text in expected {
            let at = wait_for(text, || {
                // It ends in an error once nothing more has been written.
                let _ = self.master.read_to_string(&mut self.unread);
                self.unread.find(text)
            });
            self.unread.drain(..at + text.len());
        }
    }

    fn assert_left_in_order(&mut self) {
        assert!(wait_for("the exit", || self.child.try_wait().unwrap()).success());
        assert!(tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn the_prompt() {
    let server = slotwise().start();
    let (mut client, mut terminal) = (server.client(), Terminal::open(&server, &[]));
    terminal.press("", &[&format!("{}> ", server.address())]);
    terminal.press("sele\t", &["select"]);
    terminal.press(" 2\r", &["OK", "[2]> "]);
    terminal.press("MULTI\r", &["OK", "[2](TX)> "]);
    terminal.press("GETRANGE k ", &["\x1b[90mstart end"]);
    terminal.press("0 1\r", &["QUEUED", "(TX)> "]);
    terminal.press("EXEC\r", &["1) \"\"", "[2]> "]);
    terminal.press("AUTH hunter2\r", &["(error)", "[2]> "]);
    terminal.press("ZADD k ch nx 1 ", &["\x1b[90mmember [score member"]);
    terminal.press("\x15SET k v keep\t", &["keepttl"]);
    terminal.press("\x15HELP get\r", &["GET key", "summary: ", "[2]> "]);
    terminal.press("BLPOP list 0\r", &[]);
    client.await_info("blocked_clients", "1");
    terminal.press("\x03", &["^C", "[2]> "]);
    terminal.press("SUBSCRIBE news\r", &["Reading messages"]);
    client.call("PUBLISH news hello");
    terminal.press("", &["3) \"hello\"", "Reading messages"]);
    terminal.press("U", &["(subscribed mode)> "]);
    terminal.press("NSUBSCRIBE\r", &["(integer) 0", "[2]> "]);
    terminal.press("\x04", &[]);
    terminal.assert_left_in_order();

    let path = server.dir().join("history");
    let history = fs::read_to_string(&path).unwrap();
    assert!(history.contains("select 2") && !history.contains("hunter2"), "{history}");
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_password_is_asked_for_unseen() {
    let server = slotwise().start();
    server.client().check("CONFIG SET requirepass hunter2", "OK");
    let mut terminal = Terminal::open(&server, &["--askpass", "PING"]);
    terminal.press("", &["password: "]);
    wait_until("no echo", || !tcgetattr(&terminal.master).unwrap().local_modes.contains(LocalModes::ECHO));
    terminal.press("hunter2\r", &["PONG"]);
    terminal.assert_left_in_order();
}

#[test]
fn top_follows_resizes_and_restores_the_terminal() {
    let server = slotwise().set("shards", 4).start();
    for key in ["q", "\x03"] {
        let mut terminal = Terminal::open(&server, &["--top", "-i", "0.05"]);
        terminal.press("", &["\x1b[?1049h", "0 keys", "    3 "]);
        tcsetwinsize(&terminal.master, Winsize { ws_row: 5, ws_col: 40, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        terminal.press("", &["The busiest 2 of 4 shards"]);
        terminal.press(key, &["\x1b[?25h\x1b[?1049l"]);
        terminal.assert_left_in_order();
    }
}
