//! Primaries and replicas.

use crate::{Server, wait_until};

impl Server {
    /// Returns once the link is up.
    #[track_caller]
    pub fn follow(&self, primary: &Server) {
        let mut client = self.client();
        client.check(&format!("REPLICAOF 127.0.0.1 {}", primary.port()), "OK");
        client.await_info("master_link_status", "up");
    }

    /// Waits until it has applied all that its primary has sent so far.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Server) {
        let (mut ahead, mut behind) = (primary.client(), self.client());
        wait_until("the replica to catch up", || {
            let offset: u64 = ahead.info("master_repl_offset").parse().unwrap();
            behind.info("master_link_status") == "up"
                && behind.info("master_replid") == ahead.info("master_replid")
                && behind.info("slave_repl_offset").parse::<u64>().unwrap() >= offset
        });
    }

    /// Its full syncs, and the partial ones that it has granted.
    pub fn sync_counts(&self) -> [u64; 2] {
        ["sync_full", "sync_partial_ok"].map(|field| self.client().info(field).parse().unwrap())
    }
}
