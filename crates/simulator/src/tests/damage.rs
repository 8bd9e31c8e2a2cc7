//! What the readers of the log make of files that no crash could have left, and of those that one could.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use slotwise_config::{Config, Fsync};
use slotwise_persist::{Block, Disk, FileReader, Folder, Generation, Log, Manifest, RedisAof, recover};
use slotwise_resp::Reply;

use super::for_seeds;
use crate::disk::{Crash, SimulatedDisk};
use crate::machine::START_MS;
use crate::server::{Server, config};

const ROUNDS: u64 = 12;

fn folder(disk: &SimulatedDisk) -> Folder {
    Folder::new(Arc::new(disk.clone()), &config(1))
}

fn segment(shard: usize) -> PathBuf {
    format!("/data/appendonlydir/appendonly.aof.1.shard-{shard}.aof").into()
}

fn body(round: u64, shard: usize) -> Vec<u8> {
    format!("round {round} on shard {shard};").into()
}

/// Every round has a block in every segment, and is synced before the next.
fn write_log(shards: usize, body: impl Fn(u64, usize) -> Vec<u8>) -> SimulatedDisk {
    let (disk, now) = (SimulatedDisk::new(0), || Duration::ZERO);
    let (folder, log) = (folder(&disk), Log::new(shards, Fsync::Always));
    let generation = Generation { number: 1, shards, through: None };
    log.switch_to(7, folder.create_segments(generation).unwrap(), now);
    let manifest =
        Manifest { id: 7, base: Some((1, 0)), generations: vec![generation], ..Manifest::default() };
    folder.commit(&manifest).unwrap();
    for round in 1..=ROUNDS {
        for shard in 0..shards {
            let mut commands = Reply::default();
            commands.raw(&body(round, shard));
            log.queue(shard, Block { round, parts: shards, unix_ms: START_MS, body: commands });
        }
        log.sync_all(now).unwrap();
    }
    disk
}

/// The last round that is recovered, and all that was replayed.
fn read_log(disk: &SimulatedDisk) -> io::Result<(u64, Vec<u8>)> {
    let (folder, mut replayed) = (folder(disk), Vec::new());
    let manifest = folder.read_manifest()?.expect("there is a log");
    let recovered = recover(&folder, &manifest, |commands| io::Write::write_all(&mut replayed, commands))?;
    Ok((recovered.through, replayed))
}

fn prefix(rounds: u64) -> (u64, Vec<u8>) {
    (rounds, (1..=rounds).flat_map(|round| [body(round, 0), body(round, 1)].concat()).collect())
}

fn edited(disk: &SimulatedDisk, path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> SimulatedDisk {
    let copy = disk.after(Crash::Kill);
    copy.edit(path, change);
    copy
}

/// Where each block starts, and where the last one ends.
fn block_bounds(disk: &SimulatedDisk, path: &Path) -> Vec<usize> {
    let bytes = disk.read(path);
    (0..bytes.len()).filter(|&at| bytes[at] == b'#').chain([bytes.len()]).collect()
}

#[track_caller]
fn assert_refused(disk: &SimulatedDisk, cause: &str) {
    let message = read_log(disk).expect_err(cause).to_string();
    assert!(message.contains(cause) && message.contains("Restore") && message.contains("move"), "{message}");
}

#[test]
fn a_changed_byte_in_the_middle_is_refused() {
    let disk = write_log(2, body);
    let bounds = block_bounds(&disk, &segment(1));
    for at in (bounds[5]..bounds[6]).chain(bounds[10]..bounds[11]) {
        assert_refused(&edited(&disk, &segment(1), |bytes| bytes[at] ^= 1), "shard-1.aof");
    }
}

#[test]
fn a_missing_file_is_refused() {
    let disk = write_log(2, body);
    disk.remove(&segment(1)).unwrap();
    assert_refused(&disk, "shard-1.aof is missing");
    disk.remove(&folder(&disk).manifest_path()).unwrap();
    assert_refused(&disk, "appendonly.aof.slotwise is missing");
}

#[test]
fn a_cut_below_the_synced_mark_is_refused() {
    let disk = write_log(2, body);
    let bounds = block_bounds(&disk, &segment(0));
    for len in [0, bounds[4], bounds[4] + 9, bounds[11] - 1] {
        assert_refused(&edited(&disk, &segment(0), |bytes| bytes.truncate(len)), "but held 11 rounds");
    }
}

#[test]
fn every_cut_in_the_last_block_loads_the_rounds_before_it() {
    let disk = write_log(2, body);
    let bounds = block_bounds(&disk, &segment(0));
    assert_eq!(read_log(&disk).unwrap(), prefix(ROUNDS));
    for len in bounds[11]..bounds[12] {
        let cut = edited(&disk, &segment(0), |bytes| bytes.truncate(len));
        assert_eq!(read_log(&cut).unwrap(), prefix(ROUNDS - 1), "{len} bytes");
    }
}

#[test]
fn a_torn_value_full_of_headers_is_read_in_linear_time() {
    for decoy in ["#", "#ROUND ", "#ROUND 12 1 0 0 100000 0\r\n"] {
        let value = decoy.repeat(400_000 / decoy.len());
        let disk = write_log(
            1,
            |round, shard| if round == ROUNDS { value.clone().into() } else { body(round, shard) },
        );
        let torn = edited(&disk, &segment(0), |bytes| _ = bytes.pop());
        assert_eq!(read_log(&torn).unwrap().0, ROUNDS - 1);
        assert!(torn.bytes_read() < 20 * value.len(), "{decoy:?}: {} bytes were read", torn.bytes_read());
    }
}

fn mangle(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const SPLINTERS: [&str; 8] =
        ["18446744073709551615", "4294967295", "999999999", "-1", "\r\n", "#ROUND ", "*", "$"];
    for _ in 0..rng.u8(1..4) {
        let (start, most_bytes) = (rng.usize(..=bytes.len()), 1 << rng.u8(..9));
        let end = (start + rng.usize(..most_bytes)).min(bytes.len());
        let replacement = match rng.u8(..5) {
            0 => vec![0; end - start],
            1 => vec![rng.u8(..)],
            2 => bytes[start..end].repeat(2),
            3 => Vec::new(),
            _ => SPLINTERS[rng.usize(..SPLINTERS.len())].into(),
        };
        bytes.splice(start..end, replacement);
    }
}

#[test]
fn a_mangled_log_gives_a_prefix_or_an_error() {
    let disk = write_log(2, body);
    let paths = [segment(0), segment(1), folder(&disk).manifest_path()];
    for_seeds(1500, |seed| {
        let rng = &mut Rng::with_seed(seed);
        match read_log(&edited(&disk, &paths[rng.usize(..3)], |bytes| mangle(rng, bytes))) {
            Ok(read) => assert_eq!(read, prefix(read.0.max(ROUNDS - 1))),
            Err(error) => assert_eq!(error.kind(), io::ErrorKind::InvalidData),
        }
        Ok(())
    });
}

fn redis_log() -> Vec<u8> {
    let mut log = b"#TS:1800000000\r\n".to_vec();
    for line in ["SELECT 0", "SET a 1", "MULTI", "RPUSH list x y", "INCR a", "EXEC", "HSET h f v"] {
        slotwise_resp::encode_request(&mut log, &line.split(' ').collect::<Vec<_>>());
    }
    log
}

#[test]
fn a_mangled_redis_log_gives_no_more_than_it_holds() {
    let path = Path::new("/data/appendonly.aof");
    for_seeds(3000, |seed| {
        let (disk, mut log, mut replayed) = (SimulatedDisk::new(0), redis_log(), 0);
        mangle(&mut Rng::with_seed(seed), &mut log);
        disk.put(path, &log);
        let count = |command: &[u8]| {
            replayed += command.len();
            Ok(())
        };
        match RedisAof::read_commands(&mut FileReader::open(&disk, path).unwrap(), count) {
            Ok(cut) => assert!(replayed <= log.len() && cut.is_none_or(|cut| cut < log.len() as u64)),
            Err(error) => assert!(error.to_string().contains("slotwise-check"), "{error}"),
        }
        Ok(())
    });
}

#[test]
fn a_mangled_redis_folder_is_left_as_it_was() {
    let files = [
        (
            "appendonly.aof.manifest",
            b"file old seq 1 type h\nfile \"a b\" seq 1 type b\nfile more seq 2 type i\n".to_vec(),
        ),
        ("a b", redis_log()),
        ("more", redis_log()),
    ];
    let path = |name| Path::new("/data/appendonlydir").join(name);
    for_seeds(150, |seed| {
        let (rng, disk, mut files) = (&mut Rng::with_seed(seed), SimulatedDisk::new(0), files.clone());
        let victim = rng.usize(..files.len());
        mangle(rng, &mut files[victim].1);
        files.iter().for_each(|(name, bytes)| disk.put(&path(*name), bytes));
        if let Err(error) = Server::boot(Config { appendonly: true, ..config(1) }, &disk, START_MS, seed) {
            assert!(error.to_string().starts_with("/data/appendonlydir/"), "{error}");
        }
        assert!(files.iter().all(|(name, bytes)| disk.read(&path(*name)) == *bytes));
        Ok(())
    });
}
