//! The CLIENT commands that look at other connections, or end them.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::{Args, Error, Outcome, Word};
use slotwise_resp::Protocol;

use super::Call;
use crate::Engine;
use crate::blocking::{Blocked, Ending, interrupt_all};
use crate::core::Paused;
use crate::directory::Card;
use crate::push::Mode;
use crate::session::{Peer, Session};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Normal,
    Subscriber,
    Primary,
    Replica,
}

impl Kind {
    fn parse(name: &[u8]) -> Result<Kind, Error> {
        match &*Word::new(name) {
            b"NORMAL" => Ok(Kind::Normal),
            b"PUBSUB" => Ok(Kind::Subscriber),
            b"MASTER" => Ok(Kind::Primary),
            b"REPLICA" | b"SLAVE" => Ok(Kind::Replica),
            _ => Err(Error::join(&[b"ERR Unknown client type '", name, b"'"])),
        }
    }

    fn of(card: &Card) -> Kind {
        let state = card.state();
        match state.peer {
            Peer::Primary(_) => Kind::Primary,
            Peer::Replica => Kind::Replica,
            Peer::Client if state.is_subscribed() => Kind::Subscriber,
            Peer::Client => Kind::Normal,
        }
    }
}

pub(super) fn info(call: &mut Call, _: &mut Args) -> Outcome {
    let own = call.engine.directory.find(call.session.id);
    describe_all(call, own);
    Ok(())
}

pub(super) fn list(call: &mut Call, args: &mut Args) -> Outcome {
    let directory = &call.engine.directory;
    let cards = if args.len() == 2 && args.keyword("TYPE") {
        let kind = Kind::parse(args.bytes()?)?;
        directory.all().into_iter().filter(|card| Kind::of(card) == kind).collect()
    } else if args.len() > 1 && args.keyword("ID") {
        let mut cards = Vec::new();
        while args.has_more() {
            cards.extend(directory.find(args.integer_or(Error::new("ERR Invalid client ID"))? as u64));
        }
        cards
    } else {
        args.finish()?;
        directory.all()
    };
    describe_all(call, cards);
    Ok(())
}

fn describe_all(call: &mut Call, cards: impl IntoIterator<Item = std::sync::Arc<Card>>) {
    let text: String =
        cards.into_iter().map(|card| describe(call.engine, &card, Some(call.session))).collect();
    call.reply.text(text);
}

pub(crate) fn describe(engine: &Engine, card: &Card, caller: Option<&Session>) -> String {
    let (now, id, mut state) = (engine.host.uptime(), card.listener.client, card.state().clone());
    // An earlier command of its transaction may have changed the caller.
    let own = caller.filter(|session| session.id == id).inspect(|session| state.show(session));
    let tracker = state.tracker.as_deref();
    let flags = [
        ('S', state.peer == Peer::Replica),
        ('M', matches!(state.peer, Peer::Primary(_))),
        ('O', state.is_monitor),
        ('P', state.is_subscribed()),
        ('x', state.queued.is_some()),
        ('b', state.is_blocked),
        ('t', tracker.is_some()),
        ('R', tracker.is_some_and(|tracker| tracker.redirect_broke.load(Relaxed))),
        ('B', tracker.is_some_and(|tracker| tracker.mode == Mode::Broadcast)),
        ('U', card.origin.peer.is_none()),
        ('r', state.manner.accepts_replica),
        ('e', state.is_unevictable),
        ('T', state.leaves_no_trace),
    ];
    let flags: String = flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    let ([channels, patterns, shard_channels], (buffers, output_bytes)) = (state.subscriptions, state.output);
    format!(
        "id={id} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={} sub={channels} psub={patterns} \
         ssub={shard_channels} multi={} watch={} qbuf={} qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll={buffers} omem={output_bytes} \
         tot-mem={} events={} cmd={} user={} redir={} resp={} lib-name={} lib-ver={} io-thread={} tot-cmds={}\n",
        engine.spell_address(card.origin.peer),
        engine.spell_address(card.origin.local),
        card.origin.socket,
        String::from_utf8_lossy(&state.name),
        now.saturating_sub(card.connected_at).as_secs(),
        now.saturating_sub(state.last_request_at).as_secs(),
        if flags.is_empty() { "N" } else { &flags },
        state.db,
        state.queued.map_or(-1, |queued| queued as i64),
        state.watches,
        state.input_bytes,
        state.memory_bytes(),
        if buffers == 0 { "r" } else { "rw" },
        state.last_command.unwrap_or("NULL"),
        String::from_utf8_lossy(state.user_name()),
        tracker.map_or(-1, |tracker| tracker.redirect.unwrap_or(0) as i64),
        if state.protocol == Protocol::Resp3 { 3 } else { 2 },
        String::from_utf8_lossy(&state.library_name),
        String::from_utf8_lossy(&state.library_version),
        card.listener.core,
        state.requests - u64::from(own.is_some()),
    )
}

pub(super) fn kill(call: &mut Call, args: &mut Args) -> Outcome {
    let (mut cards, now) = (call.engine.directory.all(), call.engine.host.uptime());
    let is_at = |place, text: &[u8]| call.engine.spell_address(place).as_bytes() == text;
    let has_filters = args.len() > 1;
    let mut spares_caller = has_filters;
    if !has_filters {
        let text = args.bytes()?;
        cards.retain(|card| is_at(card.origin.peer, text));
    }
    while let Some(filter) = args.word() {
        let text = args.peek(0).ok_or(Error::SYNTAX)?;
        let mut value = args.clone();
        args.next();
        match (&*filter, &*Word::new(text)) {
            (b"ID", _) => {
                let id = value.integer().ok().filter(|&id| id > 0);
                let id = id.ok_or(Error::new("ERR client-id should be greater than 0"))?;
                cards.retain(|card| card.listener.client == id as u64);
            }
            (b"MAXAGE", _) => {
                match value.integer_or(Error::new("ERR maxage is not an integer or out of range"))? {
                    ..=0 => return Err(Error::new("ERR maxage should be greater than 0")),
                    age => cards.retain(|card| now.saturating_sub(card.connected_at).as_secs() >= age as u64),
                }
            }
            (b"TYPE", _) => Kind::parse(text).map(|kind| cards.retain(|card| Kind::of(card) == kind))?,
            (b"ADDR", _) => cards.retain(|card| is_at(card.origin.peer, text)),
            (b"LADDR", _) => cards.retain(|card| is_at(card.origin.local, text)),
            (b"USER", _) if call.engine.access.users().get(text).is_some() => {
                cards.retain(|card| card.state().user_name() == text);
            }
            (b"USER", _) => return Err(Error::join(&[b"ERR No such user '", text, b"'"])),
            (b"SKIPME", choice @ (b"YES" | b"NO")) => spares_caller = choice == b"YES",
            _ => return Err(Error::SYNTAX),
        }
    }
    cards.retain(|card| !spares_caller || card.listener.client != call.session.id);
    match (has_filters, cards.len()) {
        (true, count) => call.reply.count(count),
        (false, 0) => return Err(Error::new("ERR No such client")),
        (false, _) => call.reply.ok(),
    }
    close(call, cards);
    Ok(())
}

/// Takes cards in the directory's order. The step holds every shard.
pub(super) fn close(call: &mut Call, cards: Vec<std::sync::Arc<Card>>) {
    // Their waits end here, so that no later command can hand them an element.
    let is_closed =
        |wait: &Blocked| cards.binary_search_by_key(&wait.client, |card| card.listener.client).is_ok();
    interrupt_all(call.engine, &mut call.db, is_closed, |_, _, _| {});
    for card in cards {
        if card.listener.client == call.session.id {
            call.session.closing = true;
        } else {
            call.engine.dismiss(card.listener);
        }
    }
}

pub(super) fn pause(call: &mut Call, args: &mut Args) -> Outcome {
    let paused = match args.peek(1).map(Word::new).as_deref() {
        _ if args.len() > 2 => {
            return Err(Error::new(
                "ERR unknown subcommand or wrong number of arguments for 'PAUSE'. Try CLIENT HELP.",
            ));
        }
        None | Some(b"ALL") => Paused::All,
        Some(b"WRITE") => Paused::Writes,
        Some(_) => return Err(Error::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
    };
    let ms = args.integer_or(Error::new("ERR timeout is not an integer or out of range"))?;
    let ms = u64::try_from(ms).map_err(|_| Error::new("ERR timeout is negative"))?;
    if call.db.now().saturating_add(ms) > i64::MAX as u64 {
        return Err(Error::new("ERR timeout is out of range"));
    }
    call.engine.pause.extend(paused, call.engine.host.uptime().as_millis() as u64 + ms);
    call.session.fence = call.engine.raise_fence();
    call.reply.ok();
    Ok(())
}

pub(super) fn unpause(call: &mut Call, _: &mut Args) -> Outcome {
    call.engine.pause.end();
    call.session.fence = call.engine.raise_fence();
    call.reply.ok();
    Ok(())
}

pub(super) fn unblock(call: &mut Call, args: &mut Args) -> Outcome {
    let write: Ending = match args.peek(1).map(Word::new).as_deref() {
        _ if args.len() > 2 => {
            return Err(Error::new(
                "ERR unknown subcommand or wrong number of arguments for 'UNBLOCK'. Try CLIENT HELP.",
            ));
        }
        None | Some(b"TIMEOUT") => Blocked::timed_out,
        Some(b"ERROR") => |_, _, reply| reply.error(b"UNBLOCKED client unblocked via CLIENT UNBLOCK"),
        Some(_) => return Err(Error::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
    };
    let wanted = args.integer()? as u64;
    let found = interrupt_all(
        call.engine,
        &mut call.db,
        |wait| wait.client == wanted && !wait.awaits_shutdown(),
        write,
    );
    call.reply.flag(found);
    Ok(())
}
