//! What a server says of itself in INFO, and what follows from that.

use slotwise_config::Address;

use crate::context::Context;
use crate::group::{Group, Who};
use crate::instance::Awaited;
use crate::{Level, Millis, is_run_id, number};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Primary,
    Replica,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Primary => "master",
            Role::Replica => "slave",
        }
    }
}

pub(crate) struct Report {
    pub text: String,
    pub received_at: Option<Millis>,
    pub role: Role,
    pub role_since: Millis,
    /// The primary that a replica follows.
    pub upstream: Option<Address>,
    upstream_since: Millis,
    pub is_link_up: bool,
    pub link_down_for: Millis,
    pub priority: u32,
    pub offset: u64,
    pub is_announced: bool,
}

impl Report {
    pub fn new(role: Role, now: Millis) -> Report {
        Report {
            text: String::new(),
            received_at: None,
            role,
            role_since: now,
            upstream: None,
            upstream_since: now,
            is_link_up: false,
            link_down_for: 0,
            priority: 100,
            offset: 0,
            is_announced: true,
        }
    }

    pub fn is_newer_than(&self, cx: &Context, age: Millis) -> bool {
        !cx.is_due(self.received_at, age)
    }

    /// Whether it shows no sign of having copied a primary. Such a replica reports an offset of 0 or 1.
    pub fn seems_empty(&self) -> bool {
        self.offset <= 1
    }

    pub fn follows(&self, cx: &Context, primary: &Address) -> bool {
        self.role == Role::Replica
            && self.upstream.as_ref().is_some_and(|upstream| cx.is_same(upstream, primary))
    }

    fn read_replica_fields(&mut self, text: &str, now: Millis) {
        let get = |name| field(text, name).unwrap_or_default();
        let upstream =
            Address::parse(get("master_host").as_bytes(), get("master_port").as_bytes()).ok().flatten();
        if upstream != self.upstream {
            (self.upstream, self.upstream_since) = (upstream, now);
        }
        self.is_link_up = get("master_link_status") == "up";
        self.link_down_for =
            number::<u64>(get("master_link_down_since_seconds")).unwrap_or(0).saturating_mul(1000);
        self.priority = number(get("slave_priority")).unwrap_or(self.priority);
        self.offset = number(get("slave_repl_offset")).unwrap_or(self.offset);
        self.is_announced = get("replica_announced") != "0";
    }
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}

/// From a line such as `slave0:ip=10.0.0.2,port=6379,state=online`.
fn listed_replica(cx: &Context, line: &str) -> Option<Address> {
    let (index, pairs) = line.strip_prefix("slave")?.split_once(':')?;
    number::<u64>(index)?;
    let value = |prefix| pairs.split(',').find_map(|pair: &str| pair.strip_prefix(prefix));
    cx.address(value("ip=")?.as_bytes(), value("port=")?.as_bytes()).ok()
}

impl Group {
    pub fn hear_info(&mut self, cx: &mut Context, who: Who, text: &str) {
        let role = match field(text, "role") {
            Some("master") => Role::Primary,
            Some("slave") => Role::Replica,
            _ => return,
        };
        if let Some(id) = field(text, "run_id").filter(|id| is_run_id(id) && *id != self[who].run_id)
            && !std::mem::replace(&mut self[who].run_id, id.into()).is_empty()
        {
            self.event(cx, Level::Notice, "+reboot", who);
            // If it came back as a primary, it reports no offset to replace the old one.
            self[who].report.offset = 0;
            if who == Who::Primary && self.policy.reboot_down_after != 0 {
                self.primary.rebooted_at = Some(cx.now);
            }
        }
        let report = &mut self[who].report;
        (report.text, report.received_at) = (text.into(), Some(cx.now));
        if role == Role::Replica {
            report.read_replica_fields(text, cx.now);
        }
        if role != report.role {
            (report.role, report.role_since, report.upstream_since) = (role, cx.now, cx.now);
            let kind = if role.name() == who.kind() { "+role-change" } else { "-role-change" };
            self.event_with(cx, Level::Verbose, kind, who, format!("new reported role is {}", role.name()));
        }
        if who == Who::Primary {
            for line in text.lines() {
                if let Some(new) = listed_replica(cx, line).and_then(|address| self.add_replica(cx, address))
                {
                    self.event(cx, Level::Notice, "+slave", new);
                }
            }
        } else if cx.tilt_since.is_none() {
            match self.failover {
                Some(_) => self.note_progress(cx, who),
                None => self.correct(cx, who),
            }
        }
    }

    /// Makes a stray replica, such as a returning primary, follow the primary. The waits give a newer configuration
    /// time to arrive, in case it is this Sentinel that is out of date.
    fn correct(&mut self, cx: &mut Context, who: Who) {
        let (primary, replica) = (&self.primary, &self[who]);
        let is_primary_sound = !primary.is_down()
            && primary.report.role == Role::Primary
            && primary.report.is_newer_than(cx, 2 * cx.timing.info_period);
        if !is_primary_sound || replica.report.follows(cx, &primary.address) {
            return;
        }
        let wait = 4 * cx.timing.hello_period;
        let kind = match replica.report.role {
            Role::Primary
                if cx.since(replica.report.role_since) > wait && cx.is_due(replica.last_down_at, wait) =>
            {
                "+convert-to-slave"
            }
            Role::Replica if cx.since(replica.report.upstream_since) > self.policy.failover_timeout => {
                "+fix-slave-config"
            }
            _ => return,
        };
        if self.point_at(cx, who, Some(Who::Primary)) {
            self.event(cx, Level::Notice, kind, who);
        }
    }

    /// None promotes it. Its clients are disconnected, so that they ask a Sentinel again.
    pub fn point_at(&mut self, cx: &mut Context, who: Who, primary: Option<Who>) -> bool {
        let [host, port] = match primary {
            Some(primary) => cx.host_and_port(&self[primary].address),
            None => ["NO".into(), "ONE".into()],
        };
        let transaction: [&[&str]; 6] = [
            &["MULTI"],
            &["SLAVEOF", &host, &port],
            &["CONFIG", "REWRITE"],
            &["CLIENT", "KILL", "TYPE", "normal"],
            &["CLIENT", "KILL", "TYPE", "pubsub"],
            &["EXEC"],
        ];
        self.send_all(cx, who, Awaited::Other, &transaction)
    }
}
