//! A primary and two replicas under Sentinels, each of any make.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Launch, Server, show, wait_for, wait_until};

/// Shortens the waits of the protocol, and keeps a busy machine from causing TILT.
const HASTE: &str = "SENTINEL DEBUG info-period 300 publish-period 200 ask-period 100 tilt-trigger 60000";

/// The Sentinels call the primary `main`.
pub struct Deployment {
    pub sentinels: Vec<Server>,
    /// The first starts as the primary, and the last has the best priority.
    pub servers: Vec<Server>,
    folder: TempDir,
}

impl Deployment {
    /// Returns once everyone knows everyone. The quorum is all of the Sentinels.
    pub fn start(server: &Launch, sentinels: &[Launch]) -> Deployment {
        let folder = TempDir::new().unwrap();
        let start = |name: String, text: String, launch: &Launch| {
            fs::write(folder.path().join(&name), text).unwrap();
            launch.clone().with_file(folder.path().join(name)).start()
        };
        let mut servers = vec![start("server0.conf".into(), "repl-diskless-sync-delay 0\n".into(), server)];
        let port = servers[0].port();
        for (at, priority) in [(1, 100), (2, 10)] {
            let text = format!(
                "replicaof 127.0.0.1 {port}\nreplica-priority {priority}\nrepl-diskless-sync-delay 0\n"
            );
            servers.push(start(format!("server{at}.conf"), text, server));
            servers[at].client().await_info("master_link_status", "up");
        }
        let text = format!(
            "sentinel monitor main 127.0.0.1 {port} {}\nsentinel down-after-milliseconds main 2000\n\
             sentinel failover-timeout main 5000\n",
            sentinels.len()
        );
        let sentinels = sentinels.iter().enumerate();
        let sentinels =
            sentinels.map(|(at, it)| start(format!("sentinel{at}.conf"), text.clone(), &it.as_sentinel()));
        let deployment = Deployment { sentinels: sentinels.collect(), servers, folder };
        deployment.sentinels.iter().for_each(|sentinel| sentinel.client().check(HASTE, "OK"));
        deployment.await_view(0);
        deployment
    }

    pub fn sentinel_file(&self, at: usize) -> PathBuf {
        self.folder.path().join(format!("sentinel{at}.conf"))
    }

    /// Waits until every Sentinel has this server as its primary, and knows all the others.
    pub fn await_view(&self, primary: usize) {
        let (port, count) = (self.servers[primary].port(), self.sentinels.len());
        let view = format!("name=main,status=ok,address=127.0.0.1:{port},slaves=2,sentinels={count}");
        self.sentinels.iter().for_each(|sentinel| sentinel.client().await_info("master0", &view));
    }

    /// Kills the primary and brings it back, and checks the events and the data on the way.
    pub fn check_failover(&mut self) {
        let mut writer = self.servers[0].client();
        writer.check("SET before 1", "OK");
        writer.check("WAIT 2 0", "2");
        let mut events = self.sentinels[0].client();
        events.check("SUBSCRIBE +switch-master", "[subscribe +switch-master 1]");
        let [old, new] = [0, 2].map(|at| self.servers[at].port());
        self.servers[0].kill();
        let switch = format!("[message +switch-master \"main 127.0.0.1 {old} 127.0.0.1 {new}\"]");
        assert_eq!(show(&events.read()), switch);
        self.await_view(2);
        wait_for("the new primary to take a write", || {
            self.try_call(2, "SET after 2").filter(|reply| reply == "OK")
        });
        self.servers[0].restart();
        for at in 0..3 {
            wait_until("every server to have both writes", || {
                self.try_call(at, "MGET before after").is_some_and(|reply| reply == "[1 2]")
            });
        }
        let file = self.folder.path().join("server0.conf");
        wait_until("the old primary to save its role", || {
            fs::read_to_string(&file).unwrap().contains(&format!("replicaof 127.0.0.1 {new}"))
        });
    }

    /// Sentinels disconnect a server's clients when they change its role.
    fn try_call(&self, server: usize, line: &str) -> Option<String> {
        let reply = self.servers[server].client().try_call(line).ok()?;
        Some(show(&reply))
    }
}
