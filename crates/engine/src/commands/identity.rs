//! Names that last for one run of the server and differ from those of any other.

use crate::Engine;

#[derive(Hash)]
pub(super) enum Identity {
    Run,
    /// The cluster node that a standalone server appears to be, on its shards' ports.
    Node,
    /// What a cluster calls a shard: a primary with its replicas.
    NodeGroup,
}

impl Identity {
    /// Forty hexadecimal digits.
    pub fn id(self, engine: &Engine) -> String {
        let seed = ahash::RandomState::with_seeds(engine.seed, 0, 0, 0).hash_one(self);
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..40).map(|_| rng.digit(16)).collect()
    }
}
