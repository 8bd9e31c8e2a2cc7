//! Commands given a line at a time, at a prompt or on standard input.

mod editor;
mod history;
mod manual;
mod syntax;

use std::io::{BufRead, BufReader, stdin};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustyline::error::ReadlineError;
use signal_hook::consts::SIGINT;
use slotwise_resp::split_words;

use self::editor::Editor;
use self::manual::Manual;
use crate::connection::{CHUNK_BYTES, Woken};
use crate::endpoint::Address;
use crate::failure::{Failure, Outcome};
use crate::output::Style;
use crate::session::{Session, begins, number};
use crate::terminal::{self, Keyboard};

/// A command that takes this long has its time shown.
const SLOW: Duration = Duration::from_millis(500);

#[derive(PartialEq)]
enum Next {
    Continue,
    Quit,
}

pub fn interact(session: &mut Session) -> Outcome {
    let mut editor = Editor::new()?;
    let mut outcome = session.connection().map(|_| Next::Continue);
    terminal::catch(SIGINT);
    loop {
        match outcome {
            Ok(Next::Continue) => {}
            Ok(Next::Quit) => return Ok(()),
            // Only a new connection gets out of a blocked command, MONITOR or a half-read reply.
            Err(Failure::Interrupted) => {
                session.disconnect();
                session.output.show("\n")?;
                outcome = session.connection().map(|_| Next::Continue);
                continue;
            }
            Err(failure @ Failure::Disconnected(_)) => {
                session.disconnect();
                failure.report();
            }
            Err(failure) => return Err(failure),
        }
        outcome = take_turn(session, &mut editor);
    }
}

fn take_turn(session: &mut Session, editor: &mut Editor) -> Outcome<Next> {
    if session.is_subscribed() {
        listen_until_key(session)?;
    }
    editor.learn_commands(session)?;
    let line = match editor.read(&session.prompt()) {
        Ok(line) => line,
        Err(ReadlineError::Interrupted) if session.is_subscribed() => return Err(Failure::Interrupted),
        Err(ReadlineError::Interrupted | ReadlineError::Eof) => return Ok(Next::Quit),
        Err(error) => return Err(Failure::Fatal(format!("Error reading from the terminal: {error}"))),
    };
    // A Ctrl-C that came too late for the last command is not meant for this one.
    terminal::take_interruption();
    // A paste may hold several lines.
    for line in line.lines() {
        editor.remember(line);
        if obey(session, line.as_bytes())? == Next::Quit {
            return Ok(Next::Quit);
        }
    }
    Ok(Next::Continue)
}

fn listen_until_key(session: &mut Session) -> Outcome {
    let _keyboard = Keyboard::take();
    let (notice, erase) = match session.output.is_terminal && session.output.style != Style::Raw {
        true => ("Reading messages... (press Ctrl-C to quit or any key to type command)\r", "\x1b[K"),
        false => ("", ""),
    };
    loop {
        session.print_received()?;
        if !session.is_subscribed() {
            return Ok(());
        }
        session.output.show(notice)?;
        let woken = session.await_arrival(Some(stdin().as_fd()));
        session.output.show(erase)?;
        if woken? == Woken::Input {
            return session.print_received();
        }
    }
}

/// Goes on after a lost connection, but then fails at the end.
pub fn read_script(session: &mut Session) -> Outcome {
    session.connection()?;
    let (mut input, mut line) = (BufReader::with_capacity(CHUNK_BYTES, stdin()), Vec::new());
    let mut outcome = Ok(());
    loop {
        if session.is_subscribed() && input.buffer().is_empty() {
            session.print_arrivals(Some(stdin().as_fd()))?;
        }
        line.clear();
        if input.read_until(b'\n', &mut line).map_err(Failure::input)? == 0 {
            return outcome;
        }
        let in_transaction = session.in_transaction();
        match obey(session, &line) {
            Ok(Next::Continue) => {}
            Ok(Next::Quit) => return outcome,
            // The rest of a transaction must not run by itself.
            Err(failure @ Failure::Disconnected(_)) if !in_transaction && !opens_transaction(&line) => {
                failure.report();
                outcome = Err(Failure::Reported);
            }
            Err(failure) => return Err(failure),
        }
    }
}

fn opens_transaction(line: &[u8]) -> bool {
    split_words(line).is_ok_and(|words| begins(&words, &["multi"]))
}

/// Separates the count in `3 INCR visits` from the command.
fn split_count(words: &[Vec<u8>]) -> (i64, &[Vec<u8>]) {
    match words {
        [first, command @ ..]
            if !command.is_empty()
                && let Some(count) = number(first) =>
        {
            (count, command)
        }
        _ => (1, words),
    }
}

fn obey(session: &mut Session, line: &[u8]) -> Outcome<Next> {
    let Ok(words) = split_words(line) else {
        return session.output.show("Invalid argument(s)\n").map(|()| Next::Continue);
    };
    let (count, args) = split_count(&words);
    match args {
        [] => {}
        _ if count <= 0 => session.output.show("Invalid repeat count.\n")?,
        _ if begins(args, &["quit"]) || begins(args, &["exit"]) => return Ok(Next::Quit),
        _ if let Some(topic) = help_topic(args) => help(session, topic)?,
        [_] if begins(args, &["clear"]) => session.output.show("\x1b[H\x1b[2J")?,
        [_, host, port] if begins(args, &["connect"]) => match number(port) {
            Some(port) => {
                session.move_to(Address::Tcp { host: String::from_utf8_lossy(host).into(), port });
                session.connection()?;
            }
            None => session.output.show("Invalid port.\n")?,
        },
        _ => {
            let start = Instant::now();
            session.run(args, count.unsigned_abs())?;
            if start.elapsed() >= SLOW && session.output.style == Style::Readable {
                session.output.show(format!("({:.2}s)\n", start.elapsed().as_secs_f64()))?;
            }
        }
    }
    Ok(Next::Continue)
}

pub fn help_topic(args: &[Vec<u8>]) -> Option<&[Vec<u8>]> {
    (begins(args, &["help"]) || begins(args, &["?"])).then(|| &args[1..])
}

pub fn help(session: &mut Session, topic: &[Vec<u8>]) -> Outcome {
    let text = if topic.is_empty() {
        manual::INTRODUCTION.into()
    } else {
        match Manual::fetch(session)? {
            Some(manual) => manual.help(&String::from_utf8_lossy(&topic.join(&b' '))),
            None => "Help comes from the server's COMMAND DOCS, which cannot be run now.\n".into(),
        }
    };
    session.output.show(text)
}
