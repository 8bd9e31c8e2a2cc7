//! Servers as nodes of a cluster.

use crate::{Launch, Server, wait_until};

/// The bus takes the last port of a server's block.
pub(crate) const BUS_PORT_OFFSET: u16 = 31;

impl Launch {
    pub fn as_node(self) -> Launch {
        self.set("cluster-enabled", "yes")
            .set("cluster-node-timeout", 1500)
            .set("repl-diskless-sync-delay", 0)
    }
}

impl Server {
    pub fn bus_port(&self) -> u16 {
        self.port() + BUS_PORT_OFFSET
    }

    pub fn node_id(&self) -> String {
        self.client().text("CLUSTER MYID")
    }

    /// Waits until this server's line of CLUSTER NODES for that node has the text.
    #[track_caller]
    pub fn await_node(&self, id: &str, text: &str) {
        let (mut client, is_it) = (self.client(), |line: &str| line.starts_with(id) && line.contains(text));
        wait_until(&format!("{text} on the line of {id}"), || {
            client.text("CLUSTER NODES").lines().any(is_it)
        });
    }

    #[track_caller]
    pub fn await_cluster_state(&self, state: &str) {
        let (mut client, field) = (self.client(), format!("cluster_state:{state}"));
        wait_until(&field, || client.text("CLUSTER INFO").contains(&field));
    }

    /// Returns once the two know each other.
    #[track_caller]
    pub fn meet(&self, other: &Server) {
        self.client().check(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.port(), other.bus_port()), "OK");
        self.await_node(&other.node_id(), " connected");
        other.await_node(&self.node_id(), " connected");
    }

    /// Returns once it has the primary's data and every one of `witnesses` knows its role.
    #[track_caller]
    pub fn join_as_replica(&self, primary: &Server, witnesses: &[Server]) {
        self.meet(primary);
        self.client().check(&format!("CLUSTER REPLICATE {}", primary.node_id()), "OK");
        self.client().await_info("master_link_status", "up");
        for witness in witnesses {
            witness.await_node(&self.node_id(), &format!("slave {}", primary.node_id()));
            self.await_node(&witness.node_id(), " connected");
        }
    }
}

/// Three primaries that serve. The keys `b`, `c` and `a` are theirs, in that order.
pub fn three_primaries(launch: &Launch) -> [Server; 3] {
    let nodes = [(); 3].map(|()| launch.start());
    for ((node, range), epoch) in nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]).zip(1..) {
        node.client().check(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"), "OK");
        node.client().check(&format!("CLUSTER ADDSLOTSRANGE {range}"), "OK");
    }
    nodes[1..].iter().for_each(|node| node.meet(&nodes[0]));
    nodes.iter().for_each(|node| node.await_cluster_state("ok"));
    nodes
}
