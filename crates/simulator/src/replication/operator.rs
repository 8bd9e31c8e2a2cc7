//! What happens to a group of servers: changes of role, restarts and faults of the network, and then healing.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_config::Config;
use slotwise_resp::Frame;

use super::history::Writer;
use super::network::FIRST_PORT;
use super::node::Node;
use super::{Checked, Group};
use crate::disk::Crash;
use crate::reference::compare_contents;

const PLACE: [&str; 4] = ["master_replid", "master_repl_offset", "master_link_status", "connected_slaves"];

fn address(node: usize) -> String {
    format!("127.0.0.1 {}", FIRST_PORT + node as u16)
}

impl Group {
    pub fn check(mut self, events: usize) -> Checked {
        self.add_writers(0);
        for node in 1..self.nodes.len() {
            let primary = self.rng.usize(..node);
            self.follow(node, primary)?;
        }
        for _ in 0..events {
            self.pipelines_left = self.rng.usize(..40);
            let millis = self.rng.u64(..3) * self.rng.u64(..700);
            self.rest(millis)?;
            self.pipelines_left = self.rng.usize(..20);
            for _ in 0..self.rng.usize(..4) {
                let node = self.any_node();
                self.audit(node)?;
            }
            self.disturb()?;
        }
        self.heal()
    }

    /// Two servers change places again and again, over a slow network that never fails.
    pub fn check_failovers(mut self) -> Checked {
        self.nodes.truncate(2);
        self.add_writers(0);
        self.follow(1, 0)?;
        self.rest(1000)?;
        self.network.max_delay_ms = 150;
        for heir in [1, 0, 1, 0] {
            self.pipelines_left = self.rng.usize(..20);
            self.rest(1000)?;
            self.fail_over_to(heir)?;
        }
        match [self.info(0, ["sync_full"])?, self.info(1, ["sync_full"])?] {
            counts if counts == [["1"], ["0"]] => self.heal(),
            counts => Err(format!("the servers have sent {counts:?} snapshots")),
        }
    }

    fn any_node(&mut self) -> usize {
        self.rng.usize(..self.nodes.len())
    }

    fn primary_of(&self, node: usize) -> Option<usize> {
        let config = self.nodes[node].server.engine.config();
        config.replicaof.as_ref().map(|address| usize::from(address.port - FIRST_PORT))
    }

    fn disturb(&mut self) -> Checked {
        let (node, other) = (self.any_node(), self.any_node());
        match self.rng.u8(..16) {
            0 | 1 => self.network.break_a_link(&mut self.rng),
            2 => _ = self.network.isolated.insert(node),
            3 | 4 => self.network.isolated.clear(),
            5 => self.network.max_delay_ms = self.rng.u64(..3) * self.rng.u64(..100),
            6 => self.restart(node, Crash::Kill),
            7 => self.restart(node, Crash::PowerLoss),
            8 => self.shut_down(node)?,
            9 => _ = self.ask(node, &[["BGSAVE", "BGREWRITEAOF", "SAVE"][other % 3]])?,
            10 => self.follow(node, other)?,
            // The first link is given up while it is being made.
            11 => self.follow(node, other).and_then(|()| self.promote(node))?,
            12 => {
                self.promote(node)?;
                for other in (0..self.nodes.len()).filter(|&other| other != node) {
                    self.follow(other, node)?;
                }
            }
            _ => self.fail_over_to(node)?,
        }
        Ok(())
    }

    fn add_writers(&mut self, node: usize) {
        for _ in 0..self.rng.usize(1..4) {
            self.writers.push(Writer::new(node, self.nodes[node].accept()));
        }
    }

    /// The server may be about to lose writes.
    fn dismiss_writers(&mut self, node: usize) {
        self.writers.extract_if(.., |writer| writer.node == node).for_each(|writer| writer.socket.reset());
        self.first_undisturbed = self.history.len();
    }

    fn follow(&mut self, node: usize, primary: usize) -> Checked {
        self.ask(node, &[format!("REPLICAOF {}", address(primary))])?;
        self.dismiss_writers(node);
        Ok(())
    }

    fn promote(&mut self, node: usize) -> Checked {
        if self.primary_of(node).is_some() {
            self.ask(node, &["REPLICAOF NO ONE"])?;
            self.add_writers(node);
        }
        Ok(())
    }

    fn shut_down(&mut self, node: usize) -> Checked {
        let line = if self.rng.bool() { "SHUTDOWN SAVE" } else { "SHUTDOWN" };
        self.nodes[node].accept().send(line);
        let machine = self.nodes[node].server.machine.clone();
        self.wait_for("a shutdown", |_| Ok(machine.has_shut_down.load(Relaxed).then_some(())))?;
        self.nodes[node].server.engine.close_log().map_err(|error| error.to_string())?;
        self.restart(node, Crash::Kill);
        Ok(())
    }

    /// It keeps its role, and gets another number of shards.
    fn restart(&mut self, node: usize, crash: Crash) {
        self.dismiss_writers(node);
        let old = &self.nodes[node];
        old.close_sockets();
        let config = Config { shards: self.rng.usize(1..5), ..Config::clone(&old.server.engine.config()) };
        self.nodes[node] =
            Node::boot(config, &old.server.machine.disk.after(crash), self.now_ms, &mut self.rng);
        if self.primary_of(node).is_none() {
            self.add_writers(node);
        }
    }

    fn fail_over_to(&mut self, replica: usize) -> Checked {
        let Some(primary) = self.primary_of(replica) else { return Ok(()) };
        if let Frame::Error(_) =
            self.ask(primary, &[format!("FAILOVER TO {} TIMEOUT 1500", address(replica))])?
        {
            return Ok(());
        }
        self.wait_for("the failover to end", |group| {
            group.rest(50)?;
            Ok((group.info(primary, ["master_failover_state"])? == ["no-failover"]).then_some(()))
        })?;
        self.rest(50)?;
        let heir = self.primary_of(primary).unwrap_or(primary);
        let acknowledged = self.acknowledged(primary);
        let kept = self.audit(heir)?;
        if let Some(lost) = acknowledged.iter().find(|write| !kept.contains(write)) {
            return Err(format!("the failover from server {primary} to {heir} has lost write {lost}"));
        }
        if heir != primary {
            self.dismiss_writers(primary);
            self.add_writers(heir);
        }
        Ok(())
    }

    /// Makes one tree of them all, which must come to hold the same.
    fn heal(mut self) -> Checked {
        self.network.isolated.clear();
        let mut order: Vec<_> = (0..self.nodes.len()).collect();
        self.rng.shuffle(&mut order);
        order.sort_by_key(|&node| self.primary_of(node).is_some());
        self.promote(order[0])?;
        for at in 1..order.len() {
            if !self.primary_of(order[at]).is_some_and(|primary| order[..at].contains(&primary)) {
                let primary = order[self.rng.usize(..at)];
                self.follow(order[at], primary)?;
            }
        }
        self.rest(500)?;
        self.pipelines_left = 0;
        self.rest(1000)?;
        let mut points = Vec::new();
        self.wait_for("equal offsets, and no other links", |group| {
            group.rest(200)?;
            points.clear();
            for &node in &order {
                points.push(group.info(node, PLACE)?);
            }
            let links: usize =
                points.iter().map(|[.., count]| count.parse::<usize>().expect("it is a count")).sum();
            let agrees = |point: &[String; 4]| point[..2] == points[0][..2] && point[2] != "down";
            Ok((links == order.len() - 1 && points.iter().all(agrees)).then_some(()))
        })
        .map_err(|fault| format!("{fault}: servers {order:?} have {points:?}"))?;
        for &node in &order {
            self.audit(node)?;
        }
        self.nodes.iter_mut().for_each(|node| node.server.settle());
        let expected = self.nodes[order[0]].server.contents();
        order[1..].iter().try_for_each(|&node| {
            compare_contents(&format!("on server {node}"), &self.nodes[node].server.contents(), &expected)
        })
    }
}
