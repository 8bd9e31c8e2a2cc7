//! The effects of writes, as commands that give the same data whenever and wherever they run.

use slotwise_resp::{Mark, Reply};

/// Orders the records of one round over all its parts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The request's position, from 1, and then 0 or a number for each waiter that it served.
    /// Records that share these are one transaction.
    pub unit: (u32, u32),
    pub step: u32,
}

/// Who gets the commands that are being journalled.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    All,
    Log,
    Replicas,
    Nobody,
}

/// One command for the replicas.
#[derive(Clone, Copy)]
pub struct Record {
    pub place: Place,
    pub db: usize,
    /// It removes a key that no command deleted, so it needs no transaction.
    pub is_unasked: bool,
    is_logged: bool,
    start: Mark,
    /// None for the last, which may still grow.
    end: Option<Mark>,
}

#[derive(Default)]
pub struct Journal {
    /// What the log gets, with its own SELECTs.
    logged: Reply,
    db: Option<usize>,
    unlogged: Reply,
    records: Vec<Record>,
    /// How many of those have their places.
    placed: usize,
    pub audience: Audience,
}

impl Journal {
    /// Starts a command with this many arguments, its name included. The caller writes each as a bulk string.
    #[inline]
    pub fn command(&mut self, db: usize, arg_count: usize) -> &mut Reply {
        self.command_for(self.audience, db, arg_count)
    }

    #[inline]
    pub fn command_for(&mut self, audience: Audience, db: usize, arg_count: usize) -> &mut Reply {
        self.end_record();
        let is_logged = matches!(audience, Audience::All | Audience::Log);
        if is_logged && self.db.replace(db) != Some(db) {
            self.logged.bulks([b"SELECT", itoa::Buffer::new().format(db).as_bytes()]);
        }
        let commands = if is_logged { &mut self.logged } else { &mut self.unlogged };
        if matches!(audience, Audience::All | Audience::Replicas) {
            let (place, start) = (Place::default(), commands.mark());
            self.records.push(Record { place, db, is_unasked: false, is_logged, start, end: None });
        }
        commands.array(arg_count);
        commands
    }

    /// For what no command did.
    pub(crate) fn push(&mut self, db: usize, args: &[&[u8]]) {
        let command = self.command_for(Audience::All, db, args.len());
        args.iter().for_each(|arg| command.bulk(arg));
        self.records.last_mut().expect("it was just made").is_unasked = args[0] == b"DEL";
    }

    #[inline]
    fn end_record(&mut self) {
        if let Some(last @ Record { end: None, .. }) = self.records.last_mut() {
            last.end = Some(if last.is_logged { self.logged.mark() } else { self.unlogged.mark() });
        }
    }

    /// Gives this place to the commands since the last call.
    #[inline]
    pub fn place(&mut self, place: Place) {
        if self.placed != self.records.len() {
            self.end_record();
            self.records[self.placed..].iter_mut().for_each(|record| record.place = place);
            self.placed = self.records.len();
        }
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    #[inline]
    pub fn copy(&self, record: &Record, into: &mut Reply) {
        let commands = if record.is_logged { &self.logged } else { &self.unlogged };
        into.append(commands, record.start, record.end.unwrap_or(commands.mark()));
    }

    pub fn is_empty(&self) -> bool {
        self.logged.is_empty() && self.unlogged.is_empty()
    }

    /// Adds commands from before the round.
    pub fn append(&mut self, earlier: &Journal) {
        for record in &earlier.records {
            self.command(record.db, 0);
            let own = self.records.last_mut().expect("it was just made");
            own.is_unasked = record.is_unasked;
            self.logged.truncate(own.start);
            earlier.copy(record, &mut self.logged);
        }
        self.place(Place::default());
    }

    /// Gives `keep` what the log gets, and goes on in the empty buffer that it returns.
    pub fn hand_over(&mut self, keep: impl FnOnce(Reply) -> Reply) {
        self.logged = keep(std::mem::take(&mut self.logged));
        self.clear(0);
    }

    /// The same, but the records stay whole.
    pub fn hand_over_copy(&self, keep: impl FnOnce(Reply) -> Reply) {
        let mut copy = Reply::default();
        copy.append(&self.logged, Mark::default(), self.logged.mark());
        keep(copy);
    }

    /// Keeps buffers of up to `keep_bytes`.
    #[inline]
    pub fn clear(&mut self, keep_bytes: usize) {
        if !self.logged.is_empty() {
            self.logged.clear(keep_bytes);
        }
        self.unlogged.clear(keep_bytes);
        self.records.clear();
        self.records.shrink_to(keep_bytes.max(1 << 16) / size_of::<Record>());
        (self.db, self.placed) = (None, 0);
    }
}
