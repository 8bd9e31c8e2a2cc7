//! Runs the real engine on many shards while a seed picks the interleaving of cores and background threads, the
//! clock, the way bytes are cut, and what a crash leaves on the disk. It then replays the same requests one at a
//! time on one shard, in the order of their stamps, and demands the same replies and contents.
#![cfg(test)]
#![forbid(unsafe_code)]

mod client;
mod disk;
mod lives;
mod machine;
mod operator;
mod queues;
mod reference;
mod replication;
mod server;
mod simulation;
mod tests;
